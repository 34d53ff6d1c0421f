/** The volumes of a storage, as one node sees them. */

import { badParams, blameParam, fail } from "../../core/errors.ts";
import { vmid } from "../../core/formats.ts";
import { flag, integer, oneOf, required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, needs, post, put, type Route } from "../../core/route.ts";
import { bit, GiB, KiB, MiB } from "../../core/text.ts";
import { activeStorage, isAway } from "../../model/activation.ts";
import { type Storage, storageOf, type Volume } from "../../model/storage.ts";
import { backupSubtype } from "../../model/storage-types.ts";
import { type Job, succeeded } from "../../model/tasks.ts";
import {
  allocateVolume,
  checkVolumeAccess,
  defaultFormat,
  freeVolume,
  locate,
  reachableVolume,
  roundedSize,
  splitVolid,
} from "../../model/volumes.ts";
import { assertMayProtect, backupGroup } from "../backup/retention.ts";
import { contentType, maySee } from "./options.ts";
import { rawSize } from "./payload.ts";

const CONTENT = "/nodes/{node}/storage/{storage}/content";
const VOLUME = `${CONTENT}/{volume*}` as const;
const BLOCK = 4 * KiB;

function contentOf({ cluster }: Job, { content, owner = 0 }: Volume): string {
  return content === "images" && cluster.guests.get(owner)?.kind.type === "lxc" ? "rootdir" : content;
}

function listedFormat({ content, file, format }: Volume): string {
  if (content === "iso") return "iso";
  if (content === "snippets") return "snippet";
  if (content === "vztmpl") return file.endsWith(".tar") ? "tar" : `t${file.split(".").at(-1)}`;
  return content === "backup" ? (/\.((?:tar|vma)(?:\.\w+)?|tgz)$/.exec(file)?.[1] ?? format) : format;
}

/** Each plugin lists a disk with keys of its own. */
function diskKeys({ traits }: Storage, { ctime, base, file, name }: Volume): Record<string, unknown> {
  const [channel, id, lun] = name.split(".").map(Number);
  if (traits.noun === "iscsi") return { vmid: 0, channel, id, lun };
  if (traits.files) return { ctime, used: BLOCK, parent: base ? `../${base}` : null };
  return traits.noun === "lvm" ? { ctime: String(ctime) } : { name: file, parent: base ? `${base}@__base__` : null };
}

/** LVM cannot look into a qcow2 volume that is not active, and gives the size of the logical volume instead. */
function sizeKeys({ cluster }: Job, storage: Storage, { size, format, owner = 0 }: Volume): Record<string, number> {
  if (storage.type !== "lvm" || format !== "qcow2" || cluster.guests.get(owner)?.run) return { size };
  const metadata = size / 6553 + 320 * KiB;
  return { "approximate-size": roundedSize(storage, size + metadata) };
}

function contentRow(job: Job, storage: Storage, volume: Volume): Record<string, unknown> {
  const { volid, owner, ctime, notes } = volume;
  const row = {
    volid,
    ...sizeKeys(job, storage, volume),
    content: contentOf(job, volume),
    format: listedFormat(volume),
    vmid: owner,
  };
  if (volume.content === "images") return { ...row, ...diskKeys(storage, volume) };
  if (volume.content !== "backup") return { ...row, ctime };

  return {
    ...row,
    ctime,
    subtype: backupSubtype(volume),
    encrypted: storage.options["encryption-key"],
    notes: notes?.split("\n")[0] || undefined,
    protected: volume.protected ? 1 : undefined,
  };
}

function mayAccess(job: Job, volid: string): boolean {
  try {
    checkVolumeAccess(job, undefined, volid);
    return true;
  } catch {
    return false;
  }
}

/** The daemon runs `qemu-img` on each disk image of a directory: 3.4 s for 32 of them. */
function listingCost({ cluster, node, raw }: Call): number {
  const storage = cluster.storages.get(raw.storage ?? "");
  const inspected = storage?.traits.files && (raw.content ?? "images") === "images" ? storage.volumes(node.name) : [];
  const images = inspected.filter(({ owner, content }) => content === "images" && Number(raw.vmid ?? owner) === owner);
  return 30 + 105 * images.length;
}

const list = get(
  CONTENT,
  { allow: maySee, privileged: true, cost: listingCost, params: { content: contentType, vmid } },
  (call, input) => {
    const storage = activeStorage(call.cluster, input.storage, call.node.name);
    if (isAway(storage, call.node.name)) return [];
    const wanted = storage.content.filter((content) => (input.content ?? content) === content);
    const ofGuest = ({ owner, content }: Volume): boolean =>
      input.vmid === undefined || owner === input.vmid || content === "snippets" || content === "import";
    return storage
      .volumes(call.node.name)
      .filter((volume) => wanted.includes(contentOf(call, volume)) && ofGuest(volume) && mayAccess(call, volume.volid))
      .sort((a, b) => (a.volid.toLowerCase() < b.volid.toLowerCase() ? -1 : 1))
      .map((volume) => contentRow(call, storage, volume));
  },
);

