import { type Api, apiPath } from "../../pve/api.ts";
import { guestPath, type Location, label } from "../guest.ts";

export interface SnapshotRow {
  readonly name: string;
  readonly description?: string;
  readonly parent?: string;
  /** In seconds. */
  readonly snaptime?: number;
  readonly vmstate?: number;
}

export async function listSnapshots(api: Api, guest: Location): Promise<SnapshotRow[]> {
  const rows = await api.get<SnapshotRow[]>(guestPath(guest, "/snapshot"));
  return rows.filter(({ name }) => name !== "current");
}

async function hasSnapshot(api: Api, guest: Location, name: string): Promise<boolean> {
  return (await listSnapshots(api, guest)).some((row) => row.name === name);
}

export async function takeSnapshot(
  api: Api,
  guest: Location,
  name: string,
  { description, memory }: { readonly description?: string; readonly memory?: boolean } = {},
): Promise<void> {
  api.caller.progress(`Taking the snapshot ${name} of ${label(guest)}`);
  const params = { snapname: name, description, vmstate: memory || undefined };
  await api.task("POST", guestPath(guest, "/snapshot"), params, { happened: () => hasSnapshot(api, guest, name) });
}

export async function describeSnapshot(api: Api, guest: Location, name: string, description: string): Promise<void> {
  await api.write("PUT", guestPath(guest, apiPath`/snapshot/${name}/config`), { description }, { idempotent: true });
}

export async function deleteSnapshot(api: Api, guest: Location, name: string): Promise<void> {
  const happened = async (): Promise<boolean> => !(await hasSnapshot(api, guest, name));
  await api.task("DELETE", guestPath(guest, apiPath`/snapshot/${name}`), {}, { happened });
}
