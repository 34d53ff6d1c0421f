/** Moving a guest, and its local volumes, to another node. */

import { errorText, fail } from "../core/errors.ts";
import { splitList } from "../core/text.ts";
import { activeStorage } from "../model/activation.ts";
import { enabledStorage, type Storage, type Volume } from "../model/storage.ts";
import type { Job } from "../model/tasks.ts";
import {
  existingVolume,
  extensionOf,
  freeDiskName,
  hasLinkedClones,
  imageName,
  locate,
  roundedSize,
  splitVolid,
} from "../model/volumes.ts";
import type { Settings } from "./config.ts";
import { assertUnlocked, type Guest, loadGuest, lockGuest, type VolumeUse } from "./guest.ts";
import { followMigration, isReplicatedTo } from "./replication.ts";

const MIGRATE_MS = 250;

export interface Migration {
  readonly target: string;
  /** The `targetstorage` parameter: `1`, a storage, or `from:to` pairs. */
  readonly storageMap?: string;
  readonly withLocalDisks?: boolean;
  /** A running guest is stopped, moved and started again. */
  readonly restart?: boolean;
  /** The request asked for a live migration. */
  readonly online?: boolean;
  /** A stopped VM moves although it uses devices of its node. */
  readonly force?: boolean;
}

function sections({ config }: Guest): Settings[] {
  return [config.values, config.pending, ...Object.values(config.snapshots)];
}

/** The volumes and host paths of a guest, in any section of its configuration, that other nodes cannot reach. */
export function localVolumes(job: Job, guest: Guest): VolumeUse[] {
  const uses = sections(guest).flatMap((settings) => guest.kind.volumes(settings));
  const local = uses.filter(({ volid }) => (splitVolid(volid) ? !locate(job, volid).storage.shared : volid !== "none"));
  return local.filter((use, index) => local.findIndex(({ volid }) => volid === use.volid) === index);
}

/** The storage to which `storageMap` sends the volumes of `source`. */
export function mappedStorage(storageMap: string | undefined, source: string): string {
  const entries = splitList(storageMap).map((entry) => entry.split(":"));
  const fallback = entries.find((entry) => entry.length === 1 && entry[0] !== "1")?.[0];
  return entries.find((entry) => entry.length === 2 && entry[0] === source)?.[1] ?? fallback ?? source;
}

/** Throws unless the target node has the storages of these volumes, or those that they are mapped to. */
export function assertStoragesOnTarget(job: Job, uses: readonly VolumeUse[], { target, storageMap }: Migration): void {
  for (const { volid } of uses) {
    if (!splitVolid(volid)) continue;
    const { storage } = locate(job, volid);
    enabledStorage(job.cluster, storage.shared ? storage.id : mappedStorage(storageMap, storage.id), target);
  }
}

function movesWithSnapshots({ kind }: Guest, { type, hasVolumeChains }: Storage, { format }: Volume): boolean {
  return type === "zfspool" || type === "btrfs" || (kind.type === "qemu" && format === "qcow2" && !hasVolumeChains);
}

function movable(job: Job, guest: Guest, { volid, removable }: VolumeUse, target: string): Volume {
  if (volid === "cdrom") fail("can't migrate local cdrom drive");
  if (!splitVolid(volid)) fail("local file/device");
  if (removable) fail("local cdrom image");
  const volume = existingVolume(job, volid);
  if (volume.owner !== guest.vmid) fail(`owned by other VM (owner = VM ${volume.owner})`);
  if (volume.base) fail(`can't migrate '${volid}' as it's a clone of '${volume.base}'`);
  if (hasLinkedClones(job, volid)) fail("referenced by linked clone(s)");
  const snapshotted = Object.values(guest.config.snapshots).some((snapshot) =>
    guest.kind.volumes(snapshot).some((use) => use.volid === volid),
  );
  const { storage } = locate(job, volid);
  const replicated = storage.type === "zfspool" && isReplicatedTo(job.cluster, guest.vmid, target);
  if (snapshotted && guest.run && guest.kind.type === "qemu" && !replicated)
    fail("online storage migration not possible if non-replicated snapshot exists");
  if (snapshotted && !movesWithSnapshots(guest, storage, volume)) fail("non-migratable snapshot exists");
  return volume;
}

/** A volume that no running VM mirrors is not converted: ZFS speaks only to ZFS, and an image format needs files. */
function assertTransferable(job: Job, volume: Volume, to: Storage): void {
  const from = locate(job, volume.volid).storage;
  const fits =
    (from.traits.noun === "zfs") === (to.traits.noun === "zfs") &&
    (volume.format === "raw" || to.traits.files === from.traits.files);
  if (!fits)
    fail(
      `storage migration for '${volume.volid}' to storage '${to.id}' failed - cannot migrate from storage type '${from.type}' to '${to.type}'`,
    );
}

interface Move {
  readonly volume: Volume;
  readonly to: Storage;
  /** The running VM copies it, into a volume that the target allocates afresh. */
  readonly mirrored: boolean;
}

