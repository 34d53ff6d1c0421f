/** Making, copying and letting go of the volumes behind a VM's drives. */

import { badParams, errorText, fail, withPrefix } from "../../core/errors.ts";
import { KiB, MiB, truthy } from "../../core/text.ts";
import { addUnused, type GuestConfig, type Settings } from "../../guests/config.ts";
import { type Guest, guestLock } from "../../guests/guest.ts";
import { isVolumeInUse } from "../../guests/snapshots.ts";
import { isHostDevice } from "../../model/hardware.ts";
import { enabledStorage, storageOf, type Volume } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import {
  allocateVolume,
  copyVolume,
  defaultFormat,
  discardVolumes,
  existingVolume,
  extensionOf,
  freeVolume,
  locate,
  makeBaseVolume,
  ownerOf,
  splitVolid,
} from "../../model/volumes.ts";
import {
  assertOnlyCloudInit,
  consistentDrive,
  type Drive,
  drivesIn,
  isCloudInit,
  isDrive,
  isMedium,
  isUnused,
  parseDrive,
  printDrive,
  wantedDisk,
} from "./drives.ts";
import { extractDisk, insideOva } from "./import.ts";

const SMALL_DISK = 4 * MiB;

interface Owner {
  readonly vmid: number;
  readonly config: GuestConfig;
  /** Where a disk from an OVA is unpacked. */
  readonly working?: string;
}

function checkImportSyntax(key: string, drive: Drive): void {
  if (wantedDisk(drive)?.size !== 0)
    badParams({ [key]: "'import-from' requires special syntax - use <storage ID>:0,import-from=<source>" });
  const needed = { efidisk0: ["efitype", "pre-enrolled-keys"], tpmstate0: ["version"] }[key] ?? [];
  const missing = needed.find((option) => drive[option] === undefined);
  if (missing) badParams({ [key]: `need to specify '${missing}' when using 'import-from'` });
}

/** A path inside a storage stands for that volume. */
function volumeAt({ cluster, node }: Job, path: string): Volume | undefined {
  return [...cluster.storages.values()]
    .filter(({ traits }) => traits.files)
    .flatMap((storage) => storage.volumes(node.name).filter(({ name }) => storage.path(name) === path))[0];
}

/** Checks the drives among `settings`, and puts them into their canonical spelling. */
export function normalizeDrives(job: Job, settings: Settings): void {
  for (const key of Object.keys(settings).filter(isDrive).sort()) {
    const drive = consistentDrive(key, settings[key] ?? "") ?? badParams({ [key]: "unable to parse drive options" });
    if (drive["import-from"]) checkImportSyntax(key, drive);
    if (/^\/(?!dev\/)[^:]*$/.test(drive.file)) {
      const { volid, content } =
        volumeAt(job, drive.file) ?? badParams({ [key]: `unable to associate path '${drive.file}' to any storage` });
      drive.file = volid;
      if (content === "iso") drive.media ??= "cdrom";
    }
    if (/^(cdrom|none)$/.test(drive.file)) drive.media ??= "cdrom";
    const exists = splitVolid(drive.file) && !wantedDisk(drive) && !drive.file.endsWith(":cloudinit");
    if (exists && locate(job, drive.file).content === "iso" && drive.media !== "cdrom")
      badParams({ [key]: "explicit 'media=cdrom' is required for iso images" });
    settings[key] = printDrive(drive);
  }
}

function efiSize({ efitype }: Drive): number {
  return (efitype === "4m" ? 528 : 128) * KiB;
}

export function allocateCloudInit(job: Job, vmid: number, id: string, wanted: string | undefined): Promise<Volume> {
  const storage = storageOf(job.cluster, id);
  const format = wanted ?? (storage.traits.files && storage.type !== "btrfs" ? "qcow2" : "raw");
  const file = `vm-${vmid}-cloudinit${extensionOf(storage, format)}`;
  return allocateVolume(job, { storage: id, vmid, size: SMALL_DISK, format, file });
}

export interface Destination {
  readonly vmid: number;
  readonly storage?: string;
  readonly format?: string;
}

