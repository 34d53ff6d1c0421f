import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { type Config, printOptions } from "../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import type { Path } from "../../schema/values.ts";
import type { FoundBackup } from "../cluster/find-backups.ts";
import { diskContent, inventory, isOffline, storagesOn } from "../cluster/inventory.ts";
import { isFree, readConfig } from "../cluster/observe.ts";
import { defaultStorage } from "../cluster/placement.ts";
import type { Notice } from "../diff/steps.ts";
import { cardsOf, drivesOf, emptyGuest, type Guest, type Location, optionsOf } from "../guest.ts";
import { type Desired, nameKey, type RestoreSource } from "../intent.ts";
import type { Job, Run } from "../job.ts";
import { splitNote } from "../note.ts";
import { leftOutOfBackups } from "../ops/backup.ts";
import { driveText, wishedText } from "../wishes.ts";
import { configOfBackup, findBackup } from "./find-backup.ts";
import type { Source } from "./source.ts";

/** What a restore would do for one node. */
interface Restore {
  readonly backup: FoundBackup;
  /** The guest in the backup, on the node where it is restored. The differ migrates it from there. */
  readonly saved: Guest;
  /** Where all its volumes go. Without it, each returns to the storage that it was on. */
  readonly storage?: string;
}

/** A guest that is made from a backup. It never takes the place of another. */
export function restoreSource(job: Job, source: RestoreSource, desired: Desired): Source {
  const { api } = job;
  const { diskStorage, path } = source;
  let found: Promise<{ backup: FoundBackup; config: Config }> | undefined;
  const restoreFor = async (at: Location): Promise<Restore> => {
    found ??= findBackup(api, at.kind, source).then(async (backup) => ({
      backup,
      config: await configOfBackup(api, backup.readOn[0] ?? at.node, backup.id),
    }));
    const { backup, config } = await found;
    const node = backup.readOn.includes(at.node) ? at.node : (backup.readOn[0] ?? at.node);
    const saved = { ...emptyGuest({ kind: at.kind, vmId: 0, node }), config: splitNote(config, 0).config };
    return { backup, saved, storage: await targetStorage(job, saved, desired, diskStorage) };
  };
  return {
    async preview(at) {
      const restore = await restoreFor(at);
      const guest = asRestored(restore, at);
      const content = diskContent(at.kind);
      return {
        guest,
        made: { ...guest, node: restore.saved.node },
        desired: { diskStorage, restored: true },
        doubts: dataNotices(restore, desired, path),
        needs: diskStorage ? [{ type: "storage", id: diskStorage, content, path: [...path, "disk_storage"] }] : [],
      };
    },
    async request({ preview }) {
      const { backup, saved, storage } = await restoreFor(preview.guest);
      const { kind, node } = saved;
      const archive = kind === "qemu" ? { archive: backup.id } : { ostemplate: backup.id, restore: true };
      const unique = (await hasLivingTwin(job, saved, backup.vmId)) || undefined;
      return {
        path: apiPath`/nodes/${node}/${kind}`,
        params: {
          ...archive,
          [nameKey(kind)]: wishedText(desired.keys[nameKey(kind)]),
          storage,
          unique,
          pool: wishedText(desired.parts.pool),
        },
        idParameter: "vmid",
        progress: (guest) => `Restoring ${backup.id} to ${guest}`,
        node,
        task: { node, type: "restore" },
        leavesRemains: kind === "qemu",
      };
    },
  };
}

/** The disks that will not hold what the backup's guest had on them. */
function dataNotices({ backup, saved }: Restore, { keys }: Desired, path: Path): Notice[] {
  const missing = leftOutOfBackups(saved);
  return drivesOf(saved).flatMap(([slot, { media, storage }]) => {
    const volume = driveText(keys[slot], "volume");
    if (media !== "disk" || storage === undefined || keyPrefix(slot) === "unused") return [];
    if (!missing.includes(slot)) {
      const detail = `The configuration attaches ${volume} there. The restored copy is kept as an unused disk.`;
      return volume ? [{ summary: `${slot} will not hold the backup's data`, detail, path: keys[slot]?.path }] : [];
    }
    const detail = saved.kind === "lxc" || keys[slot] ? "It comes back empty." : "It does not come back.";
    return volume ? [] : [{ summary: `${slot} is not in the backup ${backup.id}`, detail, path }];
  });
}

