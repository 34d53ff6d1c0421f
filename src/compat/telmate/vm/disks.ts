import { driveAt, drivesOf, type Guest } from "../../../guest/guest.ts";
import { driveWish, type OptionsWish, withDrive } from "../../../guest/wishes.ts";
import { matching } from "../../../objects/matching.ts";
import { bySlot } from "../../../pve/formats/guest-config.ts";
import { busHas, keyPrefix, slotNames } from "../../../pve/formats/keys.ts";
import { parseSize } from "../../../pve/formats/size.ts";
import { volumeFault } from "../../../resources/guests/checks.ts";
import { discardCodec, urlEncodedCodec } from "../../../resources/guests/codecs.ts";
import { storageAttributes } from "../../../resources/vm/disks.ts";
import { nestedAttributes } from "../../../schema/attributes.ts";
import { caselessCodec } from "../../../schema/codecs.ts";
import { isKnown, textIfKnown, type Value, type Values, valueAt, withValue } from "../../../schema/values.ts";
import { switchCodec, switchFault, wordCodec } from "../guest/codecs.ts";
import {
  amount,
  block,
  choice,
  count,
  type DeviceSpec,
  type Field,
  type Fields,
  fraction,
  list,
  retired,
  size,
  slotBlocks,
  slotOn,
  toggle,
  word,
} from "../guest/declare.ts";
import type { Positional } from "../guest/slots.ts";
import { survey } from "../guest/survey.ts";

const BUSES = ["ide", "sata", "scsi", "virtio"] as const;
const SLOTS: readonly string[] = slotNames("qemu", ...BUSES);

/** Telmate 3's name of each limit, the server's, and 2.9's where it has another. */
const LIMITS = [
  ["r", "rd", "reads"],
  ["wr", "wr", "writes"],
].flatMap(([ours, theirs, what]) => [
  [`mbps_${ours}_concurrent`, `mbps_${theirs}`, `The limit on ${what}, in MB/s.`],
  [`mbps_${ours}_burst`, `mbps_${theirs}_max`, "The same, during a burst."],
  [`iops_${ours}_concurrent`, `iops_${theirs}`, `The limit on ${what} a second.`],
  [`iops_${ours}_burst`, `iops_${theirs}_max`, "The same, during a burst."],
  [`iops_${ours}_burst_length`, `iops_${theirs}_max_length`, "The seconds that a burst may last."],
]);

const limit = (option = "", description = "", extras = {}): Field =>
  (option.startsWith("mbps") ? fraction : amount)(description, { option, ...extras });

const nativeDisk = nestedAttributes(storageAttributes.disks.type) ?? {};
const choicesOf = (name: string): string[] => (nativeDisk[name]?.oneOf ?? []).map(String);
const FORMATS = ["raw", "qcow2", "vmdk", "cow", "qcow", "qed", "cloop"];

const options = {
  asyncio: choice("How the host does asynchronous I/O.", choicesOf("aio"), { option: "aio" }),
  backup: toggle("Includes it in backups.", { option: "backup", default: true, serverDefault: true }),
  cache: choice("The host's cache mode.", choicesOf("cache"), { option: "cache", default: "", serverDefault: "none" }),
  discard: toggle("Passes TRIM requests on.", { option: "discard", codec: discardCodec }),
  emulatessd: toggle("Presents it as an SSD.", { option: "ssd" }),
  iothread: toggle("Gives it an I/O thread.", { option: "iothread" }),
  readonly: toggle("Forbids writes.", { option: "ro" }),
  replicate: toggle("Includes it in replication. Off if omitted.", {
    option: "replicate",
    serverDefault: true,
    implied: false,
  }),
  serial: word("Its serial number.", {
    option: "serial",
    default: "",
    codec: urlEncodedCodec,
    check: nativeDisk.serial?.check,
  }),
  wwn: word("Its world-wide name.", { option: "wwn", codec: caselessCodec, check: nativeDisk.wwn?.check }),
  ...Object.fromEntries(LIMITS.map(([name, option, text]) => [name, limit(option, text, { default: 0 })])),
} satisfies Fields;

const volumeOf = (guest: Guest, slot: string): string => driveAt(guest, slot)?.volume ?? "";

