/** The mounts of a container that is being created or restored. */
import { badParams, fail } from "../../core/errors.ts";
import type { Call } from "../../core/route.ts";
import type { Settings } from "../../guests/config.ts";
import { activate } from "../../model/activation.ts";
import { enabledStorage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume } from "../../model/volumes.ts";
import { isMount } from "./keys.ts";
import { allocateFileSystem, mountsIn, printMount, storageIdOf } from "./mounts.ts";

/** The mounts to make, where a bare number is that many GiB on the default storage. */
export function plannedMounts(call: Call, settings: Settings, storage = "local"): Settings {
  const given = Object.entries(settings).filter(([key]) => isMount(key));
  if (given.length > 0 && !settings.rootfs) fail("mount points configured, but 'rootfs' not set - aborting");
  const sized = given.map(([key, value]) => [key, /^\d+(\.\d+)?$/.test(value) ? `${storage}:${value}` : value]);
  const mounts = { rootfs: `${storage}:4`, ...Object.fromEntries(sized) };
  for (const [, mount] of mountsIn(mounts)) {
    if (mount.type !== "volume") continue;
    const target = enabledStorage(call.cluster, storageIdOf(mount), call.node.name);
    const { id, content } = target;
    if (!content.includes("rootdir")) badParams({ storage: `storage '${id}' does not support container directories` });
    call.caller.require(`/storage/${id}`, "Datastore.AllocateSpace");
    activate(call.cluster, target, call.node.name);
  }
  return mounts;
}

/** Returns the mounts' values. Each new volume is added to `made`, for the caller to free after a failure. */
export async function createMounts(job: Job, vmid: number, mounts: Settings, made: string[]): Promise<Settings> {
  const values: Settings = {};
  for (const [key, mount] of mountsIn(mounts)) {
    const { wanted } = mount;
    const volume = wanted && (await allocateFileSystem(job, vmid, wanted.storage, wanted.size));
    if (volume) made.push(volume.volid);
    else if (mount.type === "volume") existingVolume(job, mount.volume);
    values[key] = printMount(mount, volume?.volid ?? mount.volume, wanted?.size);
  }
  return values;
}
