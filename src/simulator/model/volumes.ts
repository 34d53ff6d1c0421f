/** Operations on guests' disks. Those that change a storage take its lock, as Proxmox does. */

import { fail, failAt } from "../core/errors.ts";
import { MiB } from "../core/text.ts";
import { activeStorage, isAway } from "./activation.ts";
import { type Storage, storageOf, type Volume } from "./storage.ts";
import type { VolumeName } from "./storage-types.ts";
import type { Job } from "./tasks.ts";

const LOCKED_MS = 15;
const COPY_MS = 120;

type Place = Pick<Job, "cluster" | "node">;

/** Storage ID and volume name; undefined for a path, `none` and the like. */
export function splitVolid(volid: string): [storage: string, name: string] | undefined {
  const [, storage, name] = /^([a-z][a-z0-9\-_.]*[a-z0-9]):(.+)$/i.exec(volid) ?? [];
  return storage && name ? [storage, name] : undefined;
}

/** What a volume ID names. The volume itself may be missing. */
export function locate(
  { cluster, node }: Place,
  volid: string,
): VolumeName & { storage: Storage; name: string; volume?: Volume } {
  const [id, name] = splitVolid(volid) ?? fail(`unable to parse volume ID '${volid}'`);
  const storage = storageOf(cluster, id);
  return { ...storage.parse(name), storage, name, volume: storage.find(node.name, name) };
}

/** The volume, or the error with which its storage reports it missing. */
export function existingVolume(place: Place, volid: string): Volume {
  activeStorage(place.cluster, locate(place, volid).storage.id, place.node.name);
  return reachableVolume(place, volid);
}

/** The same without activating the storage, so a volume that is out of reach reads as missing. */
export function reachableVolume(place: Place, volid: string): Volume {
  const { storage, volume, file } = locate(place, volid);
  if (volume && !isAway(storage, place.node.name)) return volume;
  if (storage.traits.noun === "lvm") fail(`no such logical volume ${storage.options.vgname}/${file}`);
  if (storage.traits.noun === "zfs")
    fail(`zfs error: cannot open '${storage.options.pool}/${file}': dataset does not exist`);
  if (storage.type === "rbd") fail(`rbd error: rbd: error opening image ${file}: (2) No such file or directory`);
  return fail(`volume '${volid}' does not exist`);
}

/** The VMID in a volume's name; undefined if it has none or cannot be read. */
export function ownerOf(place: Place, volid: string): number | undefined {
  try {
    return locate(place, volid).owner;
  } catch {
    return undefined;
  }
}

/** Throws unless the caller may use `volid` for the guest `vmid`. */
export function checkVolumeAccess(job: Job, vmid: number | undefined, volid: string, wanted?: string): void {
  const { caller } = job;
  if (!splitVolid(volid)) {
    if (!caller.isRoot) failAt("Only root can pass arbitrary filesystem paths.", "Storage", 651);
    return;
  }
  const { storage, content, owner } = locate(job, volid);
  const path = `/storage/${storage.id}`;
  if (wanted && content !== wanted && !(wanted === "rootdir" && content === "images")) {
    fail(`unable to use volume ${volid} - content type needs to be '${wanted}'`);
  }
  if (caller.can(path, "Datastore.Allocate") || (owner !== undefined && owner === vmid)) return;
  if (["iso", "vztmpl", "import"].includes(content)) {
    caller.requireAny(path, "Datastore.AllocateSpace", "Datastore.Audit");
  } else if (owner === undefined) {
    fail(`missing privileges to access ${volid}`);
  } else {
    caller.require(path, content === "backup" ? "Datastore.AllocateSpace" : "Datastore.Audit");
    caller.require(`/vms/${owner}`, content === "backup" ? "VM.Backup" : "VM.Config.Disk");
  }
}

export function roundedSize(storage: Storage, bytes: number): number {
  return Math.ceil(bytes / storage.traits.granule) * storage.traits.granule;
}

export function defaultFormat(storage: Storage): string {
  return storage.options.format ?? storage.traits.formats[0] ?? "raw";
}

