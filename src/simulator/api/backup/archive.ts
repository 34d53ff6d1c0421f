/** What of a guest goes into a backup, and how its configuration reads there. */
import { fail } from "../../core/errors.ts";
import { parseSize, sortedEntries } from "../../core/text.ts";
import type { Guest } from "../../guests/guest.ts";
import type { Archive, ArchivedDisk } from "../../model/archive.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume, locate, splitVolid } from "../../model/volumes.ts";
import { mountsIn } from "../lxc/mounts.ts";
import { drivesIn } from "../qemu/drives.ts";

function copyOf(job: Job, key: string, volid: string): ArchivedDisk {
  const { format, size, contents } = existingVolume(job, volid);
  return { key, storage: locate(job, volid).storage.id, format, size, contents };
}

function vmDisks(job: Job, { config }: Guest): ArchivedDisk[] {
  return drivesIn(config.values).flatMap(([key, { file, media, backup, size = "" }]) => {
    if (media === "cdrom") return [];
    if (backup === "0") {
      job.log(`INFO: exclude disk '${key}' '${file}' (backup=no)`);
      return [];
    }
    job.log(`INFO: include disk '${key}' '${file}' ${size}`);
    if (splitVolid(file)) return copyOf(job, key, file);
    return { key, storage: undefined, format: "raw", size: parseSize(size) ?? 0, contents: undefined };
  });
}

function containerDisks(job: Job, { config }: Guest): ArchivedDisk[] {
  return mountsIn(config.values).flatMap(([key, { type, volume, options }]) => {
    const name = `mount point ${key} ('${options.mp ?? "/"}')`;
    if (type === "volume" && (key === "rootfs" || options.backup === "1")) {
      job.log(`INFO: including ${name} in backup`);
      return copyOf(job, key, volume);
    }
    job.log(`INFO: excluding ${type} ${name} from backup (${type === "volume" ? "disabled" : "not a volume"})`);
    return [];
  });
}

export function archiveOf(job: Job, guest: Guest): Archive {
  const { type } = guest.kind;
  const leftOut = type === "qemu" ? /^(lock|parent|unused\d+)$/ : /^(lock|parent)$/;
  const values = Object.fromEntries(Object.entries(guest.config.values).filter(([key]) => !leftOut.test(key)));
  const archive = { type, values, disks: (type === "qemu" ? vmDisks : containerDisks)(job, guest) };
  for (const hooks of job.cluster.hooks) hooks.guestBackedUp?.(job, guest, archive);
  return archive;
}

/** The text of the configuration file in a backup. */
export function configText(job: Job, volid: string): string {
  const { archive } = existingVolume(job, volid);
  if (!archive) fail("ERROR: archive contains no configuration file");
  const { description, lxc = "[]", ...values } = archive.values;
  const comments = (description?.replace(/\n+$/, "").split("\n") ?? []).map(
    (line) => `#${line.replace(/[^ -$&-9;-~]+/g, encodeURIComponent)}`,
  );
  const rawLines: [string, string][] = JSON.parse(lxc);
  const hints = (archive.type === "qemu" ? archive.disks : []).map(
    ({ key, storage = "", format }) =>
      `#qmdump#map:${key}:drive-${key}${key === "tpmstate0" ? "-backup" : ""}:${storage}:${format}:`,
  );
  const settings = [...sortedEntries(values), ...rawLines].map(([key, value]) => `${key}: ${value}`);
  return [...comments, ...settings, ...hints].map((line) => `${line}\n`).join("");
}