const numbers: Fields = {
  id: count("The number in its volume's name.", {
    output: true,
    derive: (guest, slot) => Number(/-disk-(\d+)[^/]*$/.exec(volumeOf(guest, slot))?.[1] ?? 0),
  }),
  linked_disk_id: count("That of the template's volume that it is linked to, or -1.", {
    output: true,
    derive: (guest, slot) => Number(/base-\d+-disk-(\d+)[^/]*\//.exec(volumeOf(guest, slot))?.[1] ?? -1),
  }),
};

const storage = word("Its storage. Changing it moves it.", { option: "storage" });
const format = choice("Its format. A new one's default is `raw`.", FORMATS, { option: "format", sticky: true });
const hostFile = word("The host's device, or an existing volume.", {
  option: "volume",
  check: volumeFault("/dev/sdb"),
});

const medium = {
  iso: word("The ISO image in it.", {
    option: "file",
    codec: {
      encode: (iso) => iso.trim().replace(/^none$/, ""),
      decode: (held) => held.replace(/^(?:none|cdrom)$/, ""),
    },
    check: volumeFault("local:iso/debian.iso", ["none"]),
  }),
  passthrough: toggle("Uses the host's drive.", { option: "file", codec: wordCodec("cdrom") }),
} satisfies Fields;

/** A CD-ROM drive with no medium holds `none`. */
function withMedium(wish: OptionsWish): OptionsWish {
  const { file } = wish.options;
  return file?.value === null ? { ...wish, options: { file: { value: "none", path: file.path } } } : wish;
}

/** A named volume is attached as it is. */
export function asAttached(wish: OptionsWish): OptionsWish {
  if (!wish.drive?.volume?.value) return wish;
  return { ...withDrive(wish, { storage: undefined, format: undefined }), whenNew: undefined };
}

const KINDS = {
  cdrom: { media: "cdrom", refine: withMedium },
  cloudinit: { media: "cloudinit" },
  disk: { media: "disk", whenNew: { format: "raw" }, refine: asAttached },
  passthrough: { media: "disk" },
  ignore: { media: "ignored" },
} as const satisfies Record<string, Omit<DeviceSpec, "slot">>;

const isOnBus = (bus: string, { option = "" }: Field): boolean => option === "wwn" || busHas(bus, option);

const only = (fields: Fields, keep: (field: Field) => boolean): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, field]) => keep(field)));

function slotBlock(bus: string): Field {
  const kind = (name: keyof typeof KINDS, description: string, fields: Fields): Field =>
    block(description, fields, { device: (_, path) => ({ slot: slotOn(path), ...KINDS[name] }) });
  // Telmate offers a world-wide name on VirtIO, and the server has none there.
  const wwn: Fields = bus === "virtio" ? { wwn: retired({ ...options.wwn }, "A VirtIO disk has none.") } : {};
  const tuning = { ...only(options, (field) => isOnBus(bus, field)), ...wwn };
  const required = { required: true };
  return block("What the slot holds: one of these.", {
    ignore: toggle("Leaves the slot to someone else.", {
      device: (value, path) => (value === true ? { slot: slotOn(path), ...KINDS.ignore } : undefined),
    }),
    cdrom: kind("cdrom", "A CD-ROM drive.", medium),
    ...(bus !== "virtio" && {
      cloudinit: kind("cloudinit", "The cloud-init drive.", { storage: { ...storage, ...required } }),
    }),
    disk: kind("disk", "A disk.", {
      storage: { ...storage, ...required },
      size: size(required),
      format: { ...format, default: "raw" },
      ...tuning,
      ...numbers,
    }),
    passthrough: kind("passthrough", "A disk of the host's.", {
      file: { ...hostFile, ...required },
      size: size({ output: true, computed: true, sticky: true }),
      ...tuning,
    }),
  });
}

const older = (field: Field, successor: string): Field => ({
  ...field,
  description: `2.9's name for \`${successor}\`.`,
  alias: true,
  default: undefined,
});

const eitherWay = (field: Field, held?: string[]): Field => ({
  ...word(`${field.description} Write true or false, or as in 2.9.`, {
    option: field.option,
    codec: switchCodec(["true", "false"], held),
    check: switchFault,
  }),
  serverDefault: String(field.serverDefault),
  implied: field.implied === undefined ? undefined : String(field.implied),
});

