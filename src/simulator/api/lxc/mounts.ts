/** A container's root file system and mount points. */
import { fail } from "../../core/errors.ts";
import type { Options } from "../../core/properties.ts";
import { formatSize, MiB, parseSize } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import type { VolumeUse } from "../../guests/guest.ts";
import { storageOf, type Volume } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { allocateVolume, discardVolumes, existingVolume, freeVolume, locate, splitVolid } from "../../model/volumes.ts";
import { isMount, isUnused, mountPoint } from "./keys.ts";

const COPY_MS = 120;

export interface Mount {
  readonly type: "volume" | "bind" | "device";
  readonly volume: string;
  readonly options: Options;
  /** Present for `<storage>:<GiB>`, which asks for a new volume. */
  readonly wanted?: { readonly storage: string; readonly size: number };
}

export function parseMount(value: string | undefined): Mount {
  const options = mountPoint.parse(value);
  const { volume = "" } = options;
  const type = volume.startsWith("/dev/") ? "device" : volume.startsWith("/") ? "bind" : "volume";
  const [, storage, gib] = /^([^:\s]+):(\d+(?:\.\d+)?)$/.exec(volume) ?? [];
  return {
    type,
    volume,
    options,
    wanted: storage ? { storage, size: Math.floor(Number(gib) * 1024) * MiB } : undefined,
  };
}

export function printMount({ options }: Mount, volume: string, size = parseSize(options.size)): string {
  return mountPoint.print({ ...options, volume, size: size === undefined ? undefined : formatSize(size) });
}

/** `rootfs` first, then the mount points by number. */
export function mountsIn(settings: Readonly<Settings>): [key: string, mount: Mount][] {
  const rank = (key: string): number => (key === "rootfs" ? -1 : Number(key.slice(2)));
  const keys = Object.keys(settings).filter(isMount);
  return keys.sort((a, b) => rank(a) - rank(b)).map((key) => [key, parseMount(settings[key])]);
}

/** The volumes that exist, unused ones included. Host paths count unless they are declared shared. */
export function volumesIn(settings: Settings): VolumeUse[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (!isMount(key) && !isUnused(key)) return [];
    const { type, volume, wanted, options } = parseMount(value);
    return wanted || (type !== "volume" && options.shared === "1") ? [] : [{ key, volid: volume }];
  });
}

export function storageIdOf({ volume }: Mount): string {
  return splitVolid(volume)?.[0] ?? fail(`unable to parse volume ID '${volume}'`);
}

/** ZFS gives containers datasets, and so does a directory asked for no size. All else is a raw image. */
export function allocateFileSystem(job: Job, vmid: number, id: string, size: number): Promise<Volume> {
  const storage = storageOf(job.cluster, id);
  if (storage.type !== "zfspool" && !storage.content.includes("rootdir")) {
    fail(`content type 'rootdir' is not available or configured on storage '${id}'`);
  }
  const format = storage.type === "zfspool" || (storage.traits.files && size === 0) ? "subvol" : "raw";
  return allocateVolume(job, { storage: id, vmid, size, format });
}

export async function copyFileSystem(job: Job, volid: string, vmid: number, storage: string): Promise<Volume> {
  const copy = await allocateFileSystem(job, vmid, storage, existingVolume(job, volid).size);
  await job.sleep(COPY_MS).catch((error) => {
    discardVolumes(job, [copy.volid]);
    throw error;
  });
  return copy;
}

/** Frees a volume, unless another guest owns it. */
export async function freeOwnVolume(job: Job, vmid: number, volid: string): Promise<void> {
  if (volid.startsWith("/")) return;
  if (locate(job, volid).owner === vmid) await freeVolume(job, volid);
  else job.log(`ignore deletion of '${volid}', CT ${vmid} isn't the owner!`);
}

/** No ID may be mapped twice, on either side. */
export function assertIdMapValid({ options: { idmap = "passthrough" } }: Mount): void {
  const entries = idmap === "passthrough" ? [] : idmap.split(";").map((entry) => entry.split(":"));
  for (const kind of ["u", "g"]) {
    for (const [side, column] of [
      ["container", 1],
      ["host", 2],
    ] as const) {
      const ranges = entries
        .filter(([type]) => type === kind)
        .map((entry) => ({ start: Number(entry[column]), count: Number(entry[3]), text: entry.join(" ") }))
        .sort((a, b) => a.start - b.start);
      for (const [index, { start, text }] of ranges.entries()) {
        const before = ranges[index - 1];
        if (before && before.start + before.count > start)
          fail(`invalid map entry '${text}': ${side} ${kind}id ${start} is also mapped by entry '${before.text}'`);
      }
    }
  }
}
