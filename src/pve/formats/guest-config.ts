import { type Properties, parseProperties, printProperties } from "./property-string.ts";
import { parseSize } from "./size.ts";

export type GuestKind = "qemu" | "lxc";

/** A guest's config, every value as text. */
export type Config = Readonly<Record<string, string>>;

interface Format {
  /** The sub-option that is written without its name. */
  readonly main?: string;
  readonly aliases?: Properties;
  /** Sub-options that the server demands, with the value that means "as if unset". */
  readonly required?: Properties;
}

const DRIVE: Format = {
  main: "file",
  aliases: {
    volume: "file",
    bps_rd_length: "bps_rd_max_length",
    bps_wr_length: "bps_wr_max_length",
    iops_rd_length: "iops_rd_max_length",
    iops_wr_length: "iops_wr_max_length",
  },
};

/** Property strings that are more than a row of named options, by key without its slot number. */
const FORMATS: Readonly<Record<GuestKind, Readonly<Record<string, Format>>>> = {
  qemu: {
    agent: {
      main: "enabled",
      required: { enabled: "0" },
      // The oldest name is the one that both 8 and 9 accept.
      aliases: { "freeze-fs": "freeze-fs-on-backup", "guest-fsfreeze": "freeze-fs-on-backup" },
    },
    "amd-sev": { main: "type" },
    boot: { main: "legacy" },
    cpu: { main: "cputype", required: { cputype: "kvm64" } },
    efidisk: DRIVE,
    hostpci: { main: "host" },
    ide: DRIVE,
    "intel-tdx": { main: "type" },
    machine: { main: "type" },
    memory: { main: "current" },
    net: { main: "model" },
    parallel: { main: "device" },
    rng: { main: "source" },
    sata: DRIVE,
    scsi: DRIVE,
    serial: { main: "device" },
    startup: { aliases: { "": "order" } },
    tpmstate: DRIVE,
    unused: DRIVE,
    usb: { main: "host" },
    vga: { main: "type" },
    virtio: DRIVE,
    virtiofs: { main: "dirid" },
    watchdog: { main: "model" },
  },
  lxc: { dev: { main: "path" }, mp: DRIVE, rootfs: DRIVE, startup: { aliases: { "": "order" } }, unused: DRIVE },
};

/** A key without its slot number. */
export function family(key: string): string {
  return key.replace(/\d+$/, "");
}

export function isDrive(key: string): boolean {
  return /^(?:(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp)\d+|rootfs)$/.test(key);
}

/** Whether the key is a thing in its own right, which exists even with no option of ours. */
export function isDevice(key: string): boolean {
  return (
    isDrive(key) ||
    /^(?:(?:net|hostpci|usb|serial|parallel|numa|virtiofs|dev|audio|rng)\d+|watchdog|ivshmem|amd-sev|intel-tdx)$/.test(
      key,
    )
  );
}

const NIC_MODEL = /^(?:virtio|vmxnet3|rtl8139|pcnet|ne2k_\w+|i825\w+|e1000[\w-]*)$/;

/**
 * The sub-options of a value, under one name each. A drive's volume is always `file`, a VM card has `model` and
 * `macaddr`, and SMBIOS texts are decoded.
 */
export function parseOptions(kind: GuestKind, key: string, text: string | undefined): Record<string, string> {
  if (text === undefined) return {};
  const { main, aliases } = FORMATS[kind][family(key)] ?? {};
  const options: Record<string, string> = {};
  for (const [name, value] of Object.entries(parseProperties(text, main))) {
    if (family(key) === "net" && NIC_MODEL.test(name)) Object.assign(options, { model: name, macaddr: value });
    else options[aliases?.[name] ?? name] = value;
  }
  if (key !== "smbios1") return options;
  const { base64, ...fields } = options;
  return base64 === "1" ? recodeSmbios(fields, "base64", "utf8") : fields;
}

export function printOptions(kind: GuestKind, key: string, options: Properties): string {
  if (key === "smbios1" && Object.keys(options).some((name) => name !== "uuid")) {
    return printProperties({ ...recodeSmbios(options, "utf8", "base64"), base64: "1" });
  }
  const { main, required } = FORMATS[kind][family(key)] ?? {};
  return printProperties({ ...required, ...options }, main);
}

function recodeSmbios(fields: Properties, from: BufferEncoding, to: BufferEncoding): Record<string, string> {
  const recode = (name: string, value: string): string =>
    name === "uuid" ? value : Buffer.from(value, from).toString(to);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, recode(name, value)]));
}

/** What a drive key holds. */
export interface Drive {
  /** A volume ID, a host path, `none` or `cdrom`. */
  readonly volume: string;
  readonly media: "disk" | "cdrom" | "cloudinit";
  /** Undefined for what is not a storage's volume. */
  readonly storage?: string;
  readonly format?: string;
  readonly bytes?: number;
  /** The VMID in the volume's name, which is all that Proxmox knows of ownership. */
  readonly owner?: number;
}

export function parseDrive(kind: GuestKind, key: string, text: string): Drive {
  const { file: volume = "none", media, size, format } = parseOptions(kind, key, text);
  const cloudInit = /[:/](?:vm-\d+-)?cloudinit(?:\.\w+)?$/.test(volume);
  const owner = /[:/](?:vm|base|subvol|basevol)-(\d+)-[^/]*$/.exec(volume) ?? /[:/](\d+)\/[^/]+$/.exec(volume);
  return {
    volume,
    media: cloudInit ? "cloudinit" : media === "cdrom" ? "cdrom" : "disk",
    storage: storageOf(volume),
    format: /\.(qcow2|vmdk|raw)$/.exec(volume)?.[1] ?? format ?? "raw",
    bytes: size === undefined ? undefined : parseSize(size),
    owner: owner ? Number(owner[1]) : undefined,
  };
}

export function storageOf(volume: string): string | undefined {
  return /^([a-z][\w.-]*):/i.exec(volume)?.[1];
}

export function bootOrder(config: Config): string[] {
  const { order } = parseOptions("qemu", "boot", config.boot);
  return order?.split(";") ?? (config.bootdisk ? [config.bootdisk] : []);
}

/** `scsi2` before `scsi10`. */
export function bySlot(a: string, b: string): number {
  if (family(a) !== family(b)) return a < b ? -1 : 1;
  return Number(a.slice(family(a).length)) - Number(b.slice(family(b).length));
}
