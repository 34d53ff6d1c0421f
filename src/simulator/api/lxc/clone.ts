/** Templates and clones. */
import { errorText, fail } from "../../core/errors.ts";
import { dnsName, nodeName, poolId, storageId, vmid } from "../../core/formats.ts";
import { decimal, flag, required, text, type Values } from "../../core/params.ts";
import { allOf, type Call, either, needs, post, type Route } from "../../core/route.ts";
import { truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import {
  assertUnlocked,
  claimVmid,
  type Guest,
  joinPool,
  loadGuest,
  lockGuest,
  randomMac,
} from "../../guests/guest.ts";
import { checkBridgeAccess } from "../../guests/rules.ts";
import { snapshotName, snapshotOf } from "../../guests/snapshots.ts";
import { enabledStorage, storageOf } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { canLinkClone, discardVolumes, linkVolume, locate, makeBaseVolume } from "../../model/volumes.ts";
import { storedDescription } from "./changes.ts";
import { CT } from "./config.ts";
import { card, isCard, isMount } from "./keys.ts";
import { container } from "./kind.ts";
import { copyFileSystem, mountsIn, printMount, storageIdOf } from "./mounts.ts";
import { underLock } from "./status.ts";

const cloneParams = {
  newid: required(vmid),
  hostname: dnsName,
  description: text(),
  pool: poolId,
  snapname: snapshotName,
  storage: storageId,
  full: flag,
  target: nodeName,
  bwlimit: decimal(0),
};
type Order = Values<typeof cloneParams>;

/** A linked clone of a file is a qcow2 image, which a container cannot use. */
export function canLink(job: Job, volid: string, fromSnapshot: boolean): boolean {
  const { storage } = locate(job, volid);
  return fromSnapshot ? ["lvmthin", "rbd"].includes(storage.type) : canLinkClone(job, volid) && !storage.traits.files;
}

function checkMounts(call: Call, source: Guest, settings: Settings, { full, storage, snapname, target }: Order): void {
  for (const [key, mount] of mountsIn(settings)) {
    if (mount.type !== "volume") fail(`unable to clone mountpoint '${key}' (type ${mount.type})`);
    const { id, shared } = storageOf(call.cluster, storage ?? storageIdOf(mount));
    call.caller.require(`/storage/${id}`, "Datastore.AllocateSpace");
    if (full && source.run && !snapname) fail("Full clone of a running container is only possible from a snapshot");
    if (!full && !canLink(call, mount.volume, snapname !== undefined))
      fail(`Linked clone feature for '${mount.volume}' is not available`);
    if (target && !shared) fail(`can't clone CT to node '${target}' (CT uses local storage)`);
  }
}

/** All but the volumes, with new hardware addresses. */
function inherited(call: Call, settings: Settings, { hostname, description }: Order): Settings {
  const values: Settings = {};
  for (const [key, value] of Object.entries(settings)) {
    if (isMount(key) || /^(unused\d+|parent|snaptime|template)$/.test(key)) continue;
    if (isCard(key)) checkBridgeAccess(call, card.parse(value));
    values[key] = isCard(key) ? card.print({ ...card.parse(value), hwaddr: randomMac(call.cluster) }) : value;
  }
  if (hostname) values.hostname = hostname;
  if (truthy(description)) values.description = storedDescription(description);
  return { ...values, lock: "create" };
}

async function copyMounts(job: Job, settings: Settings, copy: Guest, { full, storage }: Order): Promise<void> {
  for (const [key, mount] of mountsIn(settings)) {
    job.log(`create ${full ? "full clone of mountpoint" : "linked clone of mount point"} ${key} (${mount.volume})`);
    const { volid, size } = full
      ? await copyFileSystem(job, mount.volume, copy.vmid, storage ?? storageIdOf(mount))
      : await linkVolume(job, mount.volume, copy.vmid);
    copy.config.values[key] = printMount(mount, volid, size);
  }
}

async function fill(job: Job, source: Guest, settings: Settings, copy: Guest, order: Order): Promise<void> {
  const { cluster } = job;
  job.log(`creating a clone of container ${source.vmid} with ID ${copy.vmid}`);
  try {
    await copyMounts(job, settings, copy, order);
    await joinPool(cluster, copy.vmid, order.pool);
  } catch (error) {
    discardVolumes(
      job,
      container.volumes(copy.config.values).map(({ volid }) => volid),
    );
    cluster.guests.delete(copy.vmid);
    fail(`clone failed: ${errorText(error).trimEnd()}`);
  } finally {
    delete source.config.values.lock;
  }
  for (const hooks of cluster.hooks) hooks.guestCloned?.(job, source, copy);
  delete copy.config.values.lock;
  copy.node = order.target ?? copy.node;
  cluster.statistics.touch(copy.vmid);
}

/** The source has `lock: disk` throughout, so a second clone of it fails at once. */
async function clone(call: Call, id: number, wanted: Order): Promise<string> {
  const source = await lockGuest(call, container, id, () => {
    const guest = loadGuest(call, container, id);
    assertUnlocked(guest);
    guest.config.values.lock = "disk";
    return guest;
  });
  const order = { ...wanted, full: wanted.full ?? !truthy(source.config.values.template) };
  const copy = await claimVmid(call, container, order.newid).catch((error) => {
    delete source.config.values.lock;
    throw error;
  });
  let settings: Settings;
  try {
    if (order.storage && !order.full) fail("parameter 'storage' not allowed for linked clones");
    settings = order.snapname ? snapshotOf(source, order.snapname) : source.config.values;
    checkMounts(call, source, settings, order);
    copy.config.values = inherited(call, settings, order);
  } catch (error) {
    delete source.config.values.lock;
    call.cluster.guests.delete(copy.vmid);
    throw error;
  }
  return call.task("vzclone", id, (task) => fill(task, source, settings, copy, order));
}

const mayClone = allOf(
  needs("/vms/{vmid}", "VM.Clone"),
  either(needs("/vms/{newid}", "VM.Allocate"), (caller, { pool }) =>
    caller.require(`/pool/${pool ?? fail("no pool")}`, "VM.Allocate"),
  ),
);

async function convert(job: Job, { config: { values } }: Guest): Promise<void> {
  const mounts = mountsIn(values);
  for (const [, { type, volume }] of mounts) {
    if (type !== "volume" || !locate(job, volume).storage.traits.linkedClones)
      fail(`Template feature is not available for '${volume}'`);
  }
  for (const [key, mount] of mounts) values[key] = printMount(mount, await makeBaseVolume(job, mount.volume));
  values.template = "1";
}

export const cloneRoutes: readonly Route[] = [
  post(`${CT}/clone`, { allow: mayClone, params: cloneParams }, (call, input) => {
    const { cluster, node } = call;
    const { storage } = input;
    const target = input.target === node.name || input.target === "localhost" ? undefined : input.target;
    call.caller.requirePool(input.pool);
    if (target) cluster.node(target);
    if (storage) enabledStorage(cluster, storage, node.name);
    if (storage && target && !enabledStorage(cluster, storage, target).shared)
      fail(`can't clone to non-shared storage '${storage}'`);
    cluster.assertQuorum();
    return clone(call, input.vmid, { ...input, target });
  }),
  // The conversion is a task, but the reply does not name it.
  post(`${CT}/template`, { allow: needs("/vms/{vmid}", "VM.Allocate") }, (call, { vmid: id }) =>
    underLock(call, id, (guest) => {
      assertUnlocked(guest);
      if (Object.keys(guest.config.snapshots).length > 0)
        fail("unable to create template, because CT contains snapshots");
      if (truthy(guest.config.values.template)) fail("you can't convert a template to a template");
      if (guest.run) fail("you can't convert a CT to template if the CT is running");
      call.task("vztemplate", id, (task) => underLock(task, id, (current) => convert(task, current)));
    }),
  ),
];
