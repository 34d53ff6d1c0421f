/** Growing a disk, and moving it to another storage or another VM. */
import { assertUnmodified, badParams, errorText, fail, withPrefix } from "../../core/errors.ts";
import { storageId, vmid } from "../../core/formats.ts";
import { flag, integer, oneOf, required, text, type Values } from "../../core/params.ts";
import { type Call, post, put, type Route } from "../../core/route.ts";
import { parseSize, truthy } from "../../core/text.ts";
import { addUnused, assertDigest, digestOf } from "../../guests/config.ts";
import { assertUnlocked, assertWritable, type Guest, loadGuest } from "../../guests/guest.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { isVolumeInUse } from "../../guests/snapshots.ts";
import { enabledStorage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume, freeVolume, locate, reassignVolume, roundedSize, splitVolid } from "../../model/volumes.ts";
import { guestDigest, updateLocked } from "./config.ts";
import { copyDisk, driveOn, makeBaseDisks } from "./disks.ts";
import {
  bootOrder,
  DRIVE_KEYS,
  type Drive,
  driveKeys,
  isCloudInit,
  isMedium,
  isUnused,
  parseDrive,
  printBootOrder,
  printDrive,
  unusedKeys,
} from "./drives.ts";
import { underLock, vm } from "./kind.ts";
import { assertHoldsImages, onVm, VM } from "./permissions.ts";

const RESIZE_MS = 30;
const allow = onVm("VM.Config.Disk");

function driveAt({ config }: Guest, key: string): Drive {
  return parseDrive(key, config.values[key] ?? fail(`disk '${key}' does not exist`));
}

async function grow(job: Job, guest: Guest, key: string, wanted: string): Promise<void> {
  const drive = driveAt(guest, key);
  const { storage } = locate(job, drive.file);
  if (drive.media === "cdrom") fail("you can't resize a cdrom");
  job.caller.require(`/storage/${storage.id}`, "Datastore.AllocateSpace");
  const volume = existingVolume(job, drive.file);
  const size = (parseSize(wanted.replace("+", "").trim()) ?? 0) + (wanted.startsWith("+") ? volume.size : 0);
  if (size < volume.size) fail("shrinking disks is not supported");
  if (size === volume.size) return;
  if (volume.format === "vmdk") fail("can't resize this image format");
  await job.sleep(RESIZE_MS);
  // A template's image file is write-protected.
  if (volume.isBase && storage.traits.files) {
    const command = `/usr/bin/qemu-img resize '--preallocation=off' -f ${volume.format} ${storage.path(volume.name)} ${size}`;
    fail(`command '${command}' failed: exit code 1`);
  }
  volume.size = roundedSize(storage, size);
  assertWritable(job, guest);
  guest.config.values[key] = printDrive(drive, size);
}

const resize = put(
  `${VM}/resize`,
  {
    allow,
    params: {
      disk: required(oneOf(DRIVE_KEYS.join(" "))),
      size: required(text({ pattern: /\+?\d+(\.\d+)?[KMGT]?/ })),
      digest: guestDigest,
      skiplock: flag,
    },
  },
  (call, { vmid: id, disk, size, digest, skiplock }) => {
    rootOnlyParams(call, { skiplock });
    return call.task("resize", id, (task) =>
      underLock(task, id, (guest) => {
        assertDigest(guest.config, digest);
        if (!skiplock) assertUnlocked(guest);
        return grow(task, guest, disk, size);
      }),
    );
  },
);

const volumeKey = oneOf([...DRIVE_KEYS, ...Object.keys(unusedKeys)].join(" "));
const moveParams = {
  disk: required(volumeKey),
  storage: storageId,
  format: oneOf("raw qcow2 vmdk"),
  delete: flag,
  digest: guestDigest,
  bwlimit: integer(0),
  "target-vmid": vmid,
  "target-disk": volumeKey,
  "target-digest": guestDigest,
};
type Move = Values<typeof moveParams> & { readonly vmid: number };

function checkMove(job: Job, guest: Guest, move: Move, storage: string): Drive {
  assertUnlocked(guest);
  assertUnmodified(digestOf(guest.config), move.digest);
  const drive = driveAt(guest, move.disk);
  if (isMedium(drive)) fail("you can't move a cdrom");
  const from = locate(job, drive.file);
  if (from.storage.id === storage && (move.format ?? from.format) === from.format)
    fail("you can't move to the same storage with same format");
  enabledStorage(job.cluster, storage, job.node.name);
  assertHoldsImages(job, storage);
  if (move.delete && isVolumeInUse(guest, drive.file, move.disk))
    fail("you can't move a disk with snapshots and delete the source");
  return drive;
}

