/** Growing and moving a container's volumes. */
import { assertUnmodified, badParams, fail, failAt, withPrefix } from "../../core/errors.ts";
import { storageId, vmid } from "../../core/formats.ts";
import { decimal, flag, oneOf, required, text, type Values } from "../../core/params.ts";
import { type Call, needs, post, put, type Route } from "../../core/route.ts";
import { parseSize, truthy } from "../../core/text.ts";
import { addUnused, digestOf } from "../../guests/config.ts";
import { assertUnlocked, type Guest, loadGuest, lockGuest } from "../../guests/guest.ts";
import type { Volume } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import {
  existingVolume,
  freeVolume,
  locate,
  makeBaseVolume,
  reassignVolume,
  roundedSize,
} from "../../model/volumes.ts";
import { changeConfig, isMountedIn } from "./changes.ts";
import { CT, guestDigest } from "./config.ts";
import { isUnused, MOUNT_KEYS, mountPoint, UNUSED_KEYS } from "./keys.ts";
import { container } from "./kind.ts";
import { copyFileSystem, type Mount, parseMount, printMount, storageIdOf } from "./mounts.ts";
import { checkChange } from "./permissions.ts";
import { underLock } from "./status.ts";

const RESIZE_MS = 60;
const allow = needs("/vms/{vmid}", "VM.Config.Disk");

/** Proxmox parses a key that is not set as an empty mount point, and reports what that lacks. */
function mountAt({ cluster }: Job, { config }: Guest, key: string): Mount {
  if (config.values[key] === undefined) mountPoint.format?.("", "", cluster.pve);
  return parseMount(config.values[key]);
}

const resizeParams = {
  disk: required(oneOf(MOUNT_KEYS.join(" "))),
  size: required(text({ pattern: /\+?\d+(\.\d+)?[KMGT]?/ })),
  digest: guestDigest,
};

function planResize(
  job: Job,
  guest: Guest,
  input: Values<typeof resizeParams>,
): { mount: Mount; volume: Volume; size: number } {
  assertUnlocked(guest);
  checkChange(job, { vmid: guest.vmid, values: guest.config.values }, "disk", input.disk);
  assertUnmodified(digestOf(guest.config), input.digest);
  const mount = mountAt(job, guest, input.disk);
  const { owner, storage } = locate(job, mount.volume);
  if (owner !== guest.vmid) failAt(`can't resize mount point owned by another container (${owner})`, "API2/LXC", 2386);
  job.caller.require(`/storage/${storage.id}`, "Datastore.AllocateSpace");
  const volume = existingVolume(job, mount.volume);
  const size = (input.size.startsWith("+") ? volume.size : 0) + (parseSize(input.size.replace("+", "")) ?? 0);
  if (size < volume.size) fail("unable to shrink disk size");
  if (size === volume.size) fail("disk is already at specified size");
  return { mount, volume, size };
}

const resize = put(`${CT}/resize`, { allow, params: resizeParams }, (call, input) => {
  planResize(call, loadGuest(call, container, input.vmid), input);
  return call.task("resize", input.vmid, (task) =>
    underLock(task, input.vmid, async (guest) => {
      const { mount, volume, size } = planResize(task, guest, input);
      await task.sleep(RESIZE_MS);
      volume.size = roundedSize(locate(task, volume.volid).storage, size);
      guest.config.values[input.disk] = printMount(mount, mount.volume, size);
    }),
  );
});

const volumeKey = oneOf([...MOUNT_KEYS, ...UNUSED_KEYS].join(" "));
const moveParams = {
  volume: required(volumeKey),
  storage: storageId,
  delete: flag,
  digest: guestDigest,
  bwlimit: decimal(0),
  "target-vmid": vmid,
  "target-volume": volumeKey,
  "target-digest": guestDigest,
};
type Move = Values<typeof moveParams> & { readonly vmid: number };

const inSnapshot = ({ config }: Guest, volid: string): boolean => isMountedIn(Object.values(config.snapshots), volid);