/** The lowest free `vm-<id>-disk-<n>`, with its extension on a file storage. */
export function freeDiskName(storage: Storage, node: string, vmid: number, format: string): string {
  const taken = new Set(storage.ownedBy(node, vmid).map((volume) => /-disk-(\d+)/.exec(volume.file)?.[1]));
  let index = 0;
  while (taken.has(String(index))) index++;
  return `${format === "subvol" ? "subvol" : "vm"}-${vmid}-disk-${index}${extensionOf(storage, format)}`;
}

export function extensionOf(storage: Storage, format: string): string {
  return storage.traits.files || format === "qcow2" ? `.${format}` : "";
}

/** The name that follows the colon in the ID of a guest's disk `file`. */
export function imageName(storage: Storage, vmid: number, file: string): string {
  return storage.traits.files ? `${vmid}/${file}` : file;
}

function underLock<T>(job: Job, storage: Storage, work: () => T): Promise<T> {
  return job.cluster.locks.hold(storage.lockName(job.node.name), async () => {
    await job.sleep(LOCKED_MS);
    return work();
  });
}

function refuseTaken(storage: Storage, name: string, file: string): never {
  const { vgname, pool } = storage.options;
  if (storage.traits.files) fail(`disk image '${storage.path(name)}' already exists`);
  if (storage.traits.noun === "zfs") fail(`zfs error: cannot create '${pool}/${file}': dataset already exists`);
  if (storage.type === "rbd") fail(`rbd create '${file}' error: rbd: create error: (17) File exists`);
  return fail(
    `lvcreate '${vgname}/${file}' error:   Logical Volume "${file}" already exists in volume group "${vgname}"`,
  );
}

export interface Allocation {
  readonly storage: string;
  readonly vmid: number;
  /** Bytes; the storage may round up. */
  readonly size: number;
  readonly format?: string;
  /** A fixed file name, in place of the next `vm-<id>-disk-<n>`. */
  readonly file?: string;
}

export function allocateVolume(job: Job, request: Allocation): Promise<Volume> {
  const node = job.node.name;
  const storage = activeStorage(job.cluster, request.storage, node);
  if (storage.type === "lvm" && isAway(storage, node)) fail(`no such volume group '${storage.options.vgname}'`);
  const format = request.format ?? defaultFormat(storage);
  return underLock(job, storage, () => {
    if (storage.traits.noun === "iscsi") {
      if (!job.cluster.isBeingFurnished) fail("can't allocate space in iscsi storage");
      const lun = storage.volumes(node).length;
      return storage.put(node, `0.0.${lun}.scsi-lun${lun}`, { size: request.size });
    }
    if (!storage.traits.formats.includes(format)) fail(`unsupported format '${format}'`);
    const file = request.file ?? freeDiskName(storage, node, request.vmid, format);
    const name = imageName(storage, request.vmid, file);
    const size = roundedSize(storage, request.size);
    if (storage.find(node, name)) refuseTaken(storage, name, file);
    if (storage.type === "dir" && format === "subvol" && size > 0) fail("storage does not support subvol quotas");
    if (storage.type === "btrfs" && format === "subvol" && size > 0)
      fail("btrfs quotas are currently not supported, use an unsized subvolume or a raw file");
    if (storage.type === "lvm" && storage.used(node) + size > storage.capacity) {
      fail(`not enough free space (${storage.capacity - storage.used(node)} < ${request.size})`);
    }
    if (storage.traits.files)
      job.log(`Formatting '${storage.path(name)}', fmt=${format} size=${size} preallocation=off`);
    else if (storage.traits.noun === "lvm") job.log(`  Logical volume "${file}" created.`);
    return storage.put(node, name, { size });
  });
}

/** Whether a linked clone rests on this volume. On LVM-thin none does: clones there outlive their base. */
export function hasLinkedClones(place: Place, volid: string): boolean {
  const { storage, name, isBase } = locate(place, volid);
  return isBase === true && storage.volumes(place.node.name).some((volume) => volume.base === name);
}

