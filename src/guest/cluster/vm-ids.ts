import { randomInt } from "node:crypto";
import { parseDrive } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Intent } from "../intent.ts";
import type { Job, Run } from "../job.ts";
import type { Backup } from "../ops/backup.ts";
import { prunedStorage } from "../parts/backup.ts";
import { driveText, type Wish } from "../wishes.ts";
import { findBackups } from "./find-backups.ts";
import { inventory } from "./inventory.ts";
import { isFree } from "./observe.ts";

/** The default owner of `proxmox_volume`s. A guest with this VMID would take them with it when destroyed. */
export const RESERVED_VM_ID = 999_999_999;

/** Whether a VMID owns a volume that must outlive guests, as far as this run and the guest's own disks tell. */
export function isReserved(vmId: number, { kind, desired, creation }: Intent, run?: Run): boolean {
  const ownsIt = ([key, wish]: [string, Wish | undefined]): boolean =>
    parseDrive(kind, key, driveText(wish, "volume") ?? "none").owner === vmId;
  // A guest that names its VMID may well attach a volume of its own.
  const lends = creation.vmId === undefined && Object.entries(desired.keys).some(ownsIt);
  return vmId === RESERVED_VM_ID || run?.owners.has(vmId) === true || lends;
}

const backupsByRun = new WeakMap<Run, Map<string, Promise<readonly Backup[]>>>();

/**
 * The VMIDs whose backups the guest's job would prune, as far as they can be listed. A restored guest may have the VMID
 * that it had, so that `restore.vm_id` goes on meaning its newest backup.
 */
async function withBackups({ api, run }: Job, { kind, desired, creation: { source } }: Intent): Promise<Set<number>> {
  const storage = prunedStorage(desired.parts.backup);
  if (!storage) return new Set();
  const lists = backupsByRun.get(run) ?? new Map<string, Promise<readonly Backup[]>>();
  const list =
    lists.get(storage) ??
    findBackups(api, storage).then(
      ({ backups }) => backups,
      () => [],
    );
  backupsByRun.set(run, lists.set(storage, list));
  const own = !isUnknown(source) && source.type === "restore" ? source.vmId : undefined;
  return new Set(
    (await list).flatMap((each) => (each.kind === kind && each.vmId && each.vmId !== own ? each.vmId : [])),
  );
}

/** A VMID that is free now and that no other guest of this run will try. Only a successful create claims it. */
export async function nextVmId(job: Job, intent: Intent): Promise<number> {
  const { api, run, randomVmIds } = job;
  const backedUp = await withBackups(job, intent);
  const lowest = randomVmIds ? undefined : Number(await api.get<string | number>("/cluster/nextid"));
  const { start, end } = randomVmIds ?? { start: lowest ?? 100, end: RESERVED_VM_ID };
  const count = Math.min(end, RESERVED_VM_ID - 1) - start + 1;
  const offset = randomVmIds && count > 0 ? randomInt(count) : 0;
  const { guests } = await inventory(api, randomVmIds ? "shared" : "earlier");
  for (let step = 0; step < count; step++) {
    const vmId = start + ((offset + step) % count);
    if (run.vmIds.has(vmId) || (vmId !== lowest && guests.has(vmId)) || isReserved(vmId, intent, run)) continue;
    if (backedUp.has(vmId)) continue;
    run.vmIds.add(vmId);
    if (vmId === lowest || (await isFree(api, vmId))) return vmId;
  }
  throw new Problem("No VMID is free", `All from ${start} to ${end} are in use. Widen the range, or name a VMID.`);
}
