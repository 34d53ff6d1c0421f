import { decimal, flag, integer, text } from "../../guest/declare.ts";
import { matching } from "../../objects/matching.ts";
import { slotNames } from "../../pve/formats/keys.ts";
import type { Attribute, Attributes } from "../../schema/attributes.ts";
import { caselessCodec } from "../../schema/codecs.ts";
import { volumeFault } from "../guests/checks.ts";
import { discardCodec, urlEncodedCodec } from "../guests/codecs.ts";
import { device, devices, diskSize, word } from "../guests/native/declare.ts";

const storage = word(
  "The storage that it is on. Changing it moves it, while the VM runs. A new one goes beside the VM's first disk by default.",
  {
    option: "storage",
    refersTo: ["{storage}"],
  },
);
const format = text("Its format, on a storage of files. Changing it converts it.", {
  option: "format",
  oneOf: ["raw", "qcow2", "vmdk"],
});

/** The same limits exist for reads, for writes, and for both together. */
function limits(): Attributes {
  const directions = [
    ["", "", "reads and writes together"],
    ["read_", "_rd", "reads"],
    ["write_", "_wr", "writes"],
  ] as const;
  return Object.fromEntries(
    directions.flatMap(([prefix, suffix, what]): [string, Attribute][] => [
      [`${prefix}mbps`, decimal(`The limit on ${what}, in MB/s.`, { option: `mbps${suffix}`, min: 0 })],
      [
        `${prefix}mbps_burst`,
        decimal(`The limit on ${what} during a burst, in MB/s.`, { option: `mbps${suffix}_max`, min: 0 }),
      ],
      [
        `${prefix}mbps_burst_seconds`,
        integer("How long such a burst may last.", { option: `bps${suffix}_max_length`, min: 1 }),
      ],
      [`${prefix}iops`, integer(`The limit on ${what}, in operations a second.`, { option: `iops${suffix}`, min: 0 })],
      [
        `${prefix}iops_burst`,
        integer(`The limit on ${what} during a burst, in operations a second.`, {
          option: `iops${suffix}_max`,
          min: 0,
        }),
      ],
      [
        `${prefix}iops_burst_seconds`,
        integer("How long such a burst may last.", { option: `iops${suffix}_max_length`, min: 1 }),
      ],
    ]),
  );
}