async function moveToStorage(call: Call, move: Move, storage: string): Promise<string> {
  const { vmid: id, volume: key } = move;
  call.caller.require(`/storage/${storage}`, "Datastore.AllocateSpace");
  const [{ config }, mount] = await lockGuest(call, container, id, () => {
    const guest = loadGuest(call, container, id);
    assertUnlocked(guest);
    if (guest.run) fail("cannot move volumes of a running container");
    if (isUnused(key)) fail(`cannot move volume '${key}', only configured volumes can be moved to another storage`);
    const found = mountAt(call, guest, key);
    if (move.delete && inSnapshot(guest, found.volume))
      fail("you can't move a volume with snapshots and delete the source");
    assertUnmodified(digestOf(guest.config), move.digest);
    guest.config.values.lock = "disk";
    return [guest, found] as const;
  });
  return call.task("move_volume", id, async (task) => {
    try {
      if (mount.type !== "volume") fail(`cannot copy volumes of type ${mount.type}`);
      const copy = await copyFileSystem(task, mount.volume, id, storage);
      const volid = truthy(config.values.template) ? await makeBaseVolume(task, copy.volid) : copy.volid;
      config.values[key] = printMount(mount, volid, existingVolume(task, mount.volume).size);
      const keep = (): void => addUnused(config, mount.volume);
      if (move.delete) await freeVolume(task, mount.volume).catch(keep);
      else keep();
    } finally {
      delete config.values.lock;
    }
  });
}

async function planHandover(
  job: Job,
  move: Move,
  targetId: number,
): Promise<{ source: Guest; target: Guest; mount: Mount }> {
  const { vmid: id, volume: key, "target-volume": targetKey = key } = move;
  if (key === "rootfs" || targetKey === "rootfs") fail("Cannot move to/from 'rootfs'");
  if (isUnused(key) && !isUnused(targetKey)) fail("Moving an unused volume to a used one is not possible");
  const [from, to] = [id, targetId].map(
    (each) => job.cluster.guests.get(each)?.node ?? fail(`could not find CT ${each}`),
  );
  if (from !== to) fail(`Both containers need to be on the same node (${from} != ${to})`);
  const [source, target] = [loadGuest(job, container, id), loadGuest(job, container, targetId)];
  for (const [guest, sent] of [
    [source, move.digest],
    [target, move["target-digest"]],
  ] as const) {
    assertUnlocked(guest);
    if (truthy(guest.config.values.template)) fail("Can't move volumes from or to template CT");
    await withPrefix(`Container ${guest.vmid}: `, () => assertUnmodified(digestOf(guest.config), sent));
  }
  const mount = parseMount(source.config.values[key] ?? fail(`volume '${key}' for container '${id}' does not exist`));
  if (targetKey in target.config.values)
    fail(`Target volume key '${targetKey}' is already in use for container '${targetId}'`);
  if (inSnapshot(source, mount.volume)) fail("Cannot move volume used by a snapshot to another container");
  if (mount.type !== "volume") fail("Storage does not support moving of this disk to another container");
  if (source.run && !isUnused(key))
    fail("Cannot move in-use volume while the source CT is running - detach or shutdown first");
  return { source, target, mount };
}

async function moveToContainer(call: Call, move: Move, targetId: number): Promise<string> {
  const { vmid: id, volume: key, "target-volume": targetKey = key } = move;
  call.caller.require(`/vms/${targetId}`, "VM.Config.Disk");
  call.caller.require(
    `/storage/${storageIdOf((await planHandover(call, move, targetId)).mount)}`,
    "Datastore.AllocateSpace",
  );
  return call.task("move_volume", `${id}-${key}>${targetId}-${targetKey}`, (task) => {
    const handOver = async (): Promise<void> => {
      const { source, target, mount } = await planHandover(task, move, targetId);
      task.log(`moving volume '${key}' from container '${id}' to '${targetId}'`);
      const { volid } = await reassignVolume(task, mount.volume, targetId);
      delete source.config.values[key];
      if (isUnused(targetKey)) target.config.values[targetKey] = volid;
      else
        for (const error of Object.values(await changeConfig(task, target, { [targetKey]: printMount(mount, volid) })))
          task.warn(error);
    };
    return underLock(task, id, () => (targetId === id ? handOver() : underLock(task, targetId, handOver)));
  });
}

const moveVolume = post(`${CT}/move_volume`, { allow, params: moveParams }, (call, move) => {
  const { storage, "target-vmid": targetId } = move;
  if (storage && targetId) fail("either set storage or target-vmid, but not both");
  if (storage) return moveToStorage(call, move, storage);
  if (targetId) return moveToContainer(call, move, targetId);
  const problem = "both 'storage' and 'target-vmid' missing, either needs to be set";
  return badParams({ "target-vmid": problem, storage: problem });
});

export const volumeRoutes: readonly Route[] = [resize, moveVolume];
