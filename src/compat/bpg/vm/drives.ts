import { flag, integer, text } from "../../../guest/declare.ts";
import { hasFormats } from "../../../guest/diff/drives.ts";
import { driveAt, drivesOf, type Guest, isForeign } from "../../../guest/guest.ts";
import type { OptionsWish, Setting } from "../../../guest/wishes.ts";
import { parseDrive } from "../../../pve/formats/guest-config.ts";
import { busHas, keyPrefix, slotNames } from "../../../pve/formats/keys.ts";
import { volumeFault } from "../../../resources/guests/checks.ts";
import { urlEncodedCodec } from "../../../resources/guests/codecs.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute, Attributes } from "../../../schema/attributes.ts";
import { isUnknown, textIfKnown, UNKNOWN, type Values } from "../../../schema/values.ts";
import { fixed, inherited, isUnset, type Layout, leaf, named, section, single } from "../blocks/declare.ts";
import { gibibytesCodec, lowerCaseCodec, unlessEmpty, usually, zeroIsNone } from "../codecs.ts";

const SLOTS: readonly string[] = slotNames("qemu", "ide", "sata", "scsi", "virtio");

export function slotFault(slot: string): string | undefined {
  if (SLOTS.includes(slot.trim().toLowerCase())) return undefined;
  return `${JSON.stringify(slot)} is not a slot. Use ide0 to ide3, sata0 to sata5, scsi0 to scsi30 or virtio0 to virtio15.`;
}

export function mediumSlotFault(slot: string): string | undefined {
  return (
    slotFault(slot) ?? (/^virtio/i.test(slot) ? "The virtio bus takes only disks. Use ide, sata or scsi." : undefined)
  );
}

export const FORMATS = ["", "raw", "qcow2", "vmdk"];

const storage = word("The storage that it is on. Changing it moves it.", { option: "storage", default: "local-lvm" });
const format = text("Its format, on a storage of files. Changing it converts it.", {
  option: "format",
  computed: true,
  oneOf: FORMATS,
});

export function isOnBus(disk: Values, option: string): boolean {
  return busHas(keyPrefix(textIfKnown(disk, "interface")?.trim().toLowerCase() ?? ""), option);
}

function onBus(attribute: Attribute): Attribute {
  return leaf(attribute, { when: (disk) => isOnBus(disk, attribute.option ?? "") });
}

function limit(description: string, option: string): Attribute {
  return integer(`${description}; 0 for no limit.`, { option, default: 0, min: 0, ...zeroIsNone });
}

function holding(media: "disk" | "cdrom"): (guest: Guest) => string[] {
  return (guest) =>
    drivesOf(guest).flatMap(([slot, drive]) => (SLOTS.includes(slot) && drive.media === media ? [slot] : []));
}

/** The existing volume or host device that a disk names, unless that is only the guest's own volume as last read. */
function attachedVolume(item: Values, before: Values | undefined, vmId: number | undefined): Setting["value"] {
  const [datastore, path] = [item.datastore_id, textIfKnown(item, "path_in_datastore")];
  if (!path) return null;
  const unchanged = path === before?.path_in_datastore;
  if (unchanged && parseDrive("qemu", "scsi0", `storage:${path}`).owner === vmId) return null;
  if (isUnknown(datastore)) return UNKNOWN;
  return datastore && !path.startsWith("/") ? `${datastore}:${path}` : path;
}

const disks: Layout = {
  ...named("interface", holding("disk")),
  device: { media: "disk" },
  refine: (wish, { item, before, written }, { root, guest, stated }): OptionsWish => {
    const at = (name: string) => [...(wish.path ?? []), name];
    const size = wish.drive?.size;
    const vmId = guest?.vmId ?? Number(root.id);
    const volume = isUnknown(written.path_in_datastore)
      ? UNKNOWN
      : attachedVolume(item, before ?? (stated ? item : undefined), vmId);
    if (volume) return { ...wish, drive: { volume: { value: volume, path: at("path_in_datastore") } } };
    const source = ["import_from", "file_id"].find((name) => !isUnset(item[name]));
    const image = source && { image: { value: textIfKnown(item, source)?.trim() ?? UNKNOWN, path: at(source) } };
    // The default size is the least that an image or a template's disk is grown to.
    const atLeast = size?.tentative && {
      size: { ...size, tentative: false, same: (wanted: string, held: string) => Number(held) >= Number(wanted) },
    };
    return {
      ...wish,
      drive: { ...wish.drive, ...atLeast, ...image },
      formatIfPossible: true,
      whenNew: source === "file_id" ? { format: "qcow2" } : undefined,
    };
  },
  reread: ({ item, before, slot }, guest) => {
    const drive = driveAt(guest, slot);
    if (!drive) return item;
    const borrowed = before && (drive.storage === undefined || isForeign(guest, drive));
    const unmanaged = borrowed && {
      size: before.size ?? item.size ?? null,
      file_format: before.file_format ?? item.file_format ?? null,
    };
    const onHost = before && drive.storage === undefined && { datastore_id: before.datastore_id ?? "" };
    const path = drive.storage === undefined ? drive.volume : drive.volume.slice(drive.storage.length + 1);
    const fixedFormat = before?.file_format && !hasFormats(drive) && { file_format: before.file_format };
    return { ...item, ...fixedFormat, ...unmanaged, ...onHost, path_in_datastore: path };
  },
};