/** A full copy of a drive's volume, in the wanted format or else its own, as far as the storage allows. */
export function copyDisk(job: Job, drive: Drive, { vmid, storage: id, format: wanted }: Destination): Promise<Volume> {
  const found = locate(job, drive.file);
  const storage = enabledStorage(job.cluster, id ?? found.storage.id, job.node.name);
  const hint = wanted ?? found.format;
  const format = storage.traits.formats.includes(hint) ? hint : defaultFormat(storage);
  if (wanted && wanted !== format)
    job.log(`format '${wanted}' is not supported by the target storage '${storage.id}' - using '${format}' instead`);
  if (isCloudInit(drive)) return allocateCloudInit(job, vmid, storage.id, format);
  return copyVolume(job, existingVolume(job, drive.file), { storage: storage.id, vmid, format });
}

/** The drive's value once it points at `volume`. */
export function driveOn(drive: Drive, { volid, size }: Pick<Volume, "volid" | "size">): string {
  return printDrive({ ...drive, file: volid, format: undefined, "import-from": undefined }, size);
}

interface Import extends Destination {
  readonly storage: string;
  readonly key: string;
  readonly working?: string;
}

/** Rules for a volume that its owner has attached under `from`. */
function assertImportable(holder: Guest, from: string, { key, vmid }: Import): void {
  if (from !== key && [from, key].includes("efidisk0")) fail("cloning from/to EFI disk requires EFI disk");
  if (from !== key && [from, key].includes("tpmstate0")) fail("cloning from/to TPM state requires TPM state");
  if (from !== key && holder.run && holder.vmid === vmid)
    fail("cannot change drive name when cloning disk from/to the same VM");
  if (holder.run && from === "tpmstate0") fail("cannot move TPM state while VM is running");
}

function importVolume(job: Job, source: string, to: Import): Promise<Volume> {
  return withPrefix(`cannot import from '${source}' - `, () => {
    const { storage, volume } = locate(job, source);
    if (storage.traits.files && !volume?.size) fail(`could not get size of ${source}`);
    const { owner } = existingVolume(job, source);
    if (isCloudInit({ file: source })) fail("cannot import from cloudinit disk");
    const copy = (): Promise<Volume> => copyDisk(job, { file: source }, to);
    const holder = owner === undefined ? undefined : job.cluster.guests.get(owner);
    if (!holder) return copy();
    if (holder.node !== job.node.name || holder.kind.type !== "qemu") fail(`owner VM ${owner} not on local node`);
    const [from] = drivesIn(holder.config.values).find(([, { file }]) => file === source) ?? [];
    if (from) assertImportable(holder, from, to);
    if (owner === to.vmid) return copy();
    const lock = guestLock("qemu", holder.node, holder.vmid);
    return job.cluster.locks.hold(lock, copy, { timeout: 30_000, shared: !holder.run });
  });
}

async function importDisk(job: Job, source: string, to: Import): Promise<Volume> {
  if (!splitVolid(source)) {
    const file = volumeAt(job, source) ?? fail(`can't find file '${source}'`);
    // As with a volume, a format that the target cannot hold gives way to its default.
    const { formats } = enabledStorage(job.cluster, to.storage, job.node.name).traits;
    return copyVolume(job, file, { ...to, format: formats.find((format) => format === to.format) });
  }
  if (insideOva(source)) {
    job.log(`extracting ${source}`);
    const { volid } = await extractDisk(job, to.vmid, source, to.working);
    return importVolume(job, volid, to).finally(() => discardVolumes(job, [volid]));
  }
  const { storage, name, content, volume } = locate(job, source);
  if (content === "import" && !volume) fail(`failed to stat '${storage.path(name)}'`);
  return importVolume(job, source, to);
}

function attachExisting(job: Job, key: string, drive: Drive): string {
  const missing = `volume ${drive.file} does not exist`;
  // A device of the host has the size that the request gives.
  if (!splitVolid(drive.file)) return isHostDevice(drive.file) ? printDrive({ size: "32G", ...drive }) : fail(missing);
  const { format } = locate(job, drive.file);
  if (drive.format && drive.format !== format)
    fail(
      `drive '${key}' - volume '${drive.file}' - 'format=${drive.format}' option different from storage format '${format}'`,
    );
  return printDrive(drive, existingVolume(job, drive.file).size || fail(missing));
}

