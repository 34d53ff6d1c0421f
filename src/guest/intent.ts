import type { GuestKind } from "../pve/formats/guest-config.ts";
import type { Properties } from "../pve/formats/property-string.ts";
import { known, type Planned } from "../schema/planned.ts";
import type { Path, Unknown } from "../schema/values.ts";
import type { Membership } from "./group/membership.ts";
import type { Guest } from "./guest.ts";
import type { Grace } from "./ops/power.ts";
import type { WantedParts } from "./parts/index.ts";
import type { Rebuild } from "./rebuild/rebuild.ts";
import type { Wishes } from "./wishes.ts";

/** What a configuration asks of a guest, in Proxmox's terms. */
export interface Intent {
  readonly kind: GuestKind;
  readonly desired: Desired;
  readonly creation: Creation;
  readonly policy: Policy;
}

/** What every apply enforces. What it does not mention is left alone. */
export interface Desired {
  readonly keys: Wishes;
  /** Tags that it has beside those of `keys`, and that no state shows. If omitted, those that it has stay. */
  readonly addedTags?: readonly string[] | Unknown;
  /** The provider's, which no state shows either. If omitted, those that it was given stay. */
  readonly defaultTags?: readonly string[];
  /** Keys that are left as they are and stop being ours. */
  readonly released?: readonly string[];
  /** Devices to remove although nobody named them. Their disks are only detached. */
  readonly unlisted?: readonly string[] | "all";
  /** The storage for the guest's own disks that name none. Only a clone that is being made has it. */
  readonly diskStorage?: string;
  /** The guest is being restored, so a disk that makes way for another holds data, and is only detached. */
  readonly restored?: boolean;
  /** It only makes disks for a guest that is on its node already, so a drain of that node does not keep it off. */
  readonly scratch?: boolean;
  /** Null: it must have no cloud-init drive. */
  readonly cloudInit?: CloudInit | null;
  readonly password?: Password;
  /** The nodes that it may be on; any if omitted. */
  readonly nodes?: readonly string[] | Unknown;
  readonly parts: WantedParts;
  readonly power: Planned<Power>;
  /** Undefined leaves it as it is. */
  readonly template: Planned<boolean | undefined>;
  /** The disks that are exchanged. The differ only allows for that, and takes no step for it. */
  readonly rebuild?: Rebuild;
  /** Only while planning. */
  readonly open?: readonly OpenInput[];
  /** The dialect's attributes for what is not a key, so that diagnostics can name them. */
  readonly paths: Readonly<Partial<Record<"nodes" | "template" | "unlisted", Path>>>;
}

/** Asks nothing of a guest. */
export const NOTHING: Desired = {
  keys: {},
  parts: {},
  power: known("unmanaged"),
  template: known(undefined),
  paths: {},
};

/** What is used once, when the guest is made. */
export interface Creation {
  readonly source: SourceSpec | Unknown;
  readonly vmId?: number;
  readonly vmIdPath?: Path;
  /** The nodes that it may be created on, if it may afterwards be elsewhere. */
  readonly nodes?: readonly string[];
  /** A guest that already has the VMID is taken over and brought to the intent, where otherwise it is an error. */
  readonly recycle?: boolean;
  /** The keys of a new clone, for a dialect whose slots depend on what the clone inherits. */
  keysBeside?(inherited: Guest): Wishes;
  readonly bake?: Bake;
  readonly start: boolean;
  /** It is restarted once after its first start. */
  readonly restart?: boolean;
}

/** One boot of a new VM, before it becomes a template. */
export interface Bake {
  readonly userData?: string;
  readonly milliseconds: number;
  readonly path?: Path;
}

/** How Drover goes about a change. None of it is sent to the server. */
export interface Policy {
  readonly restart: Planned<RestartPolicy>;
  readonly restartPath?: Path;
  /** Run after we start the guest, or change its cards. */
  readonly wait?: Wait;
  /** A guest that fails its wait after an update gets its old settings and disks back. */
  readonly rollBack?: boolean;
  /** The group that it is spread and rolled with; null for none. Omitted by a dialect that cannot say. */
  readonly group?: Membership | null;
  /** What becomes of a disk that we own when it leaves the configuration. */
  readonly onDiskRemoval: Planned<"detach" | "delete">;
  readonly destroy?: { readonly hardStop?: boolean; readonly purge?: boolean; readonly unreferencedDisks?: boolean };
  readonly lastBackup?: LastBackup;
  /** The bridges that are taken to exist although a node does not list them. If omitted, any is. */
  readonly assumedBridges?: readonly string[];
  /** The one deadline of an operation. */
  readonly timeoutMilliseconds: number;
  /** A destroy cuts the power once this time is up, whatever it says of that. */
  readonly shutdown: Grace;
}

