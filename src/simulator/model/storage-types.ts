/** What differs between Proxmox's storage plugins: names, formats, rounding and abilities. */
import { fail } from "../core/errors.ts";
import { KiB, MiB } from "../core/text.ts";

export interface StorageType {
  /** Volumes are files below a path. */
  readonly files: boolean;
  /** Every node sees the same volumes, whatever the `shared` option says. */
  readonly shared: boolean;
  /** Image formats; the first is the default. */
  readonly formats: readonly string[];
  /** Sizes round up to a multiple of this. */
  readonly granule: number;
  /** How a linked clone is named: with its base's name in front, or plainly. Absent if there are none. */
  readonly linkedClones?: "prefixed" | "plain";
  /** Whether a raw image can have snapshots. */
  readonly rawSnapshots: boolean;
  /** The complaint about a volume name that is none of this type's. */
  readonly noun: string;
}

const directory: StorageType = {
  files: true,
  shared: false,
  formats: ["raw", "qcow2", "vmdk", "subvol"],
  granule: KiB,
  linkedClones: "prefixed",
  rawSnapshots: false,
  noun: "directory",
};
const network: StorageType = { ...directory, shared: true, formats: ["raw", "qcow2", "vmdk"] };
const lvm: StorageType = {
  files: false,
  shared: false,
  formats: ["raw"],
  granule: 4 * MiB,
  rawSnapshots: false,
  noun: "lvm",
};
const copyOnWrite: StorageType = { ...lvm, granule: MiB, linkedClones: "prefixed", rawSnapshots: true };

export const LVM_WITH_CHAINS: StorageType = { ...lvm, formats: ["qcow2", "raw"] };

export const STORAGE_TYPES: Readonly<Record<string, StorageType>> = {
  dir: directory,
  btrfs: { ...directory, formats: ["raw", "subvol"], linkedClones: "plain", rawSnapshots: true },
  nfs: network,
  cifs: network,
  cephfs: network,
  glusterfs: network,
  lvm,
  lvmthin: { ...lvm, linkedClones: "plain", rawSnapshots: true },
  zfspool: { ...copyOnWrite, formats: ["raw", "subvol"], noun: "zfs" },
  zfs: { ...copyOnWrite, shared: true, noun: "zfs" },
  rbd: { ...copyOnWrite, shared: true, noun: "rbd" },
  iscsi: { ...lvm, shared: true, noun: "iscsi" },
  iscsidirect: { ...lvm, shared: true, noun: "iscsi" },
  pbs: { ...lvm, shared: true, noun: "PBS" },
  esxi: { ...lvm, shared: true, noun: "esxi" },
};

/** What a volume's name says about it. */
export interface VolumeName {
  /** `images`, `iso`, `vztmpl`, `backup`, `snippets` or `import`. */
  readonly content: string;
  /** The name without directory or base. */
  readonly file: string;
  readonly format: string;
  readonly owner?: number;
  /** The name of the volume that a linked clone rests on. */
  readonly base?: string;
  readonly isBase?: boolean;
}

const FILE_KINDS: readonly (readonly [content: string, pattern: RegExp])[] = [
  ["iso", /^iso\/([^/]+\.(?:iso|img))$/i],
  ["vztmpl", /^vztmpl\/([^/]+\.tar(?:\.(?:gz|xz|zst|bz2))?)$/i],
  ["backup", /^backup\/([^/]+\.(?:tgz|(?:tar|vma)(?:\.(?:gz|lzo|zst|bz2))?))$/],
  ["snippets", /^snippets\/([^/]+)$/],
  ["import", /^import\/([ \w.+=-]+\.ova\/[ \w.+=-]+\.(qcow2|raw|vmdk))$/],
  ["import", /^import\/([ \w.+=-]+\.(ova|ovf|qcow2|raw|vmdk))$/],
];

function parseFileName(name: string): VolumeName {
  const [, base, owner, file] = /^(?:(\d+\/\S+)\/)?(\d+)\/(\S+)$/.exec(name) ?? [];
  if (file !== undefined) {
    const format =
      /^[^/\s]+\.(raw|qcow2|vmdk|subvol)$/.exec(file)?.[1] ?? fail(`unable to parse volume filename '${file}'`);
    return { content: "images", file, format, owner: Number(owner), base, isBase: file.startsWith("base-") };
  }
  for (const [content, pattern] of FILE_KINDS) {
    const [, found, format = "raw"] = pattern.exec(name) ?? [];
    const backedUp = content === "backup" ? /^vzdump-\w+-(\d+)-/.exec(found ?? "")?.[1] : undefined;
    if (found !== undefined) return { content, file: found, format, owner: backedUp ? Number(backedUp) : undefined };
  }
  return fail(`unable to parse directory volume name '${name}'`);
}

function parseSnapshotName(name: string): VolumeName {
  const [, file, kind, owner] = /^backup\/((vm|ct)\/(\d+)\/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)$/.exec(name) ?? [];
  if (file === undefined) fail(`unable to parse PBS volume name '${name}'`);
  return { content: "backup", file, format: `pbs-${kind}`, owner: Number(owner) };
}

/** The time in a backup's name, in seconds since 1970. Simulated nodes keep UTC. */
export function backupTime(name: string): number | undefined {
  const [, ...parts] = /^backup\/.*(\d{4})[_-](\d\d)[_-](\d\d)[T-](\d\d)[_:](\d\d)[_:](\d\d)/.exec(name) ?? [];
  const [year, month = 1, ...rest] = parts.map(Number);
  return year === undefined ? undefined : Date.UTC(year, month - 1, ...rest) / 1000;
}

/** `qemu`, `lxc` or `unknown`. */
export function backupSubtype({ file, format }: VolumeName): string {
  return { "pbs-vm": "qemu", "pbs-ct": "lxc" }[format] ?? /^vzdump-(\w+)-/.exec(file)?.[1] ?? "unknown";
}

export function parseVolumeName(type: StorageType, name: string): VolumeName {
  if (type.noun === "PBS") return parseSnapshotName(name);
  if (type.noun === "iscsi") {
    const file = /^\d+\.\d+\.\d+\.([^/\s]+)$/.exec(name)?.[1] ?? fail(`unable to parse iscsi volume name '${name}'`);
    return { content: "images", file, format: "raw" };
  }
  if (type.files) return parseFileName(name);
  const [, base, file, prefix = "", owner] =
    /^(?:(base(?:vol)?-\d+-[^/\s]+)\/)?((vm|base|subvol|basevol)-(\d+)-[^/\s]+)$/.exec(name) ?? [];
  if (file === undefined) fail(`unable to parse ${type.noun} volume name '${name}'`);
  const imageFormat = type.noun === "lvm" && file.endsWith(".qcow2") ? "qcow2" : "raw";
  const format = prefix.endsWith("vol") ? "subvol" : imageFormat;
  return { content: "images", file, format, owner: Number(owner), base, isBase: prefix.startsWith("base") };
}
