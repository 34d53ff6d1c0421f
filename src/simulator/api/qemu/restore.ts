/** Making a VM from a backup, or putting one in an existing VM's place. */
import { randomUUID } from "node:crypto";
import { badParams, errorText, fail, withPrefix } from "../../core/errors.ts";
import type { Call } from "../../core/route.ts";
import { sortedEntries, truthy } from "../../core/text.ts";
import { addUnused, assertUnprotected, newConfig, type Settings } from "../../guests/config.ts";
import { claimForRestore, claimVmid, type Guest, joinPool, lockGuest, randomMac } from "../../guests/guest.ts";
import { configureHa } from "../../guests/ha-requests.ts";
import { spawnStart } from "../../guests/power.ts";
import { isActive } from "../../model/activation.ts";
import type { Archive, ArchivedDisk } from "../../model/archive.ts";
import { storageOf } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import {
  allocateVolume,
  checkVolumeAccess,
  defaultFormat,
  discardVolumes,
  existingVolume,
  freeVolume,
  locate,
  ownerOf,
  splitVolid,
} from "../../model/volumes.ts";
import { allocateCloudInit, makeBaseDisks } from "./disks.ts";
import { drivesIn, isCloudInit, isDrive, isMedium, parseDrive, printDrive } from "./drives.ts";
import { card, isCard, smbios, stored } from "./keys.ts";
import { vm } from "./kind.ts";
import { checkBridges, checkHostDevice } from "./permissions.ts";

const RESTORE_MS = 300;

export interface Restore {
  readonly vmid: number;
  readonly archive: string;
  /** They replace the backup's. */
  readonly settings: Settings;
  readonly storage?: string;
  readonly pool?: string;
  readonly force?: boolean;
  readonly unique?: boolean;
  readonly start?: boolean;
  readonly "live-restore"?: boolean;
  readonly "ha-managed"?: boolean;
}

/** A volume to make. Without `disk` it is the cloud-init drive. */
interface Slot {
  readonly key: string;
  readonly storage: string;
  readonly format: string;
  readonly disk?: ArchivedDisk;
}

/** Whether a backup server has the archive shows only in the task. */
export function checkArchive(job: Job, vmid: number, volid: string, settings: Settings): void {
  const drive = Object.keys(settings).sort().find(isDrive);
  if (drive) badParams({ [drive]: "option conflicts with option 'archive'" });
  checkVolumeAccess(job, vmid, volid, "backup");
  if (locate(job, volid).storage.type !== "pbs") existingVolume(job, volid);
}

