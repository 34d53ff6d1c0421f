import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { atApply, surely } from "../../schema/planned.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Notice } from "../diff/steps.ts";
import { type Guest, guestPath, type HaResource, type Location, label } from "../guest.ts";
import { claims, type Setting, satisfied } from "../wishes.ts";
import { lacking, type Part, type PartInput } from "./part.ts";

/** The keys of an entry beside its state and group. */
export const HA_OPTIONS = ["max_restart", "max_relocate", "failback"] as const;

type HaKey = keyof HaResource;

/**
 * A `state` of null means that the guest must have no entry. Without a `state`, the entry starts out as the guest is,
 * and the power calls change it from then on, so that power has one owner.
 */
export type HaWish = { readonly [Key in HaKey]?: Setting };

const KEYS: readonly HaKey[] = ["state", "group", ...HA_OPTIONS];

export const HA_RESOURCES = "/cluster/ha/resources";

/** The manager works in rounds of 10 s, and the first entry of a cluster takes a few. */
const TAKE_UP_MS = 60_000;

export function serviceId({ kind, vmId }: Pick<Location, "kind" | "vmId">): string {
  return `${kind === "qemu" ? "vm" : "ct"}:${vmId}`;
}

type EntryRow = { readonly sid: string } & Readonly<Partial<Record<HaKey, string | number>>>;

function entryOf(rows: readonly EntryRow[], at: Location): HaResource | null {
  const row = rows.find(({ sid }) => sid === serviceId(at));
  if (!row) return null;
  const held = KEYS.flatMap((key) => (row[key] === undefined ? [] : [[key, String(row[key])]]));
  return { state: "started", ...Object.fromEntries(held) };
}

/** A guest's entry with the HA manager; null if it has none. One list serves all guests. */
export const ha: Part<HaWish, HaResource | null> = {
  async read(api, at) {
    const rows = await unless(api.shared<EntryRow[]>(HA_RESOURCES), "forbidden");
    return rows && entryOf(rows, at);
  },
  settings: (want) => KEYS.flatMap((key) => want[key] ?? []),
  claims(want) {
    if (want.state?.value === null) return undefined;
    return KEYS.filter((key) => key === "state" || claims(want[key]));
  },
  diff(want = { state: { value: null } }, have, input) {
    if (want.state?.value === null) return have ? { perform: (api, _shell, at) => remove(api, at) } : undefined;
    const dropped = HA_OPTIONS.filter((key) => input.owned.ha?.includes(key)).map((key) => [key, { value: null }]);
    const wanted: HaWish = { ...Object.fromEntries(dropped), state: stateForPower(input), ...want };
    const changed = Object.entries(wanted).filter(([key, setting]) => {
      const held: Readonly<Record<string, string | undefined>> = have ?? {};
      return setting && !satisfied(setting, held[key]);
    });
    if (have && changed.length === 0) return undefined;
    const path = want.state?.path ?? ["ha"];
    const enables = have?.state === "disabled" && !want.state && changed.some(([key]) => key === "state");
    return {
      warnings: enables ? [enablingNotice(input.guest)] : [],
      uncertain: changed.some(([, { value }]) => isUnknown(value)),
      path,
      missing: want.state ? undefined : (api) => lacking(api, path, "/", "Sys.Console", "Sys.Audit"),
      async perform(api, _shell, at) {
        const entry = await write(api, at, have ? changed : Object.entries(wanted), have);
        if (!have && !want.state && input.guest.running) await takenUp(api, at);
        return entry;
      },
    };
  },
};

/**
 * The state that leaves the guest as it is. Any managed one will do while a power call is still to come, or power is
 * unmanaged. `disabled` is not `stopped`, since the manager does not recover such a guest from a failed node.
 */
function stateForPower({ desired: { power }, guest }: PartInput): Setting {
  const settled = surely(power, guest.running ? "running" : "stopped");
  return {
    value: guest.running ? "started" : "stopped",
    same: (wanted, held) => (settled ? wanted === (held === "enabled" ? "started" : held) : held !== "ignored"),
  };
}

function enablingNotice(guest: Guest): Notice {
  return {
    summary: `The HA entry of ${label(guest)} will no longer be disabled`,
    detail: "While it is, the manager does not recover the guest from a failed node.",
    path: ["ha"],
  };
}

async function exists(api: Api, at: Location): Promise<boolean> {
  return entryOf(await api.get<EntryRow[]>(HA_RESOURCES), at) !== null;
}

async function remove(api: Api, at: Location): Promise<null> {
  const happened = async (): Promise<boolean> => !(await exists(api, at));
  await api.write("DELETE", HA_RESOURCES + apiPath`/${serviceId(at)}`, {}, { happened });
  return null;
}

/** Adds the entry, or changes some of its keys. */
async function write(
  api: Api,
  at: Location,
  settings: readonly [string, Setting | undefined][],
  have?: HaResource | null,
): Promise<HaResource> {
  const set = Object.fromEntries(
    settings.flatMap(([key, setting]) => (setting?.value ? [[key, atApply(setting.value)]] : [])),
  );
  const unset = settings.map(([key]) => key).filter((key) => !(key in set));
  if (have) {
    const params = { ...set, delete: unset.join(",") || undefined };
    await api.write("PUT", HA_RESOURCES + apiPath`/${serviceId(at)}`, params, { idempotent: true });
  } else await api.write("POST", HA_RESOURCES, { sid: serviceId(at), ...set }, { happened: () => exists(api, at) });
  const kept = Object.entries(have ?? {}).filter(([key]) => !unset.includes(key));
  return { state: "started", ...Object.fromEntries(kept), ...set };
}

/** The manager drops a request to stop or move a guest that comes in the round in which it first sees the entry. */
async function takenUp(api: Api, at: Location): Promise<void> {
  const seen = async (): Promise<true | undefined> => {
    const status = await unless(api.get<{ ha?: { state?: string } }>(guestPath(at, "/status/current")), "absent");
    const state = status?.ha?.state;
    return !status || (state && state !== "queued") ? true : undefined;
  };
  await unless(api.within(TAKE_UP_MS).until(`the HA manager to take up ${label(at)}`, seen), "timeout");
}