/** Deletes a volume. On a file storage a missing one is only remarked on. */
export function freeVolume(job: Job, volid: string): Promise<void> {
  const { storage, name, file } = locate(job, volid);
  activeStorage(job.cluster, storage.id, job.node.name);
  return underLock(job, storage, () => {
    if (storage.traits.noun === "iscsi") fail("can't free space in iscsi storage");
    if (hasLinkedClones(job, volid)) fail(`base volume '${name}' is still in use by linked clones`);
    if (storage.find(job.node.name, name)?.protected)
      fail(
        storage.type === "pbs"
          ? "proxmox-backup-client failed: Error: cannot remove protected snapshot"
          : `cannot remove protected volume '${name}' on '${storage.id}'`,
      );
    if (isAway(storage, job.node.name) || !storage.remove(job.node.name, name)) {
      if (storage.traits.files) job.log(`disk image '${storage.path(name)}' does not exist`);
      else if (storage.traits.noun === "lvm") {
        const volume = `${storage.options.vgname}/${file}`;
        fail(`lvremove '${volume}' error:   Failed to find logical volume "${volume}"`);
      }
    } else if (storage.traits.noun === "lvm") job.log(`  Logical volume "${file}" successfully removed.`);
  });
}

/** Frees what a failed job had allocated. */
export function discardVolumes(place: Place, volids: readonly string[]): void {
  for (const volid of volids) {
    const { storage, name } = locate(place, volid);
    storage.remove(place.node.name, name);
  }
}

/** A full copy. The data moves outside the storage's lock. */
export async function copyVolume(job: Job, source: Volume, target: Omit<Allocation, "size">): Promise<Volume> {
  const size = source.virtualSize ?? source.size;
  const copy = await allocateVolume(job, { ...target, size });
  try {
    await job.sleep(COPY_MS);
  } catch (error) {
    discardVolumes(job, [copy.volid]);
    throw error;
  }
  copy.contents = source.format === "raw" && source.data ? { image: source.data } : source.contents;
  const amount = `${(size / MiB).toFixed(1)} MiB`;
  job.log(`transferred ${amount} of ${amount} (100.00%)`);
  return copy;
}

export function canLinkClone(place: Place, volid: string): boolean {
  const { storage, isBase, format } = locate(place, volid);
  if (storage.type === "btrfs") return isBase === true || format === "raw";
  return isBase === true && storage.traits.linkedClones !== undefined && !(storage.traits.files && format === "subvol");
}

export function canSnapshot(place: Place, volid: string): boolean {
  if (!splitVolid(volid)) return false;
  const { storage, format } = locate(place, volid);
  return storage.traits.rawSnapshots || format === "qcow2";
}

/** A linked clone of a base volume, for the guest `vmid`. */
export function linkVolume(job: Job, volid: string, vmid: number): Promise<Volume> {
  const { storage } = locate(job, volid);
  return underLock(job, storage, () => {
    const base = existingVolume(job, volid);
    const format = storage.traits.formats.includes("qcow2") ? "qcow2" : base.format;
    const own = imageName(storage, vmid, freeDiskName(storage, job.node.name, vmid, format));
    return storage.put(job.node.name, storage.traits.linkedClones === "prefixed" ? `${base.name}/${own}` : own, {
      size: base.size,
      contents: base.contents,
    });
  });
}

function rename(job: Job, volid: string, nameFor: (volume: Volume, storage: Storage) => string): Promise<Volume> {
  const { storage } = locate(job, volid);
  return underLock(job, storage, () => {
    const volume = existingVolume(job, volid);
    const name = nameFor(volume, storage);
    storage.remove(job.node.name, volume.name);
    return storage.put(job.node.name, volume.base ? `${volume.base}/${name}` : name, volume);
  });
}

/** Turns a disk into a template's base volume. Where the storage has no such thing, it stays as it is. */
export async function makeBaseVolume(job: Job, volid: string): Promise<string> {
  const { storage, isBase, owner = 0 } = locate(job, volid);
  if (isBase || !storage.traits.linkedClones) return volid;
  const prefix = (file: string): string =>
    file.replace(/^vm-/, "base-").replace(/^subvol-/, storage.traits.files ? "base-" : "basevol-");
  return (await rename(job, volid, (volume) => imageName(storage, owner, prefix(volume.file)))).volid;
}

/** Hands a disk to another guest, under that guest's next free name. */
export function reassignVolume(job: Job, volid: string, vmid: number): Promise<Volume> {
  return rename(job, volid, (volume, storage) =>
    imageName(storage, vmid, freeDiskName(storage, job.node.name, vmid, volume.format)),
  );
}