async function moveToStorage(job: Job, guest: Guest, move: Move, storage: string): Promise<void> {
  const { config } = guest;
  const { disk } = move;
  const drive = checkMove(job, guest, move, storage);
  const kept = !move.delete && !isCloudInit(drive);
  await withPrefix("storage migration failed: ", async () => {
    if (guest.run && disk === "tpmstate0") fail("cannot move TPM state while VM is running");
    job.log(`create full clone of drive ${disk} (${drive.file})`);
    const copy = await copyDisk(job, drive, move);
    config.values[disk] = isUnused(disk) ? copy.volid : driveOn(drive, copy);
    if (kept) addUnused(config, drive.file);
    if (truthy(config.values.template)) await makeBaseDisks(job, config, disk);
  });
  if (!kept) await freeVolume(job, drive.file).catch((error) => job.log(errorText(error)));
}

async function checkReassignment(job: Job, move: Move, targetId: number) {
  const { vmid: id, disk, "target-disk": key = disk } = move;
  const from = job.cluster.guests.get(id) ?? fail(`could not find VM ${id}`);
  const to = job.cluster.guests.get(targetId) ?? fail(`could not find target VM ${targetId}`);
  if (from.node !== to.node) fail(`Both VMs need to be on the same node (${from.node} != ${to.node})`);
  const [source, target] = [loadGuest(job, vm, id), loadGuest(job, vm, targetId)];
  for (const guest of [source, target]) assertUnlocked(guest);
  if ([source, target].some(({ config }) => truthy(config.values.template)))
    fail("Can't move disks from or to template VMs");
  await withPrefix(`VM ${id}: `, () => assertUnmodified(digestOf(source.config), move.digest));
  await withPrefix(`VM ${targetId}: `, () => assertUnmodified(digestOf(target.config), move["target-digest"]));
  const drive = parseDrive(disk, source.config.values[disk] ?? fail(`Disk '${disk}' for VM '${id}' does not exist`));
  if (target.config.values[key]) fail(`Target disk key '${key}' is already in use for VM '${targetId}'`);
  if (isMedium(drive)) fail("CD drive contents can't be moved to another VM");
  if (!splitVolid(drive.file)) fail(`Volume '${drive.file}' not managed by PVE`);
  if (isVolumeInUse(source, drive.file, disk)) fail("Can't move disk used by a snapshot to another VM");
  if (source.run && !isUnused(disk))
    fail("Cannot move disk to another VM while the source VM is running - detach first");
  try {
    driveKeys[key]?.format?.(printDrive(drive), "", job.cluster.pve);
  } catch (error) {
    fail(`failed to parse source disk for target disk format - ${errorText(error)}`);
  }
  return { source, target, drive, key };
}

async function reassign(job: Job, move: Move, targetId: number): Promise<void> {
  const { source, target, drive, key } = await checkReassignment(job, move, targetId);
  const { values } = source.config;
  const { volid } = await reassignVolume(job, drive.file, targetId);
  const order = bootOrder(values.boot);
  if (order.includes(move.disk)) values.boot = printBootOrder(order.filter((device) => device !== move.disk));
  delete values[move.disk];
  if (isUnused(key)) target.config.values[key] = volid;
  else await updateLocked(job, target, { [key]: printDrive({ ...drive, file: volid }) });
}

async function startReassignment(call: Call, move: Move, targetId: number): Promise<string> {
  const { vmid: id, disk } = move;
  call.caller.require(`/vms/${targetId}`, "VM.Config.Disk");
  if (id === targetId) badParams({ "target-vmid": "must be different than source VMID to reassign disk" });
  const { drive, key } = await checkReassignment(call, move, targetId);
  call.caller.require(`/storage/${locate(call, drive.file).storage.id}`, "Datastore.AllocateSpace");
  return call.task("qmmove", `${id}-${disk}>${targetId}-${key}`, (task) =>
    underLock(task, id, () => underLock(task, targetId, () => reassign(task, move, targetId))),
  );
}

const moveDisk = post(`${VM}/move_disk`, { allow, params: moveParams }, (call, move) => {
  const { vmid: id, storage, "target-vmid": targetId } = move;
  const refuse = (problem: string): never => badParams({ "target-vmid": problem, storage: problem });
  if (targetId && storage) refuse("either set 'storage' or 'target-vmid', but not both");
  if (targetId) return startReassignment(call, move, targetId);
  if (!storage) return refuse("both 'storage' and 'target-vmid' missing, either needs to be set");
  call.caller.require(`/storage/${storage}`, "Datastore.AllocateSpace");
  checkMove(call, loadGuest(call, vm, id), move, storage);
  return call.task("qmmove", id, (task) => underLock(task, id, (guest) => moveToStorage(task, guest, move, storage)));
});

export const volumeRoutes: readonly Route[] = [resize, moveDisk];