/** With no `file_id` bpg attaches the host's drive, and then takes no notice of what is put in it. */
const cdrom: Layout = {
  ...named("interface", holding("cdrom"), "ide3"),
  device: { media: "cdrom" },
  refine: (wish, { item, before }) => {
    if (!isUnset(item.file_id)) return wish;
    return {
      ...wish,
      options: { file: { value: "cdrom", tentative: !!before && isUnset(before.file_id), path: wish.path } },
    };
  },
  reread: ({ item, before }) => (before && isUnset(before.file_id) ? before : item),
};

export const drives: Attributes = {
  disk: section(
    "A disk. One that leaves the configuration is detached and kept.",
    disks,
    {
      interface: text("Its slot, such as `scsi0`.", { required: true, check: slotFault }),
      datastore_id: storage,
      size: integer("Its size in GiB. It can grow but not shrink.", {
        option: "size",
        default: 8,
        computed: true,
        min: 0,
        codec: gibibytesCodec,
      }),
      file_format: format,
      path_in_datastore: text(
        "Its volume's name. Set it to attach an existing volume, or a host device with an empty `datastore_id`.",
        { computed: true },
      ),
      import_from: text("The image that a new disk is filled from.", {
        default: "",
        check: unlessEmpty(volumeFault("local:import/debian.qcow2")),
      }),
      file_id: text(
        "The same, also for an image under `iso/`, which needs SSH or root@pam's login. Changing it replaces the VM.",
        {
          default: "",
          check: unlessEmpty(volumeFault("local:iso/debian.img")),
        },
      ),
      aio: text("How QEMU does its I/O.", {
        option: "aio",
        ...usually("io_uring"),
        oneOf: ["io_uring", "native", "threads"],
      }),
      backup: flag("Includes it in backups.", { option: "backup", ...usually(true) }),
      cache: text("Its cache mode.", {
        option: "cache",
        ...usually("none"),
        oneOf: ["none", "directsync", "writethrough", "writeback", "unsafe"],
      }),
      discard: text("`on` passes the guest's trim requests to the storage.", {
        option: "discard",
        ...usually("ignore"),
        oneOf: ["on", "ignore"],
      }),
      iothread: onBus(
        flag("Gives it an I/O thread of its own, on scsi and virtio.", { option: "iothread", ...usually(false) }),
      ),
      queues: onBus(
        integer("Its number of queues, on scsi; 0 for the default.", {
          option: "queues",
          default: 0,
          min: 0,
          ...zeroIsNone,
        }),
      ),
      replicate: flag("Includes it in replication jobs.", { option: "replicate", ...usually(true) }),
      serial: text("The serial number that the guest sees.", {
        option: "serial",
        default: "",
        codec: urlEncodedCodec,
        check: (serial) => (Buffer.byteLength(serial) > 20 ? "It takes at most 20 bytes. Shorten it." : undefined),
      }),
      ssd: onBus(flag("Shows it to the guest as an SSD, on ide, sata and scsi.", { option: "ssd", ...usually(false) })),
      speed: single(
        "Its speed limits.",
        { implied: "created" },
        {
          read: limit("Reads, in MB/s", "mbps_rd"),
          read_burstable: limit("Reads in a burst, in MB/s", "mbps_rd_max"),
          write: limit("Writes, in MB/s", "mbps_wr"),
          write_burstable: limit("Writes in a burst, in MB/s", "mbps_wr_max"),
          iops_read: limit("Reads a second", "iops_rd"),
          iops_read_burstable: limit("Reads a second in a burst", "iops_rd_max"),
          iops_write: limit("Writes a second", "iops_wr"),
          iops_write_burstable: limit("Writes a second in a burst", "iops_wr_max"),
        },
      ),
    },
    { maxItems: 31 },
  ),
  cdrom: single("A CD-ROM drive.", cdrom, {
    interface: text("Its slot.", { default: "ide3", check: mediumSlotFault }),
    file_id: word(
      "The ISO image in it, `none` for an empty drive, or `cdrom` for the host's own, which is the default.",
      {
        option: "file",
        default: "",
        check: unlessEmpty(volumeFault("local:iso/debian.iso", ["none", "cdrom"])),
      },
    ),
    enabled: flag("Does nothing.", {
      default: false,
      deprecated: 'It does nothing. For an empty drive write file_id = "none".',
    }),
  }),
  efi_disk: single(
    "The disk for UEFI's variables.",
    { ...fixed("efidisk0"), device: { media: "disk" } },
    {
      datastore_id: storage,
      file_format: format,
      type: inherited(
        text("Its size; Secure Boot needs `4m`. Changing it gives the VM a new one.", {
          option: "efitype",
          ...usually("2m"),
          codec: lowerCaseCodec,
          check: (type) => (/^[24]m$/i.test(type) ? undefined : 'Write "2m" or "4m".'),
        }),
      ),
      pre_enrolled_keys: inherited(
        flag("Enrols the usual keys and turns Secure Boot on. Changing it gives the VM a new EFI disk.", {
          option: "pre-enrolled-keys",
          ...usually(false),
        }),
      ),
    },
  ),
  tpm_state: single(
    "A TPM, with the disk for its state.",
    { ...fixed("tpmstate0"), device: { media: "disk", whenNew: { version: "v2.0" } } },
    {
      datastore_id: storage,
      version: inherited(
        text("Its version. Changing it gives the VM a new, empty TPM.", {
          option: "version",
          ...usually("v2.0"),
          codec: lowerCaseCodec,
          check: (version) => (/^v(?:1\.2|2\.0)$/i.test(version) ? undefined : 'Write "v1.2" or "v2.0".'),
        }),
      ),
    },
  ),
};
