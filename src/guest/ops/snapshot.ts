import { type Api, apiPath } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { guestPath, type Location, label } from "../guest.ts";

export interface SnapshotRow {
  readonly name: string;
  readonly description?: string;
  readonly parent?: string;
  /** In seconds. */
  readonly snaptime?: number;
  readonly vmstate?: number;
}

export function snapshotNameFault(name: string): string | undefined {
  if (/^(current|pending|vzdump)$/i.test(name)) return `Proxmox reserves the name "${name}". Choose another.`;
  if (/^[a-z][\w-]{1,39}$/i.test(name)) return undefined;
  return `${JSON.stringify(name)} is not 2 to 40 letters, digits, hyphens and underscores, starting with a letter.`;
}

/** What makes snapshots possible. */
export const DISKS_MUST =
  "Every disk must be on a storage that takes snapshots (LVM-thin, ZFS, Ceph), or be a qcow2 file.";

/** False only if the server says so. */
export async function mayHaveSnapshots(api: Api, guest: Location): Promise<boolean> {
  const asked = api.get<{ hasFeature?: number }>(guestPath(guest, "/feature"), { feature: "snapshot" });
  const answer = await unless(asked, "absent", "failed", "forbidden", "unreachable", "unavailable");
  return !answer || Boolean(Number(answer.hasFeature));
}

export async function listSnapshots(api: Api, guest: Location): Promise<SnapshotRow[]> {
  const rows = await api.get<SnapshotRow[]>(guestPath(guest, "/snapshot"));
  return rows.filter(({ name }) => name !== "current");
}

export async function hasSnapshot(api: Api, guest: Location, name: string): Promise<boolean> {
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
  try {
    await api.task("POST", guestPath(guest, "/snapshot"), params, { happened: () => hasSnapshot(api, guest, name) });
  } catch (error) {
    if (!hasCode(error, "failed") || !hasCause(error, "noSnapshots")) throw error;
    throw new Problem(`Guest ${guest.vmId} cannot have snapshots`, DISKS_MUST, ["vm_id"], { cause: error });
  }
}

export async function describeSnapshot(api: Api, guest: Location, name: string, description: string): Promise<void> {
  await api.write("PUT", guestPath(guest, apiPath`/snapshot/${name}/config`), { description }, { idempotent: true });
}

export async function deleteSnapshot(api: Api, guest: Location, name: string): Promise<void> {
  const happened = async (): Promise<boolean> => !(await hasSnapshot(api, guest, name));
  await api.task("DELETE", guestPath(guest, apiPath`/snapshot/${name}`), {}, { happened });
}