function slotsOf(job: Job, { values, disks }: Archive, wanted: string | undefined): Slot[] {
  const seeds = drivesIn(values)
    .filter(([, drive]) => isCloudInit(drive))
    .map(([key, { file }]) => ({ key, storage: splitVolid(file)?.[0], format: /\.(\w+)$/.exec(file)?.[1] ?? "raw" }));
  const slots = [...seeds, ...disks.map((disk) => ({ ...disk, disk }))].map((slot) => {
    const storage = storageOf(job.cluster, wanted ?? slot.storage ?? "local");
    if (!storage.content.includes("images")) fail(`Content type 'images' is not available on storage '${storage.id}'`);
    job.caller.require(`/storage/${storage.id}`, "Datastore.AllocateSpace");
    const format = storage.traits.formats.includes(slot.format) ? slot.format : defaultFormat(storage);
    return { ...slot, storage: storage.id, format };
  });
  return slots.sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** It comes before any data is read, so a failure after it has cost the old disks. */
async function freeReplaced(job: Job, { vmid, config }: Guest, slots: readonly Slot[]): Promise<void> {
  const replaced = drivesIn(config.values)
    .filter(([key, drive]) => slots.some((slot) => slot.key === key) && !isMedium(drive))
    .map(([, { file }]) => file);
  const states = Object.values(config.snapshots).flatMap(({ vmstate }) => vmstate ?? []);
  for (const volid of [...replaced, ...states].filter((each) => ownerOf(job, each) === vmid))
    await freeVolume(job, volid).catch((error) => job.log(errorText(error)));
}

/** Returns the new volume of each key. */
async function restoreDisks(job: Job, guest: Guest, archive: Archive, wanted?: string): Promise<Map<string, string>> {
  const { vmid } = guest;
  for (const hooks of job.cluster.hooks) hooks.guestRestored?.(job, guest, archive);
  const slots = slotsOf(job, archive, wanted);
  await freeReplaced(job, guest, slots);
  const made = new Map<string, string>();
  try {
    for (const { key, storage, format, disk } of slots) {
      const volume = await (disk
        ? allocateVolume(job, { storage, vmid, format, size: disk.size })
        : allocateCloudInit(job, vmid, storage, format));
      volume.contents = disk?.contents;
      made.set(key, volume.volid);
      job.log(`new volume ID is '${volume.volid}'`);
    }
    await job.sleep(RESTORE_MS);
  } catch (error) {
    discardVolumes(job, [...made.values()]);
    throw error;
  }
  return made;
}

/** A drive that was left out of the backup becomes a comment, and so a line of the description. */
function restoredValues({ cluster }: Job, archive: Archive, volumes: Map<string, string>, order: Restore): Settings {
  const { description, ...values }: Settings = archive.values;
  const comments = description ? [description] : [];
  for (const [key, value] of sortedEntries(values)) {
    const drive = isDrive(key) ? parseDrive(key, value) : undefined;
    if (drive?.backup === "0") {
      comments.push(`${key}: ${value}`);
      delete values[key];
    } else if (volumes.has(key)) values[key] = printDrive({ ...drive, file: volumes.get(key), format: undefined });
    else if (order.unique && isCard(key))
      values[key] = card.print({ ...card.parse(value), macaddr: randomMac(cluster) });
  }
  if (order.unique && values.smbios1)
    values.smbios1 = smbios.print({ ...smbios.parse(values.smbios1), uuid: randomUUID() });
  if (truthy(values.vmgenid)) values.vmgenid = randomUUID();
  if (comments.length > 0) values.description = comments.join("\n");
  for (const [key, value] of Object.entries(order.settings)) values[key] = stored(key, value);
  return values;
}

/** Lists as unused every volume of the VMID that the configuration lacks. */
function rescan({ cluster, node }: Job, { vmid, config }: Guest): void {
  const attached = vm.volumes(config.values).map(({ volid }) => volid);
  for (const storage of cluster.storages.values()) {
    if (!storage.content.includes("images") || !isActive(storage, node.name)) continue;
    const disks = storage
      .ownedBy(node.name, vmid)
      .filter(({ content, file }) => content === "images" && !file.includes("-state-"));
    for (const volid of disks.map((disk) => disk.volid).sort()) if (!attached.includes(volid)) addUnused(config, volid);
  }
}

/** The command whose failure hides every other while an archive is read from a directory. */
function extraction({ cluster }: Job, path: string): string {
  const folder = `/var/tmp/vzdumptmp${cluster.nextPid()}`;
  const unpack = { zst: "zstd -q -d -c", gz: "zcat", lzo: "lzop -d -c" }[path.split(".").at(-1) ?? ""];
  const extract = `vma extract -v -r ${folder}.fifo ${unpack ? "-" : path} ${folder}`;
  return `set -o pipefail && ${unpack ? `${unpack} ${path} | ` : ""}${extract}`;
}

async function restore(job: Job, guest: Guest, order: Restore): Promise<void> {
  const failure = `unable to restore VM ${guest.vmid} -`;
  assertUnprotected(guest.config, failure);
  if (guest.run) fail(`${failure} vm is running`);
  const { storage, name } = locate(job, order.archive);
  const { archive } = existingVolume(job, order.archive);
  const isServer = storage.type === "pbs";
  if (archive?.type !== "qemu") {
    if (isServer) fail(`got unexpected backup format '${locate(job, order.archive).format}'`);
    fail(`ERROR: file '${storage.path(name)}' does not look like a QemuServer vzdump backup`);
  }
  const merged = { ...archive.values, ...order.settings };
  checkBridges(job, merged);
  for (const [key, value] of Object.entries(merged)) checkHostDevice(job, key, value);
  if (order["live-restore"] && !isServer)
    fail("live-restore is only compatible with backup images from a Proxmox Backup Server");
  const prefix = isServer ? "" : `command '${extraction(job, storage.path(name))}' failed: `;
  const volumes = await withPrefix(prefix, () => restoreDisks(job, guest, archive, order.storage));
  guest.config = newConfig(restoredValues(job, archive, volumes, order));
  job.log("rescan volumes...");
  rescan(job, guest);
  await joinPool(job.cluster, guest.vmid, order.pool);
  if (truthy(guest.config.values.template)) await makeBaseDisks(job, guest.config);
}

export async function startRestore(call: Call, order: Restore): Promise<string> {
  const { vmid } = order;
  const claim = order.force ? claimForRestore : claimVmid;
  const guest = await withPrefix(`unable to restore VM ${vmid} - `, () => claim(call, vm, vmid));
  return call.task("qmrestore", vmid, async (task) => {
    try {
      await lockGuest(task, vm, vmid, () => restore(task, guest, order));
    } catch (error) {
      delete guest.config.values.lock;
      task.log(
        `error before or during data restore, some or all disks were not completely restored. VM ${vmid} state is NOT cleaned up.`,
      );
      throw error;
    }
    const starts = order.start || order["live-restore"];
    if (starts) spawnStart(task, guest);
    if (order["ha-managed"]) configureHa(task.cluster, guest, { state: starts ? "started" : "stopped" });
  });
}
