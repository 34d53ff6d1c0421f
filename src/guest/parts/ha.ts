import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { atApply } from "../../schema/planned.ts";
import { isUnknown } from "../../schema/values.ts";
import type { HaResource, Location } from "../guest.ts";
import { claims, type Setting, satisfied, textOfSetting } from "../wishes.ts";
import type { Part } from "./part.ts";

/** With no state, the guest must have no entry. */
export interface HaWish {
  readonly state: Setting;
  readonly group?: Setting;
}

const RESOURCES = "/cluster/ha/resources";

function serviceId({ kind, vmId }: Location): string {
  return `${kind === "qemu" ? "vm" : "ct"}:${vmId}`;
}

/** A guest's entry with the HA manager; null if it has none. One list serves all guests. */
export const ha: Part<HaWish, HaResource | null> = {
  async read(api, at) {
    const rows = await unless(api.shared<({ sid: string } & Partial<HaResource>)[]>(RESOURCES), "forbidden");
    const row = rows?.find(({ sid }) => sid === serviceId(at));
    return row ? { state: row.state ?? "started", group: row.group } : rows && null;
  },
  settings: ({ state, group }) => (group ? [state, group] : [state]),
  claims({ state, group }) {
    if (!state.value) return undefined;
    return claims(group) ? ["state", "group"] : ["state"];
  },
  diff({ state, group } = { state: { value: null } }, have) {
    if (state.value === null) return have ? { perform: (api, _shell, at) => remove(api, at) } : undefined;
    if (satisfied(state, have?.state) && (!group || satisfied(group, have?.group))) return undefined;
    const { value } = state;
    return {
      uncertain: isUnknown(value) || isUnknown(group?.value),
      path: state.path,
      perform: (api, _shell, at) =>
        write(api, at, { state: atApply(value), group: group ? textOfSetting(group) : have?.group }, have),
    };
  },
};

async function exists(api: Api, at: Location): Promise<boolean> {
  return (await api.get<{ sid: string }[]>(RESOURCES)).some(({ sid }) => sid === serviceId(at));
}

async function remove(api: Api, at: Location): Promise<null> {
  const happened = async (): Promise<boolean> => !(await exists(api, at));
  await api.write("DELETE", RESOURCES + apiPath`/${serviceId(at)}`, {}, { happened });
  return null;
}

/** Adds or changes the entry. Its other settings are kept. */
async function write(api: Api, at: Location, wanted: HaResource, have?: HaResource | null): Promise<HaResource> {
  if (have) {
    const unset = have.group && !wanted.group ? "group" : undefined;
    await api.write("PUT", RESOURCES + apiPath`/${serviceId(at)}`, { ...wanted, delete: unset }, { idempotent: true });
  } else await api.write("POST", RESOURCES, { sid: serviceId(at), ...wanted }, { happened: () => exists(api, at) });
  return wanted;
}