const flat = {
  slot: word("Its slot, such as `scsi0`. With a bus as `type`, a number, and by default its place in the list.", {
    check: (slot) =>
      SLOTS.includes(slot.trim()) || /^\d+$/.test(slot)
        ? undefined
        : `${JSON.stringify(slot)} is not a slot. Use ide0 to ide3, sata0 to sata5, scsi0 to scsi30, or virtio0 to virtio15.`,
  }),
  type: choice("What it is; or as in 2.9, a disk's bus.", ["disk", "cdrom", "cloudinit", "ignore", ...BUSES], {
    default: "disk",
  }),
  storage: { ...storage, sticky: true },
  size: size({ computed: true, sticky: true }),
  format,
  ...medium,
  disk_file: hostFile,
  ...options,
  discard: eitherWay(options.discard, ["on", "ignore"]),
  iothread: eitherWay(options.iothread),
  replicate: eitherWay(options.replicate),
  ...numbers,
  aio: older(options.asyncio, "asyncio"),
  ssd: older(count("", { option: "ssd", serverDefault: 0, max: 1 }), "emulatessd"),
  ...Object.fromEntries(LIMITS.map(([name = "", option]) => [option, older(limit(option), name)])),
  mbps: limit("mbps", "The limit on reads and writes together, in MB/s."),
  iops: limit("iops", "The limit on reads and writes together, a second."),
  iops_max: limit("iops_max", "The same, during a burst."),
  iops_max_length: limit("iops_max_length", "The seconds that such a burst may last."),
  media: choice("As in 2.9: `cdrom` makes it a CD-ROM drive, with `volume` as its ISO image.", ["disk", "cdrom"]),
  volume: {
    ...hostFile,
    description: "Its volume. Set it to attach an existing one.",
    alias: true,
    computed: true,
    derive: volumeOf,
  },
  file: word("Its volume, without the storage.", {
    computed: true,
    derive: (guest, slot) => volumeOf(guest, slot).replace(/^[^:/]+:/, ""),
  }),
} satisfies Fields;

const busOf = (item: Value): string | undefined => BUSES.find((bus) => bus === textIfKnown(item, "type")?.trim());

/** 2.9 passes a host's disk through as a volume. */
const isHostPath = (item: Value): boolean => textIfKnown(item, "volume")?.trim().startsWith("/") ?? false;

function flatKind(item: Value): keyof typeof KINDS {
  const type = textIfKnown(item, "type")?.trim() ?? "disk";
  if (type === "cdrom" || type === "cloudinit" || type === "ignore") return type;
  if (valueAt(item, "media") === "cdrom")
    return /cloudinit/.test(textIfKnown(item, "volume") ?? "") ? "cloudinit" : "cdrom";
  return valueAt(item, "passthrough") === true || isHostPath(item) ? "passthrough" : "disk";
}

/** The attributes of a `disk` block that count for each kind. */
const USED: Readonly<Record<keyof typeof KINDS, (name: string) => boolean>> = {
  cdrom: (name) => name in medium || name === "volume",
  cloudinit: (name) => name === "storage",
  disk: (name) => !(name in medium) && name !== "disk_file",
  passthrough: (name) => !(name in medium) && !["storage", "size", "format"].includes(name),
  ignore: () => false,
};

/** 2.9 names an ISO image as a volume. */
function withVolumeAsMedium(wish: OptionsWish): OptionsWish {
  const { volume } = driveWish(wish);
  return withMedium({ ...wish, drive: undefined, options: volume ? { file: volume } : wish.options });
}

function flatDevice(item: Value): DeviceSpec {
  const given = textIfKnown(item, "slot")?.trim();
  const known = given && isKnown(["type", "passthrough"].map((name) => valueAt(item, name)));
  const slot = known ? (/^\d/.test(given) ? busOf(item) && `${busOf(item)}${given}` : given) : undefined;
  const kind = flatKind(item);
  const bus = keyPrefix(slot ?? busOf(item) ?? "scsi");
  const counts = ([name, field]: [string, Field]): boolean =>
    !field.option || (USED[kind](name) && isOnBus(bus, field) && !(bus === "virtio" && name === "wwn"));
  const idle = Object.entries<Field>(flat).flatMap((entry) => (counts(entry) ? [] : [entry[0]]));
  return { slot, ...KINDS[kind], idle, ...(kind === "cdrom" && { refine: withVolumeAsMedium }) };
}