/** The drives for which a restore makes a volume. A container's mount point that was not backed up comes back empty. */
function restoredDrives(saved: Guest): ReturnType<typeof drivesOf> {
  return drivesOf(saved).filter(([key, { media, storage }]) =>
    saved.kind === "qemu" ? media !== "cdrom" && optionsOf(saved, key).backup !== "0" : storage !== undefined,
  );
}

/** Proxmox takes one storage for all volumes. Without one, a VM's go where they were, and a container's to `local`. */
async function targetStorage(job: Job, saved: Guest, { keys }: Desired, named?: string): Promise<string | undefined> {
  const storages = await storagesOn(job.api, saved.node);
  const isFit = (id: string | undefined): boolean =>
    storages.some((storage) => storage.id === id && storage.content.includes(diskContent(saved.kind)));
  const drives = restoredDrives(saved);
  const disks = drives.filter(([, { media }]) => media === "disk");
  const wanted = disks.map(([key, { storage }]) => driveText(keys[key], "storage") ?? named ?? storage);
  const someStay = disks.some(([, { storage }], index) => storage === wanted[index]);
  if (saved.kind === "qemu" && !named && someStay && drives.every(([, { storage }]) => isFit(storage)))
    return undefined;
  const root = wanted[disks.findIndex(([key]) => key === "rootfs")];
  return defaultStorage(job, saved.kind, keys, saved.node, [root, ...wanted, named]);
}

/** The guest as the restore leaves it: the backup's settings, on volumes of its own. */
function asRestored({ saved, storage }: Restore, at: Location): Guest {
  const drives = new Map(restoredDrives(saved));
  const isDropped = (key: string): boolean =>
    ["lock", "parent", "unused"].includes(keyPrefix(key)) ||
    (at.kind === "qemu" && optionsOf(saved, key).backup === "0");
  const kept = Object.entries(saved.config).filter(([key]) => !isDropped(key));
  const renamed = kept.map(([key, text], index) => {
    const drive = drives.get(key);
    if (!drive) return [key, text];
    const name = drive.media === "cloudinit" ? "cloudinit" : `disk-${index}`;
    const file = `${storage ?? drive.storage}:vm-${at.vmId}-${name}`;
    return [key, printOptions(at.kind, key, { ...optionsOf(saved, key), file })];
  });
  return { ...emptyGuest(at), config: Object.fromEntries(renamed) };
}

/** What no two guests may share. */
function marksOf(guest: Guest): string[] {
  const { uuid } = guest.kind === "qemu" ? optionsOf(guest, "smbios1") : {};
  return [...cardsOf(guest).map(({ mac }) => mac), uuid?.toUpperCase() ?? ""].filter(Boolean);
}

/** Those that a restore of this run has taken, perhaps for a guest that is not there yet. */
const takenByRun = new WeakMap<Run, Set<string>>();

/** Whether another guest has one of the backup's MAC addresses, or its UUID. If not, they are taken for this one. */
async function hasLivingTwin({ api, run }: Job, saved: Guest, formerVmId: number | undefined): Promise<boolean> {
  const marks = marksOf(saved);
  if (marks.length === 0) return false;
  const living = await livingMarks(api, formerVmId);
  const taken = takenByRun.get(run) ?? new Set<string>();
  takenByRun.set(run, taken);
  if (!living || marks.some((mark) => living.includes(mark) || taken.has(mark))) return true;
  for (const mark of marks) taken.add(mark);
  return false;
}

/** Undefined if the guest that has the backup's own VMID cannot be read, and so may well be the original. */
async function livingMarks(api: Api, formerVmId: number | undefined): Promise<string[] | undefined> {
  const cluster = await inventory(api, "fresh");
  const read = [...cluster.guests].map(async ([vmId, { type, node }]) => {
    const at: Location = { kind: type === "lxc" ? "lxc" : "qemu", vmId, node };
    const reading = isOffline(cluster, node)
      ? undefined
      : await unless(readConfig(api, at, "shared"), "absent", "forbidden", "unreachable");
    return reading ? [{ ...emptyGuest(at), ...reading }] : [];
  });
  const guests = (await Promise.all(read)).flat();
  const isHidden = formerVmId && !guests.some(({ vmId }) => vmId === formerVmId) && !(await isFree(api, formerVmId));
  return isHidden ? undefined : guests.flatMap(marksOf);
}
