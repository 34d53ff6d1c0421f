import type { Api } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { atApply } from "../../schema/planned.ts";
import { isUnknown } from "../../schema/values.ts";
import { type Setting, satisfied, textOfSetting } from "../wishes.ts";
import type { Part } from "./part.ts";

/** The pool that a guest is in; null for none. The cluster's list has it, so it is read for every guest. */
export const pool: Part<Setting, string | null> = {
  async read(api, { row }, last) {
    if (row?.pool || !last) return row?.pool ?? null;
    // The list leaves out a pool that the login may not audit, and then the last one stands.
    if (!row) return last;
    if ((await privilegesOn(api, `/pool/${last}`)).has("Pool.Audit")) return null;
    return (await unless(
      api.shared("/pools", { poolid: last }).then(() => false, isAbsent),
      "forbidden",
    ))
      ? null
      : last;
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

function isAbsent(error: unknown): boolean {
  if (hasCode(error, "absent")) return true;
  throw error;
}

async function changePool(api: Api, vmId: number, from: string | null, to: string | null): Promise<string | null> {
  const change = to === null ? { poolid: from ?? "", delete: true } : { poolid: to, "allow-move": true };
  try {
    await api.write("PUT", "/pools", { vms: vmId, ...change }, { idempotent: true });
  } catch (error) {
    if (!hasCause(error, "poolAsWanted")) throw error;
  }
  return to;
}
