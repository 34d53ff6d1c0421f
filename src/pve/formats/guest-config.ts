import { cached } from "./cached.ts";
import { factsOf, type GuestKind, keyPrefix } from "./keys.ts";
import { type Properties, parseProperties, printProperties } from "./property-string.ts";
import { parseSize } from "./size.ts";

export type { GuestKind };

/** A guest's config, every value as text. */
export type Config = Readonly<Record<string, string>>;

const NIC_MODEL = /^(?:virtio|vmxnet3|rtl8139|pcnet|ne2k_\w+|i825\w+|e1000[\w-]*)$/;

/**
 * The sub-options of a value, under one name each. A drive's volume is always `file`, a VM card has `model` and
 * `macaddr`, and SMBIOS texts are decoded.
 */
export function parseOptions(kind: GuestKind, key: string, text: string | undefined): Properties {
  return text === undefined ? {} : optionsIn(kind, key, text);
}

const optionsIn = cached((kind: GuestKind, key: string, text: string): Properties => {
  const { main, aliases } = factsOf(kind, key);
  const options: Record<string, string> = {};
  const isCard = keyPrefix(key) === "net";
  for (const [name, value] of Object.entries(parseProperties(text, main))) {
    if (isCard && NIC_MODEL.test(name)) Object.assign(options, { model: name, macaddr: value });
    else options[aliases?.[name] ?? name] = value;
  }
  if (key !== "smbios1") return options;
  const { base64, ...fields } = options;
  return base64 === "1" ? recodeSmbios(fields, "base64", "utf8") : fields;
});

export function printOptions(kind: GuestKind, key: string, options: Properties): string {
  if (key === "smbios1" && Object.keys(options).some((name) => name !== "uuid")) {
    return printProperties({ ...recodeSmbios(options, "utf8", "base64"), base64: "1" });
  }
  const { main, required } = factsOf(kind, key);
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
  /** `cloudinit` is Proxmox's drive, and `seed` the disk on which Drover puts inline cloud-init data. */
  readonly media: "disk" | "cdrom" | "cloudinit" | "seed";
  readonly serial?: string;
  /** Undefined for what is not a storage's volume. */
  readonly storage?: string;
  readonly format?: string;
  readonly bytes?: number;
  /** The VMID in the volume's name, which is all that Proxmox knows of ownership. */
  readonly owner?: number;
}

export const parseDrive = cached((kind: GuestKind, key: string, text: string): Drive => {
  const { file: volume = "none", media, size, format, serial } = parseOptions(kind, key, text);
  const cloudInit = /[:/](?:vm-\d+-)?cloudinit(?:\.\w+)?$/.test(volume);
  const disk = /^(?:cidata|config2)-[0-9a-f]{12}$/.test(serial ?? "") ? "seed" : "disk";
  const owner = /[:/](?:vm|base|subvol|basevol)-(\d+)-[^/]*$/.exec(volume) ?? /[:/](\d+)\/[^/]+$/.exec(volume);
  return {
    volume,
    media: cloudInit ? "cloudinit" : media === "cdrom" ? "cdrom" : disk,
    serial,
    storage: storageOf(volume),
    format: /\.(qcow2|vmdk|raw)$/.exec(volume)?.[1] ?? format ?? "raw",
    bytes: size === undefined ? undefined : parseSize(size),
    owner: owner ? Number(owner[1]) : undefined,
  };
});

/** Whether it is `STORAGE:SIZE`, for which the server makes a new volume. */
export function asksForVolume({ volume }: Drive): boolean {
  return /^[^:/]+:[\d.]+$/.test(volume);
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
  if (keyPrefix(a) !== keyPrefix(b)) return a < b ? -1 : 1;
  return Number(a.slice(keyPrefix(a).length)) - Number(b.slice(keyPrefix(b).length));
}