function checkDiskName(storage: Storage, owner: number, file: string, format: string): void {
  if (storage.traits.files) {
    const found = storage.parse(`${owner}/${file}`).format;
    if (found !== format) fail(`illegal name '${file}' - wrong extension for format ('${found} != '${format}')`);
  } else if (storage.traits.formats.includes(format)) {
    const prefix = `${format === "subvol" ? "subvol" : "vm"}-${owner}-`;
    if (!file.startsWith(prefix)) fail(`illegal name '${file}' - should be '${prefix}*'`);
  }
}

const allocate = post(
  CONTENT,
  {
    allow: needs("/storage/{storage}", "Datastore.AllocateSpace"),
    params: {
      vmid: required(vmid),
      filename: required(text()),
      size: required(text({ pattern: /\d+[MG]?/ })),
      format: { ...oneOf("raw qcow2 subvol vmdk"), requires: "size" },
    },
  },
  async (call, input) => {
    const named = /\.(raw|qcow2|vmdk)$/.exec(input.filename)?.[1];
    if (named && (input.format ?? named) !== named) {
      badParams({ format: `different storage formats (${input.format} != ${named})` });
    }
    const storage = storageOf(call.cluster, input.storage);
    const format = named ?? input.format ?? defaultFormat(storage);
    const file = input.filename || undefined;
    if (file && storage.traits.noun !== "iscsi") checkDiskName(storage, input.vmid, file, format);
    const size =
      Number.parseInt(input.size, 10) * (input.size.includes("G") ? GiB : input.size.includes("M") ? MiB : KiB);
    return (await allocateVolume(call, { storage: storage.id, vmid: input.vmid, size, format, file })).volid;
  },
);

/** The path takes a whole volume ID, or just the name. */
function volidIn({ storage, volume }: { storage: string; volume: string }): string {
  if (!volume.includes(":")) return `${storage}:${volume}`;
  return blameParam("volume", () => {
    const [id] = splitVolid(volume) ?? fail(`unable to parse volume ID '${volume}'`);
    return id === storage ? volume : fail(`storage ID mismatch (${id} != ${storage})`);
  });
}

function accessibleVolume(call: Call, volid: string): { storage: Storage; volume: Volume } {
  checkVolumeAccess(call, undefined, volid);
  const { storage, volume } = locate(call, volid);
  const missing = !volume || isAway(storage, call.node.name);
  if (missing && storage.traits.files) fail(`volume_size_info on '${volid}' failed - no format`);
  return { storage, volume: reachableVolume(call, volid) };
}

const info = get(VOLUME, { allow: anyUser, privileged: true }, (call, input) => {
  const { storage, volume } = accessibleVolume(call, volidIn(input));
  const { content, notes = "" } = volume;
  // `qemu-img` measures an appliance as a raw image.
  const isAppliance = /^ov[af]$/.test(volume.format);
  const format = isAppliance ? "raw" : volume.format;
  if (storage.type === "pbs") {
    const { name, size, protected: kept } = volume;
    return { path: storage.path(name), size, used: size, format, notes, protected: bit(kept) };
  }
  const size = (isAppliance ? undefined : volume.virtualSize) ?? rawSize(volume.size);
  if (size === 0 && format !== "subvol") fail(`volume '${volume.volid}' has size zero`);
  const onDisk = content === "images" ? BLOCK : Math.ceil(volume.size / BLOCK) * BLOCK;
  const attributes = content === "backup" ? { notes, protected: bit(volume.protected) } : {};
  return { path: storage.path(volume.name), size, used: storage.traits.files ? onDisk : 0, format, ...attributes };
});

const update = put(VOLUME, { allow: anyUser, params: { notes: text(), protected: flag } }, (call, input) => {
  const { storage, volume } = accessibleVolume(call, volidIn(input));
  const assertBackup = (onFiles: string, elsewhere: string): void => {
    if (volume.content !== "backup") fail(storage.traits.files ? onFiles : elsewhere);
  };
  if (input.notes !== undefined) {
    assertBackup("only backups can have notes", `volume notes are not supported for ${storage.type}`);
    volume.notes = input.notes;
  }
  if (input.protected !== undefined) {
    const attribute = "attribute 'protected'";
    assertBackup(
      `only backups support ${attribute}`,
      `${attribute} is not supported for storage type '${storage.type}'`,
    );
    if (input.protected && !volume.protected) assertMayProtect(call, storage, backupGroup(call, storage, volume));
    volume.protected = input.protected;
  }
});

const remove = del(VOLUME, { allow: anyUser, params: { delay: integer(1, 30) } }, async (call, input) => {
  const volid = volidIn(input);
  const { storage, content, owner } = locate(call, volid);
  const isGuestBackup = content === "backup" && owner !== undefined;
  call.caller.require(`/storage/${storage.id}`, isGuestBackup ? "Datastore.AllocateSpace" : "Datastore.Allocate");
  if (isGuestBackup) call.caller.require(`/vms/${owner}`, "VM.Backup");
  const upid = call.task("imgdel", owner === undefined ? storage.id : `${owner}@${storage.id}`, async (task) => {
    await freeVolume(task, volid);
    task.log(`Removed volume '${volid}'`);
  });
  if (input.delay === undefined) return upid;
  const status = await Promise.race([call.cluster.tasks.byUpid.get(upid)?.done, call.sleep(input.delay * 1000)]);
  if (!status) return upid;
  return succeeded(status) ? null : fail(status);
});

export const contentRoutes: readonly Route[] = [list, allocate, info, update, remove];