export const diskFields: Fields = {
  disk: list("Its drives, as a list.", flat, { device: flatDevice }),
  disks: block(
    "Its drives, by bus and slot.",
    Object.fromEntries(
      BUSES.map((bus) => [
        bus,
        block(`The ${bus} bus.`, slotBlocks(bus, slotNames("qemu", bus).length, slotBlock(bus))),
      ]),
    ),
  ),
  iso: {
    ...medium.iso,
    description: "As in 2.9: an ISO image for a CD-ROM drive on `ide2`.",
    device: (iso) => (iso ? { slot: "ide2", ...KINDS.cdrom } : undefined),
  },
  efidisk: block(
    "The disk that keeps UEFI's variables. Changing its type or keys makes a new one, and detaches the old.",
    {
      storage: { ...storage, required: true },
      efitype: choice("The size of the store. A new one's default is `4m`.", ["2m", "4m"], {
        option: "efitype",
        serverDefault: "2m",
        computed: true,
        sticky: true,
      }),
      format: { ...format, computed: true },
      pre_enrolled_keys: toggle("Turns Secure Boot on.", { option: "pre-enrolled-keys", computed: true, sticky: true }),
    },
    { echoed: true, device: () => ({ slot: "efidisk0", ...KINDS.disk, initial: { efitype: "4m" } }) },
  ),
  tpm_state: block(
    "A TPM. Changing its version makes a new one, and detaches the old.",
    {
      storage: { ...storage, required: true },
      version: word("`v2.0` or `v1.2`.", {
        option: "version",
        default: "v2.0",
        serverDefault: "v1.2",
        codec: { encode: (version) => version.trim().replace(/^(?=\d)/, "v"), decode: (held) => held },
        check: matching(/^v?(?:1\.2|2\.0)$/, '"v2.0" or "v1.2"'),
      }),
    },
    { device: () => ({ slot: "tpmstate0", media: "disk" }) },
  ),
};

const bytesOf = (item: Value): number | undefined => parseSize(textIfKnown(item, "size") ?? "", "G");

export const positionalDisks: Positional = {
  list: "disk",
  attribute: "slot",
  bus: busOf,
  marks: ["storage", "size"],
  canBecome: (old, item) => (bytesOf(old) ?? 0) <= (bytesOf(item) ?? Number.POSITIVE_INFINITY),
  known: (prior, item) =>
    survey(diskFields, prior)
      .devices.flatMap(({ slot, media }) => (slot && media === KINDS[flatKind(item)].media ? [slot] : []))
      .sort(bySlot),
};

/** Whether a `disk` block is written as in 2.9. */
export function isOldDisk(item: Value): boolean {
  return busOf(item) !== undefined;
}

/** What is wrong with a `disk` block as a whole, and the attribute at fault. */
export function flatDiskFault(item: Value): [attribute: string, detail: string] | undefined {
  if (!isKnown(["slot", "type"].map((name) => valueAt(item, name)))) return undefined;
  const [given, { slot }] = [textIfKnown(item, "slot"), flatDevice(item)];
  if (!isOldDisk(item) && !slot) return ["slot", 'Name the slot with its bus, such as "scsi0".'];
  if (slot && !SLOTS.includes(slot)) return ["slot", `There is no ${slot}. Use a lower number.`];
  if (slot && isOldDisk(item) && keyPrefix(slot) !== busOf(item))
    return ["slot", `${given} is not on the bus that type names.`];
  const kind = flatKind(item);
  if (kind === "passthrough" && !isHostPath(item) && valueAt(item, "disk_file") === null)
    return ["disk_file", "A passthrough disk needs it."];
  return undefined;
}

export function outlineDisks(guest: Guest): Values {
  let outline: Values = {
    efidisk: "efidisk0" in guest.config ? [{}] : [],
    tpm_state: "tpmstate0" in guest.config ? [{}] : [],
  };
  for (const [slot, { media, owner }] of drivesOf(guest).filter(([key]) => SLOTS.includes(key))) {
    const kind = media === "disk" && owner !== guest.vmId ? "passthrough" : media;
    outline = withValue(outline, ["disks", 0, keyPrefix(slot), 0, slot, 0, kind], [{}]);
  }
  return outline;
}
