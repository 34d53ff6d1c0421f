/** The keys that hold drives: their options, and how Proxmox reads and prints them. */
import { fail } from "../../core/errors.ts";
import { diskSize, urlEncoded, volumeId } from "../../core/formats.ts";
import {
  decimal,
  flag,
  integer,
  numbered,
  oneOf,
  only,
  type Param,
  type Params,
  required,
  text,
} from "../../core/params.ts";
import { type Options, type PropertyString, properties } from "../../core/properties.ts";
import { formatSize, KiB, MiB, parseSize, sortedEntries, splitList, truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import type { VolumeUse } from "../../guests/guest.ts";

export type Drive = Options & { file: string };

const volumeOr = (other: RegExp): Param<string> =>
  text({ format: (value, path, pve) => void (other.test(value) || volumeId.format?.(value, path, pve)) });

const source = { file: required(volumeOr(/^(\/|none$|cdrom$)/)), "import-from": volumeOr(/^\//), size: diskSize };
const format = oneOf("raw qcow qed qcow2 vmdk cloop");
const DIRECTIONS = ["", "_rd", "_wr"];
const throttles = DIRECTIONS.flatMap((way) => [
  [`bps${way}`, integer()],
  [`mbps${way}`, decimal()],
  [`mbps${way}_max`, decimal()],
  [`iops${way}`, integer()],
  [`iops${way}_max`, integer()],
  [`bps${way}_max_length`, integer(1)],
  [`iops${way}_max_length`, integer(1)],
]);
const common: Params = {
  ...source,
  ...Object.fromEntries(throttles),
  format,
  aio: oneOf("native threads io_uring"),
  backup: flag,
  cache: oneOf("none writethrough writeback unsafe directsync"),
  detect_zeroes: flag,
  discard: oneOf("ignore on"),
  media: oneOf("cdrom disk"),
  replicate: flag,
  rerror: oneOf("ignore report stop"),
  serial: { ...urlEncoded, maxLength: 60 },
  shared: flag,
  snapshot: flag,
  werror: oneOf("enospc ignore report stop"),
  cyls: only(8, integer()),
  heads: only(8, integer()),
  secs: only(8, integer()),
  trans: only(8, oneOf("none lba auto")),
};
const emulated = { ...common, ssd: flag, wwn: text({ pattern: /0x[0-9a-fA-F]{16}/ }) };
const lengths = ["bps_rd", "bps_wr", "iops_rd", "iops_wr"].map((name) => [`${name}_length`, `${name}_max_length`]);
const layout = { defaultKey: "file", aliases: { volume: "file", ...Object.fromEntries(lengths) } };

const scsi = properties(
  {
    ...emulated,
    iothread: flag,
    product: text({ pattern: /[\w\s-]{0,16}/ }),
    queues: integer(2),
    ro: flag,
    scsiblock: flag,
    vendor: text({ pattern: /[\w\s-]{0,8}/ }),
  },
  layout,
);

/** In the order in which Proxmox goes through them. */
export const driveKeys: Readonly<Record<string, PropertyString>> = {
  ...numbered("ide", 4, properties({ ...emulated, model: { ...urlEncoded, maxLength: 120 } }, layout)),
  ...numbered("scsi", 31, scsi),
  ...numbered("virtio", 16, properties({ ...common, iothread: flag, ro: flag }, layout)),
  ...numbered("sata", 6, properties(emulated, layout)),
  efidisk0: properties(
    {
      ...source,
      format,
      efitype: oneOf("2m 4m"),
      "ms-cert": oneOf("2011 2023 2023w 2023k"),
      "pre-enrolled-keys": flag,
    },
    layout,
  ),
  tpmstate0: properties({ ...source, format: only(9, oneOf("raw qcow2 vmdk")), version: oneOf("v1.2 v2.0") }, layout),
};
export const unusedKeys = numbered("unused", 256, properties({ file: required(volumeId) }, layout));
export const DRIVE_KEYS = Object.keys(driveKeys);

export const isDrive = (key: string): boolean => Object.hasOwn(driveKeys, key);
export const isUnused = (key: string): boolean => Object.hasOwn(unusedKeys, key);
export const isCloudInit = ({ file }: Drive): boolean => /[:/](vm-\d+-)?cloudinit(\.(raw|qcow2|vmdk))?$/.test(file);
/** A CD-ROM other than the cloud-init drive. */
export const isMedium = (drive: Drive): boolean => drive.media === "cdrom" && !isCloudInit(drive);

export function parseDrive(key: string, value: string | undefined): Drive {
  const options = (driveKeys[key] ?? scsi).parse(value);
  return { ...options, file: options.file ?? "" };
}

/** `bytes` replaces the drive's size. */
export function printDrive(drive: Readonly<Record<string, string | undefined>>, bytes = parseSize(drive.size)): string {
  return scsi.print({ ...drive, size: bytes === undefined ? undefined : formatSize(bytes) });
}

/** The drive with its limits in MB/s, or undefined if its options contradict each other. */
export function consistentDrive(key: string, value: string): Drive | undefined {
  const drive = parseDrive(key, value);
  const has = (name: string): boolean => truthy(drive[name]);
  for (const way of DIRECTIONS) {
    const bytes = drive[`bps${way}`];
    delete drive[`bps${way}`];
    if (bytes !== undefined && drive[`mbps${way}`] !== undefined) return undefined;
    // Proxmox converts the fact that the limit is set, not its value, so every limit in bytes becomes none.
    if (bytes !== undefined) drive[`mbps${way}`] = "0.000";
    const needs = [
      [`mbps${way}_max`, `mbps${way}`],
      [`bps${way}_max_length`, `mbps${way}_max`],
      [`iops${way}_max_length`, `iops${way}_max`],
    ] as const;
    if (needs.some(([option, needed]) => has(option) && !has(needed))) return undefined;
    if (way && ["mbps", "iops"].some((unit) => has(unit) && has(unit + way))) return undefined;
  }
  const unfit = drive.media === "cdrom" && (has("snapshot") || has("format") || key.startsWith("virtio"));
  return unfit ? undefined : drive;
}

/** What `<storage>:<GiB>` asks for. */
export function wantedDisk({ file }: Drive): { storage: string; size: number } | undefined {
  const [, storage, gib] = /^([^/:\s]+):(\d+(?:\.\d+)?)$/.exec(file) ?? [];
  return storage ? { storage, size: Math.ceil(Number(gib) * MiB) * KiB } : undefined;
}

/** In alphabetical order. */
export function drivesIn(settings: Readonly<Settings>): [key: string, drive: Drive][] {
  return sortedEntries(settings)
    .filter(([key]) => isDrive(key))
    .map(([key, value]) => [key, parseDrive(key, value)]);
}

export function cloudInitKey(settings: Readonly<Settings>, except?: string): string | undefined {
  return drivesIn(settings).find(([key, drive]) => key !== except && isCloudInit(drive))?.[0];
}

/** Host paths count unless they are declared shared. */
export function volumesIn(settings: Settings): VolumeUse[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (!isDrive(key) && !isUnused(key) && key !== "vmstate") return [];
    const drive = parseDrive(key, value);
    const { file } = drive;
    if (file === "none" || (file.startsWith("/") && truthy(drive.shared))) return [];
    return [{ key, volid: file, removable: isMedium(drive) }];
  });
}

/** The first disk, or the first CD-ROM. */
export function firstDrive(settings: Readonly<Settings>, cdrom: boolean): string | undefined {
  return DRIVE_KEYS.slice(0, -2).find(
    (key) => settings[key] && (parseDrive(key, settings[key]).media === "cdrom") === cdrom,
  );
}

export function bootOrder(boot: string | undefined): string[] {
  return splitList(/(?:^|,)order=([^,]*)/.exec(boot ?? "")?.[1]);
}

/** An empty value reads back as one space. */
export function printBootOrder(devices: readonly string[]): string {
  return devices.length > 0 ? `order=${devices.join(";")}` : " ";
}

export function bootDisks({ boot, bootdisk }: Readonly<Settings>): string[] {
  if (boot?.includes("order=")) return bootOrder(boot).filter(isDrive);
  return bootdisk ? [bootdisk] : [];
}

export function assertOnlyCloudInit(key: string, sections: readonly Settings[]): void {
  const other = sections.map((settings) => cloudInitKey(settings, key)).find(Boolean);
  if (other) fail(`${key} - cloud-init drive is already attached at '${other}'`);
}