async function createDisk(job: Job, { vmid, config, working }: Owner, key: string, drive: Drive, made: string[]) {
  const { file, format, "import-from": source } = drive;
  if (file === "none" || file === "cdrom") return printDrive({ ...drive, size: undefined });
  if (file.endsWith(":cloudinit")) {
    const { volid } = await allocateCloudInit(job, vmid, splitVolid(file)?.[0] ?? "", format);
    made.push(volid);
    return printDrive({ ...drive, file: volid, media: "cdrom", format: undefined });
  }
  const wanted = wantedDisk(drive);
  if (!wanted) return attachExisting(job, key, drive);
  const { storage } = wanted;
  const asked = { efidisk0: efiSize(drive), tpmstate0: SMALL_DISK }[key] ?? wanted.size;
  const volume = await (source
    ? importDisk(job, source, { vmid, storage, format, key, working })
    : allocateVolume(job, { storage, vmid, format, size: asked }));
  made.push(volume.volid);
  const volid = truthy(config.values.template) && !source ? await makeBaseVolume(job, volume.volid) : volume.volid;
  made.splice(-1, 1, volid);
  if (!source && truthy(drive["pre-enrolled-keys"]) && drive.efitype === "4m" && job.cluster.pve === 9)
    drive["ms-cert"] = "2023k";
  return driveOn(drive, { volid, size: source || key === "efidisk0" ? volume.size : asked });
}

/** Allocates, imports or measures each drive of `settings`, and returns their values. A failure frees what it made. */
export async function createDisks(job: Job, owner: Owner, settings: Readonly<Settings>): Promise<Settings> {
  const made: string[] = [];
  const result: Settings = {};
  try {
    for (const [key, drive] of drivesIn(settings)) {
      if (isCloudInit(drive)) assertOnlyCloudInit(key, [owner.config.values, owner.config.pending, result]);
      const before = made.length;
      result[key] = await createDisk(job, owner, key, drive, made);
      if (made.length > before) job.log(`${key}: successfully created disk '${result[key]}'`);
    }
  } catch (error) {
    discardVolumes(job, made);
    throw error;
  }
  return result;
}

/** What becomes of a drive that leaves the configuration: an own disk is listed as unused, a cloud-init image freed. */
export async function detach(job: Job, { vmid, config }: Guest, key: string, value: string | undefined): Promise<void> {
  const drive = parseDrive(key, value);
  if (isCloudInit(drive)) {
    await freeVolume(job, drive.file).catch((error) => job.log(errorText(error)));
    config.cloudinit = {};
  } else if (drive.media !== "cdrom") {
    const [storage] = splitVolid(drive.file) ?? [];
    if (storage && !job.cluster.storages.has(storage))
      job.warn(`storage '${storage}' no longer exists, volume '${drive.file}' will be removed from config`);
    if (ownerOf(job, drive.file) === vmid) addUnused(config, drive.file);
  }
}

/** Destroys the data of a key's volume, if the VM owns it. */
export async function deallocate(job: Job, guest: Guest, key: string, value: string | undefined): Promise<void> {
  const drive = parseDrive(key, value);
  if (isMedium(drive) || ownerOf(job, drive.file) !== guest.vmid) return;
  job.caller.require(`/storage/${locate(job, drive.file).storage.id}`, "Datastore.AllocateSpace");
  if (isVolumeInUse(guest, drive.file, key))
    fail(`unable to delete '${drive.file}' - volume is still in use (snapshot?)`);
  await freeVolume(job, drive.file);
}

/** A volume that is attached, or about to be, is not unused. */
export function dropAttachedUnused({ values, pending }: GuestConfig): void {
  const attached = [...drivesIn(values), ...drivesIn(pending)].map(([, { file }]) => file);
  for (const [key, value] of Object.entries(values)) if (isUnused(key) && attached.includes(value)) delete values[key];
}

/** Turns the disks, or the one named, into a template's base volumes. */
export async function makeBaseDisks(job: Job, { values }: GuestConfig, only?: string): Promise<void> {
  for (const [key, drive] of drivesIn(values)) {
    if (drive.media === "cdrom" || (only ?? key) !== key || !splitVolid(drive.file)) continue;
    values[key] = printDrive({ ...drive, file: await makeBaseVolume(job, drive.file) });
  }
}