/** In the order of their arrival. */
function planVolumes(job: Job, guest: Guest, migration: Migration): Move[] {
  const moves = localVolumes(job, guest).map((use): [Volume, Storage] => {
    try {
      const volume = movable(job, guest, use, migration.target);
      return [
        volume,
        activeStorage(
          job.cluster,
          mappedStorage(migration.storageMap, locate(job, use.volid).storage.id),
          migration.target,
        ),
      ];
    } catch (error) {
      job.log(`can't migrate local disk '${use.volid}': ${errorText(error)}`);
      return fail("Problem found while scanning volumes - can't migrate VM - check log");
    }
  });
  const attached = guest.kind.volumes(guest.config.values).filter(({ key }) => !/^(unused|tpmstate)/.test(key));
  const live = guest.run !== undefined && !migration.restart;
  const isMirrored = (volume: Volume): boolean =>
    live && !volume.file.includes("cloudinit") && attached.some(({ volid }) => volid === volume.volid);
  if (moves.some(([volume]) => isMirrored(volume)) && !migration.withLocalDisks) {
    fail("can't live migrate attached local disks without with-local-disks option");
  }
  for (const [volume, to] of moves) if (!isMirrored(volume)) assertTransferable(job, volume, to);
  const planned = moves.map(([volume, to]) => ({ volume, to, mirrored: isMirrored(volume) }));
  const keyOf = ({ volume }: Move): string => attached.find(({ volid }) => volid === volume.volid)?.key ?? "";
  const mirrored = planned.filter((move) => move.mirrored).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return [...planned.filter((move) => !move.mirrored), ...mirrored];
}

/** A volume may get the name that another had, so all their uses are found before any is renamed. */
function moveVolumes(job: Job, guest: Guest, moves: readonly Move[], target: string): void {
  const uses = sections(guest).flatMap((settings) => guest.kind.volumes(settings).map((use) => ({ ...use, settings })));
  for (const move of moves) {
    const { volume, mirrored } = move;
    const own = uses.filter((use) => use.volid === volume.volid);
    const { volid, format } = moveVolume(job, guest, move, target);
    for (const { key, settings } of own) {
      const isAttached = settings === guest.config.values && !/^(unused|vmstate)/.test(key);
      const details = isAttached ? { size: volume.size, format: mirrored ? format : undefined } : {};
      settings[key] = guest.kind.withVolume(key, settings[key] ?? "", volid, details);
    }
  }
}

function moveVolume(
  job: Job,
  guest: Guest,
  { volume, to, mirrored }: Move,
  target: string,
): { volid: string; format: string } {
  const format = to.traits.formats.includes(volume.format) ? volume.format : "raw";
  const stem = volume.file.replace(/\.\w+$/, "");
  const same = imageName(to, guest.vmid, stem + extensionOf(to, format));
  const keepsName = !mirrored || (to.type === "zfspool" && isReplicatedTo(job.cluster, guest.vmid, target));
  const name =
    !keepsName || to.find(target, same)
      ? imageName(to, guest.vmid, freeDiskName(to, target, guest.vmid, format))
      : same;
  locate(job, volume.volid).storage.remove(job.node.name, volume.name);
  const { volid } = to.put(target, name, { ...volume, size: roundedSize(to, volume.size) });
  job.log(`volume '${volume.volid}' is '${volid}' on the target`);
  return { volid, format };
}

/** Resolves to whether the guest arrived. */
async function transfer(job: Job, guest: Guest, migration: Migration): Promise<boolean> {
  const { kind, vmid } = guest;
  const target = job.cluster.node(migration.target);
  assertUnlocked(guest);
  kind.assertMovable(job, guest, migration);
  assertStoragesOnTarget(
    job,
    sections(guest).flatMap((settings) => kind.volumes(settings)),
    migration,
  );
  if (!target.online) fail("Can't connect to destination address using public key");
  job.log(`starting migration of ${kind.label} ${vmid} to node '${target.name}' (${target.address})`);
  const moves = planVolumes(job, guest, migration);
  if (migration.restart && guest.run) await kind.stop(job, guest);
  guest.config.values.lock = "migrate";
  try {
    await job.sleep(MIGRATE_MS);
  } finally {
    delete guest.config.values.lock;
  }
  try {
    kind.assertStartsOn?.(job, guest, target.name);
  } catch (error) {
    job.log(`ERROR: online migrate failure - ${errorText(error)}`);
    return false;
  }
  moveVolumes(job, guest, moves, target.name);
  followMigration(job.cluster, guest.vmid, guest.node, target.name);
  guest.node = target.name;
  return true;
}

/** The body of a migration task. As on Proxmox, the exit status hides the cause, which is in the log. */
export async function migrateGuest(job: Job, guest: Guest, migration: Migration): Promise<void> {
  const { kind, vmid } = guest;
  const restart = migration.restart && guest.run !== undefined;
  const arrived = await lockGuest(job, kind, vmid, () => transfer(job, loadGuest(job, kind, vmid), migration)).catch(
    (error) => {
      job.log(`ERROR: migration aborted (duration 00:00:00): ${errorText(error)}`);
      return fail("migration aborted");
    },
  );
  if (!arrived) fail("migration problems");
  if (restart) {
    const there: Job = {
      ...job,
      node: job.cluster.node(guest.node),
      log: job.log.bind(job),
      warn: job.warn.bind(job),
      sleep: job.sleep.bind(job),
    };
    await lockGuest(there, kind, vmid, () => kind.start(there, guest)).catch((error) => {
      job.log(`ERROR: ${errorText(error)}`);
      fail("migration problems");
    });
  }
  job.log("migration finished successfully (duration 00:00:01)");
}