export const storageAttributes = {
  disks: devices(
    "Disks by slot. One that the VM already has is taken over; a new one needs `size`, `image` or `volume`.",
    { slots: slotNames("qemu", "scsi", "virtio", "sata", "ide"), media: "disk" },
    {
      storage,
      size: diskSize("Its size."),
      format,
      image: word(
        "A disk image that fills it when it is created: a `proxmox_image`, or a volume of `import` or `images` content.",
        {
          option: "image",
          check: (image) =>
            /:iso\//.test(image)
              ? "Proxmox imports only from import content. Fetch the image with proxmox_image, which files it there."
              : volumeFault("local:import/debian.qcow2")(image),
        },
      ),
      volume: word(
        "An existing volume, such as a `proxmox_volume`, or a host device. It is attached and detached, and never deleted.",
        {
          option: "volume",
          conflicts: ["storage", "size", "format", "image"],
          check: volumeFault("local-lvm:vm-999999999-data"),
        },
      ),
      cache: text("The host's cache mode.", {
        option: "cache",
        serverDefault: "none",
        oneOf: ["none", "writethrough", "writeback", "unsafe", "directsync"],
      }),
      aio: text("How the host does asynchronous I/O.", { option: "aio", oneOf: ["io_uring", "native", "threads"] }),
      discard: flag("Passes the guest's TRIM requests on to the storage.", {
        option: "discard",
        codec: discardCodec,
        serverDefault: false,
      }),
      ssd: flag("Presents it as an SSD. Not on VirtIO.", { option: "ssd", serverDefault: false }),
      iothread: flag("Gives it an I/O thread of its own. SCSI and VirtIO only.", {
        option: "iothread",
        serverDefault: false,
      }),
      read_only: flag("Forbids writes. SCSI and VirtIO only.", { option: "ro", serverDefault: false }),
      backup: flag("Includes it in backups.", { option: "backup", serverDefault: true }),
      replicate: flag("Includes it in replication.", { option: "replicate", serverDefault: true }),
      shared: flag("Declares that every node has this local volume or device.", {
        option: "shared",
        serverDefault: false,
      }),
      detect_zeroes: flag("Looks for writes of zeroes, to store them sparsely.", { option: "detect_zeroes" }),
      temporary_writes: flag("Throws the guest's writes away when it stops.", {
        option: "snapshot",
        serverDefault: false,
      }),
      on_read_error: text("What a read error does.", { option: "rerror", oneOf: ["ignore", "report", "stop"] }),
      on_write_error: text("What a write error does.", {
        option: "werror",
        oneOf: ["enospc", "ignore", "report", "stop"],
      }),
      queues: integer("The number of queues. SCSI only.", { option: "queues", min: 2 }),
      scsi_block: flag("Passes SCSI commands through to a host device.", { option: "scsiblock", serverDefault: false }),
      serial: text("The serial number that the guest sees, of up to 20 bytes.", {
        option: "serial",
        codec: urlEncodedCodec,
        check: (serial) => (Buffer.byteLength(serial) > 20 ? "It is longer than 20 bytes. Shorten it." : undefined),
      }),
      wwn: text("Its world-wide name. Not on VirtIO.", {
        option: "wwn",
        codec: caselessCodec,
        check: matching(/^0x[0-9a-f]{16}$/i, "0x and 16 hex digits"),
      }),
      vendor: word("The vendor that the guest sees. SCSI only.", {
        option: "vendor",
        check: matching(/^[\w -]{1,8}$/, "up to 8 letters, digits and spaces"),
      }),
      product: word("The product that the guest sees. SCSI only.", {
        option: "product",
        check: matching(/^[\w -]{1,16}$/, "up to 16 letters, digits and spaces"),
      }),
      model: text("The model that the guest sees. IDE only.", { option: "model", codec: urlEncodedCodec }),
      ...limits(),
    },
  ),
  cdroms: devices(
    "CD-ROM drives by slot. The cloud-init drive is not one of them, and makes way if its slot is wanted.",
    { slots: slotNames("qemu", "ide", "sata", "scsi"), media: "cdrom" },
    {
      file: word(
        "An ISO image, `none` for an empty drive, or `cdrom` for the host's drive. If dropped, the medium stays.",
        {
          option: "file",
          serverDefault: "none",
          check: volumeFault("local:iso/debian.iso", ["none", "cdrom"]),
        },
      ),
    },
  ),
  efi_disk: device(
    "The disk that keeps UEFI's variables. Changing its type or keys makes a new one, and detaches the old.",
    { slots: ["efidisk0"], media: "disk", initial: () => ({ efitype: "4m" }) },
    {
      storage,
      format,
      type: text("The size of the variable store. A new one's default is `4m`, which Secure Boot needs.", {
        option: "efitype",
        serverDefault: "2m",
        oneOf: ["2m", "4m"],
      }),
      pre_enrolled_keys: flag("Enrols the usual keys and turns Secure Boot on.", {
        option: "pre-enrolled-keys",
        serverDefault: false,
      }),
    },
  ),
  tpm: device(
    "A TPM, and the disk that keeps its state. Changing its version makes a new one, and detaches the old.",
    { slots: ["tpmstate0"], media: "disk", initial: () => ({ version: "v2.0" }) },
    {
      storage,
      version: text("Its version. A new one's default is `v2.0`.", {
        option: "version",
        serverDefault: "v1.2",
        oneOf: ["v1.2", "v2.0"],
      }),
    },
  ),
  scsi_controller: word("The SCSI controller. A new VM that is no clone starts with `virtio-scsi-single`.", {
    api: "scsihw",
    serverDefault: "lsi",
  }),
  state_storage: word("The storage for memory that is saved by snapshots and hibernation.", { api: "vmstatestorage" }),
} satisfies Attributes;