/** A backup that is made before the guest's disks are destroyed. */
export interface LastBackup {
  /** Null if the configuration says to make none. */
  readonly storage: string | null | Unknown;
  readonly path: Path;
}

/** The intent with some members of its three parts replaced. */
export function amend(
  intent: Intent,
  change: { desired?: Partial<Desired>; creation?: Partial<Creation>; policy?: Partial<Policy> },
): Intent {
  return {
    kind: intent.kind,
    desired: { ...intent.desired, ...change.desired },
    creation: { ...intent.creation, ...change.creation },
    policy: { ...intent.policy, ...change.policy },
  };
}

export interface CloneSource {
  readonly type: "clone";
  readonly vmId?: number;
  readonly name?: string;
  /** The name may also be that of a guest which is no template, if no template has it. */
  readonly orGuest?: boolean;
  /** In lower case. The newest template that has them all is meant. */
  readonly tags?: readonly string[];
  readonly linked: boolean;
  readonly storage?: string;
  readonly format?: string;
  readonly snapshot?: string;
  /** In KiB/s. */
  readonly bandwidth?: number;
  readonly path?: Path;
}

/** A container's archive or OCI image, with what Proxmox takes only beside it. */
export interface ArchiveSource {
  readonly type: "archive";
  readonly volume: string;
  readonly password?: string;
  readonly sshKeys?: string;
  /** Further parameters of the call that creates it, such as `restore`. */
  readonly params?: Properties;
  readonly unprivileged: boolean;
  readonly path?: Path;
}

/** A backup: the one with the volume ID `archive`, or else the newest of a VMID on a storage. */
export interface RestoreSource {
  readonly type: "restore";
  readonly archive?: string;
  readonly vmId?: number;
  readonly storage: string;
  readonly diskStorage?: string;
  readonly path: Path;
}

/** What a guest is made from. Each type has a module in `sources/`. */
export type SourceSpec =
  { readonly type: "blank"; readonly wizard?: boolean } | CloneSource | ArchiveSource | RestoreSource;

/** Inline cloud-init data, which takes a disk of its own in place of Proxmox's drive. */
export interface Seed {
  readonly userData?: string;
  readonly vendorData?: string;
  readonly networkConfig?: string;
  /** The versions of the parts that are write-only. Only an apply has their texts. */
  readonly revisions?: { readonly userData?: string; readonly vendorData?: string; readonly networkConfig?: string };
  /** The same data as it was, if some of it only becomes write-only. */
  readonly formerly?: Seed;
  /** It has none of the guest's user, password and keys. */
  readonly withoutLogin?: boolean;
  /** Some of it is not known yet. */
  readonly unknown?: boolean;
  readonly unknownNetwork?: boolean;
}

/** The guest must have exactly one cloud-init volume. One that exists stays where it is, unless a slot is named. */
export interface CloudInit {
  readonly slot?: string;
  readonly storage?: string;
  readonly format?: string;
  readonly seed?: Seed;
  /** The storage that a seed is uploaded to, on its way to its disk. */
  readonly uploadStorage?: string;
  /** A change of its data restarts the guest, as far as the restart policy allows. True while that is not known. */
  readonly restart?: boolean;
  readonly path?: Path;
}

/** The server never shows the cloud-init password, so it is sent when its revision differs from the previous intent's. */
export interface Password {
  readonly value: string | Unknown;
  readonly revision: string | Unknown;
  /** It stands for whichever one the server holds, and is never sent. */
  readonly masked?: boolean;
  readonly path?: Path;
}

/** `any` is an address of either family. */
export type AddressFamilies = readonly ("ipv4" | "ipv6" | "any")[];

export interface Wait {
  /** `expected` is IPv4, or IPv6 if the cards ask only for that. */
  readonly families: AddressFamilies | "expected";
  /** Once `families` are there, these get a short while longer. Their absence is not reported. */
  readonly hoped?: AddressFamilies;
  /** Every one of these cards must have the addresses. If omitted, one card is enough. */
  readonly cards?: readonly string[];
  readonly cloudInit?: boolean;
  /** Run through the agent, again and again, until it exits 0. */
  readonly command?: readonly string[];
  readonly milliseconds: number;
  /** A time-out is an error, not a warning. */
  readonly required: boolean;
  readonly path?: Path;
}

export type Power = "running" | "stopped" | "unmanaged";

export type RestartPolicy = "if_needed" | "never" | "fail";

/** An input that is not known yet and that no wish stands for, such as a whole map of disks. */
export interface OpenInput {
  readonly path: Path;
  /** The guest's keys that it may turn out to change or remove. It may add others. */
  readonly keys: readonly string[];
  /** It can name nothing but drives. */
  readonly onlyDrives: boolean;
}

export function nameKey(kind: GuestKind): "name" | "hostname" {
  return kind === "qemu" ? "name" : "hostname";
}
