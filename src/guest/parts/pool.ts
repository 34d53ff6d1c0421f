import type { Api } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { atApply } from "../../schema/planned.ts";
import { isUnknown } from "../../schema/values.ts";
import { type Setting, satisfied, textOfSetting } from "../wishes.ts";
import type { Part } from "./part.ts";

/** The pool that a guest is in; null for none. The cluster's list has it, so it is read for every guest. */
export const pool: Part<Setting, string | null> = {
  async read(api, { row }, last) {
    if (row?.pool || !last) return row?.pool ?? null;
    // The list leaves out a pool that the login may not audit, and then the last one stands.
    const visible = row && (await unless(api.shared("/pools", { poolid: last }).catch(absentAsEmpty), "forbidden"));
    return visible ? null : last;
  },
  settings: (want) => [want],
  claims: (want) => (want.value ? [] : undefined),
  diff(want = { value: null }, have) {
    if (satisfied(want, have ?? undefined)) return undefined;
    const id = textOfSetting(want);
    return {
      uncertain: isUnknown(want.value),
      needs: id ? [{ type: "pool", id, path: want.path }] : [],
      path: want.path,
      perform: (api, _shell, { vmId }) => changePool(api, vmId, have ?? null, atApply(want.value)),
    };
  },
};

function absentAsEmpty(error: unknown): unknown[] {
  if (hasCode(error, "absent")) return [];
  throw error;
}

async function changePool(api: Api, vmId: number, from: string | null, to: string | null): Promise<string | null> {
  const change = to === null ? { poolid: from ?? "", delete: true } : { poolid: to, "allow-move": true };
  try {
    await api.write("PUT", "/pools", { vms: vmId, ...change }, { idempotent: true });
  } catch (error) {
    if (!(error instanceof Error && /is (?:already|not) a pool member/.test(error.message))) throw error;
  }
  return to;
}
