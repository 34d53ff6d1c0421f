/** Templates and clones. */
import { randomUUID } from "node:crypto";
import { errorText, fail } from "../../core/errors.ts";
import { dnsName, nodeName, poolId, storageId, vmid } from "../../core/formats.ts";
import { flag, integer, oneOf, required, text, type Values } from "../../core/params.ts";
import { allOf, either, needs, post, type Route } from "../../core/route.ts";
import { sortedEntries, truthy } from "../../core/text.ts";
import { newConfig, type Settings } from "../../guests/config.ts";
import {
  assertUnlocked,
  findGuest,
  type Guest,
  joinPool,
  loadGuest,
  lockGuest,
  randomMac,
} from "../../guests/guest.ts";
import { snapshotName, snapshotOf } from "../../guests/snapshots.ts";
import { enabledStorage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { canLinkClone, discardVolumes, linkVolume, locate, splitVolid } from "../../model/volumes.ts";
import { copyDisk, driveOn, makeBaseDisks } from "./disks.ts";
import { DRIVE_KEYS, type Drive, drivesIn, isCloudInit, isDrive, isMedium, parseDrive } from "./drives.ts";
import { card, isCard, smbios, stored } from "./keys.ts";
import { configFile, localVm, underLock, vm } from "./kind.ts";
import { assertHoldsImages, checkBridges, checkCpuModel, checkHostDevice, onVm, VM } from "./permissions.ts";

const NOT_INHERITED = /^(parent|snaptime|vmstate|running.*|unused\d+|template)$/;

const cloneParams = {
  newid: required(vmid),
  name: dnsName,
  description: text(),
  pool: poolId,
  snapname: snapshotName,
  storage: storageId,
  format: oneOf("raw qcow2 vmdk"),
  full: flag,
  target: nodeName,
  bwlimit: integer(0),
};
type Order = Values<typeof cloneParams>;

interface Plan {
  readonly settings: Settings;
  readonly disks: readonly { key: string; drive: Drive; full: boolean }[];
}

export function hasFeature(job: Job, feature: "clone" | "copy", volid: string, fromSnapshot: boolean): boolean {
  if (!splitVolid(volid)) return false;
  const { storage, format } = locate(job, volid);
  if (feature === "clone") return fromSnapshot ? /^(lvmthin|rbd|btrfs)$/.test(storage.type) : canLinkClone(job, volid);
  return !fromSnapshot || format === "qcow2" || /^(lvmthin|rbd|btrfs)$/.test(storage.type);
}

/** Returns whether every volume is on shared storage. */
function checkStorages(job: Job, settings: Settings, { storage: wanted }: Order): boolean {
  let shared = true;
  for (const [, { file, media }] of drivesIn(settings)) {
    if (file === "cdrom") job.caller.require("/", "Sys.Console");
    if (file === "none" || file === "cdrom") continue;
    const { storage } = locate(job, file);
    shared &&= storage.shared;
    if (media !== "cdrom") job.caller.require(`/storage/${wanted ?? storage.id}`, "Datastore.AllocateSpace");
  }
  if (settings.vmstatestorage) job.caller.require(`/storage/${settings.vmstatestorage}`, "Datastore.AllocateSpace");
  return shared;
}

function plan(job: Job, id: number, order: Order): Plan {
  const { cluster, node } = job;
  const { storage, target, snapname, newid } = order;
  job.caller.requirePool(order.pool);
  if (target) cluster.node(target);
  if (storage) {
    enabledStorage(cluster, storage, node.name);
    assertHoldsImages(job, storage);
    if (target && !enabledStorage(cluster, storage, target).shared)
      fail(`can't clone to non-shared storage '${storage}'`);
  }
  cluster.assertQuorum();
  const source = loadGuest(job, vm, id);
  assertUnlocked(source);
  const settings = snapname ? snapshotOf(source, snapname) : source.config.values;
  const { full = !truthy(source.config.values.template) } = order;
  for (const key of ["storage", "format"] as const)
    if (order[key] && !full) fail(`parameter '${key}' not allowed for linked clones`);
  const shared = checkStorages(job, settings, order);
  for (const [key, value] of Object.entries(settings)) checkHostDevice(job, key, value);
  checkBridges(job, settings);
  checkCpuModel(job, settings.cpu);
  if (target && !shared) fail(`can't clone VM to node '${target}' (VM uses local storage)`);
  if (findGuest(job, vm, newid)) fail(`unable to create VM ${newid}: config file already exists`);
  if (full && source.run && !snapname && settings.tpmstate0) fail("cannot clone TPM state while VM is running");
  const disks = drivesIn(settings)
    .filter(([, drive]) => !isMedium(drive))
    .map(([key, drive]) => ({ key, drive, full: full || isCloudInit(drive) || key === "tpmstate0" }));
  for (const { key, drive, full: copied } of disks) {
    if (hasFeature(job, copied ? "copy" : "clone", drive.file, snapname !== undefined)) continue;
    const what = `${snapname ? "a snapshot of " : ""}'${drive.file}' (${key})`;
    fail(`${copied ? "Full" : "Linked"} clone feature is not supported for ${what}`);
  }
  return { settings, disks };
}

/** All but the disks, with new hardware addresses and IDs. */
function inherited({ cluster }: Job, id: number, settings: Settings, { name, description }: Order): Settings {
  const values: Settings = {};
  for (const [key, value] of sortedEntries(settings)) {
    if (NOT_INHERITED.test(key) || (isDrive(key) && !isMedium(parseDrive(key, value)))) continue;
    values[key] = isCard(key) ? card.print({ ...card.parse(value), macaddr: randomMac(cluster) }) : value;
  }
  values.smbios1 = smbios.print({ ...smbios.parse(values.smbios1), uuid: randomUUID() });
  if (truthy(values.vmgenid)) values.vmgenid = randomUUID();
  values.name = name ?? `Copy-of-VM-${settings.name ?? id}`;
  if (truthy(description)) values.description = stored("description", description);
  return values;
}

async function clone(job: Job, id: number, order: Order): Promise<void> {
  const { cluster } = job;
  const { newid } = order;
  const { settings, disks } = plan(job, id, order);
  job.log(`creating a clone of VM ${id} with ID ${newid}`);
  if (cluster.guests.has(newid)) fail(`close (rename) atomic file '${configFile(job, newid)}' failed: File exists`);
  const values = inherited(job, id, settings, order);
  const copy: Guest = { kind: vm, vmid: newid, node: job.node.name, config: newConfig({ lock: "clone" }) };
  cluster.guests.set(newid, copy);
  const made: string[] = [];
  try {
    await job.sleep(0);
    for (const { key, drive, full } of disks) {
      job.log(`create ${full ? "full" : "linked"} clone of drive ${key} (${drive.file})`);
      const volume = await (full
        ? copyDisk(job, drive, { ...order, vmid: newid })
        : linkVolume(job, drive.file, newid));
      made.push(volume.volid);
      values[key] = driveOn(drive, volume);
      copy.config = newConfig({ ...values, lock: "clone" });
    }
    copy.config = newConfig(values);
    await joinPool(cluster, newid, order.pool);
  } catch (error) {
    discardVolumes(job, made);
    cluster.guests.delete(newid);
    fail(`clone failed: ${errorText(error).trimEnd()}`);
  }
  for (const hooks of cluster.hooks) hooks.guestCloned?.(job, loadGuest(job, vm, id), copy);
  copy.node = order.target ?? copy.node;
}

const mayClone = allOf(
  onVm("VM.Clone"),
  either(needs("/vms/{newid}", "VM.Allocate"), (caller, { pool }) =>
    caller.require(`/pool/${pool ?? fail("no pool")}`, "VM.Allocate"),
  ),
);

function assertConvertible(guest: Guest, disk: string | undefined): void {
  assertUnlocked(guest);
  if (Object.keys(guest.config.snapshots).length > 0) fail("unable to create template, because VM contains snapshots");
  if (truthy(guest.config.values.template) && !disk) fail("you can't convert a template to a template");
  if (guest.run) fail("you can't convert a VM to template if VM is running");
}

export const cloneRoutes: readonly Route[] = [
  post(`${VM}/clone`, { allow: mayClone, params: cloneParams }, (call, input) => {
    const { vmid: id, target } = input;
    const order = { ...input, target: target === call.node.name || target === "localhost" ? undefined : target };
    const shared = !localVm(call, id).run;
    plan(call, id, order);
    const timeout = 1000;
    return call.task("qmclone", id, (task) => {
      const underTarget = () => lockGuest(task, vm, order.newid, () => clone(task, id, order), { timeout });
      return lockGuest(task, vm, id, underTarget, { timeout, shared });
    });
  }),
  post(
    `${VM}/template`,
    { allow: onVm("VM.Allocate"), params: { disk: oneOf(DRIVE_KEYS.join(" ")) } },
    (call, { vmid: id, disk }) => {
      assertConvertible(loadGuest(call, vm, id), disk);
      return call.task("qmtemplate", id, (task) =>
        underLock(task, id, (guest) => {
          assertConvertible(guest, disk);
          guest.config.values.template = "1";
          return makeBaseDisks(task, guest.config, disk);
        }),
      );
    },
  ),
];
