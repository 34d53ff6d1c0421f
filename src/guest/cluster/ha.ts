import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Guest, HaResource, Location } from "../guest.ts";

const RESOURCES = "/cluster/ha/resources";

function serviceId({ kind, vmId }: Pick<Location, "kind" | "vmId">): string {
  return `${kind === "qemu" ? "vm" : "ct"}:${vmId}`;
}

/** A guest's entry with the HA manager, from one list for all guests. Null if it has none, undefined if we may not know. */
export async function readHaResource(api: Api, at: Location): Promise<HaResource | null | undefined> {
  const rows = await unless(api.shared<({ sid: string } & Partial<HaResource>)[]>(RESOURCES), "forbidden");
  const row = rows?.find(({ sid }) => sid === serviceId(at));
  return row ? { state: row.state ?? "started", group: row.group } : rows && null;
}

/** Adds, changes or removes the entry. Its other settings are kept. */
export async function writeHaResource(api: Api, guest: Guest, wanted: HaResource | null): Promise<Guest> {
  const path = RESOURCES + apiPath`/${serviceId(guest)}`;
  const exists = async (): Promise<boolean> =>
    (await api.get<{ sid: string }[]>(RESOURCES)).some(({ sid }) => sid === serviceId(guest));
  if (!wanted) await api.write("DELETE", path, {}, { happened: async () => !(await exists()) });
  else if (guest.haResource) {
    const unset = guest.haResource.group && !wanted.group ? "group" : undefined;
    await api.write("PUT", path, { ...wanted, delete: unset }, { idempotent: true });
  } else await api.write("POST", RESOURCES, { sid: serviceId(guest), ...wanted }, { happened: exists });
  return { ...guest, haResource: wanted, ha: wanted !== null && wanted.state !== "ignored" };
}
