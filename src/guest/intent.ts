import type { GuestKind } from "../pve/formats/guest-config.ts";
import type { Properties } from "../pve/formats/property-string.ts";
import type { Planned } from "../schema/planned.ts";
import type { Path, Unknown } from "../schema/values.ts";
import type { Guest } from "./guest.ts";

/** What one key or sub-option must be. */
export interface Setting {
  /** Null: it must be absent. Unknown only while planning. */
  readonly value: string | null | Unknown;
  /** The attribute that asks for it, for diagnostics. */
  readonly path?: Path;
  /** What the server assumes when it is absent. */
  readonly fallback?: string;
  /** Whether the server's text satisfies the wanted one. Without it they must be equal. */
  readonly same?: (wanted: string, actual: string) => boolean;
  /** It is a default: any value that the server holds will do, and the key does not become ours. */
  readonly tentative?: boolean;
  /** Narrows "any value" of a tentative setting. */
  readonly tolerates?: (actual: string) => boolean;
  readonly since?: string;
  readonly until?: string;
}

/**
 * What a key that is a property string must hold. Sub-options that are not named are kept. A drive also takes these:
 * `@storage`, `@size` (bytes) and `@format`, to allocate, move or grow it; `@image`, to fill it when it is new; and
 * `@volume`, an existing volume or host path that is only ever attached and detached. A CD-ROM's medium is `file`.
 */
export interface OptionsWish {
  readonly options: Readonly<Record<string, Setting>>;
  /** Sub-options that it must have, used where neither we nor the server name them. */
  readonly initial?: Properties;
  /** Sub-options that a drive gets only when it is allocated. */
  readonly whenNew?: Properties;
  /** `@format` is met by any volume on a storage that has no formats to choose from. */
  readonly formatIfPossible?: boolean;
  /** Set for drives. */
  readonly media?: "disk" | "cdrom";
  readonly path?: Path;
  readonly since?: string;
}

export type Wish = Setting | OptionsWish;

export function hasOptions(wish: Wish | undefined): wish is OptionsWish {
  return wish !== undefined && "options" in wish;
}

export interface CloneSource {
  readonly type: "clone";
  readonly vmId?: number;
  readonly name?: string;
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
  /** For a dialect that takes it as given at creation only. Another makes it a key. */
  readonly unprivileged?: boolean;
  readonly path?: Path;
}

/** `unknown` only while planning. */
export type Source = { readonly type: "blank" } | { readonly type: "unknown" } | CloneSource | ArchiveSource;

/** Inline cloud-init data, which takes an ISO of our own in place of Proxmox's drive. */
export interface Seed {
  readonly userData?: string;
  readonly vendorData?: string;
  readonly networkConfig?: string;
  readonly storage?: string;
  /** Some of it is not known yet. */
  readonly unknown?: boolean;
}

/** The guest must have exactly one cloud-init volume. One that exists stays where it is, unless a slot is named. */
export interface CloudInit {
  readonly slot?: string;
  readonly storage?: string;
  readonly format?: string;
  readonly seed?: Seed;
  /** A change of its data restarts the guest, as far as the restart policy allows. True while that is not known. */
  readonly restart?: boolean;
  readonly path?: Path;
}

/** The server never shows the cloud-init password, so it is sent when its revision differs from the previous intent's. */
export interface Password {
  readonly value: string | Unknown;
  readonly revision: string | Unknown;
  readonly path?: Path;
}

/** `any` is an address of either family. */
export type Families = readonly ("ipv4" | "ipv6" | "any")[];

export interface Wait {
  /** `expected` is IPv4, or IPv6 if the cards ask only for that. */
  readonly families: Families | "expected";
  /** Once `families` are there, these get a short while longer. Their absence is not reported. */
  readonly hoped?: Families;
  /** Every one of these cards must have the addresses. If omitted, one card is enough. */
  readonly cards?: readonly string[];
  readonly cloudInit?: boolean;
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

/** What a configuration asks of a guest, in Proxmox's terms. What it does not mention is left alone. */
export interface Intent {
  readonly kind: GuestKind;
  readonly vmId?: number;
  readonly source: Source;
  /** A guest that already has the VMID is taken over and brought to the intent, where otherwise it is an error. */
  readonly recycle?: boolean;
  readonly keys: Readonly<Record<string, Wish>>;
  /** The keys of a new clone, for a dialect whose slots depend on what the clone inherits. */
  keysBeside?(inherited: Guest): Intent["keys"];
  /** The nodes that it may be on; any if omitted. */
  readonly nodes?: readonly string[] | Unknown;
  /** The nodes that it may be created on, if it may afterwards be elsewhere. */
  readonly birthNodes?: readonly string[];
  readonly pool?: Setting;
  /** The guest's HA resource. With no state, it must have none. */
  readonly ha?: { readonly state: Setting; readonly group?: Setting };
  /** A container's `lxc.idmap` lines, such as `u 0 100000 65536`. Writing them takes SSH. */
  readonly idmap?: { readonly lines: readonly string[] | Unknown; readonly path?: Path };
  /** Keys that are left as they are and stop being ours. */
  readonly released?: readonly string[];
  /** Undefined leaves it as it is. */
  readonly template: Planned<boolean | undefined>;
  /** Only while planning. */
  readonly open?: readonly OpenInput[];
  /** Null: it must have no cloud-init drive. */
  readonly cloudInit?: CloudInit | null;
  readonly password?: Password;

  readonly power: Planned<Power>;
  readonly startOnCreate: boolean;
  /** It is restarted once after its first start. */
  readonly restartOnCreate?: boolean;
  readonly restart: Planned<RestartPolicy>;
  /** Run after we start the guest, or change its cards. */
  readonly wait?: Wait;

  /** What becomes of a disk that we own when it leaves the configuration. */
  readonly onDiskRemoval: Planned<"detach" | "delete">;
  /** Devices to remove although nobody named them. Their disks are only detached. */
  readonly unlisted?: readonly string[] | "all";
  readonly destroy?: { readonly hardStop?: boolean; readonly purge?: boolean; readonly unreferencedDisks?: boolean };
  /** The one deadline of an operation. */
  readonly timeoutMilliseconds: number;
  /** How long a guest may take to shut down before it is stopped. */
  readonly shutdownSeconds: number;

  /** The dialect's attributes for what is not a key, so that diagnostics can name them. */
  readonly paths: Readonly<Partial<Record<"vmId" | "nodes" | "restart" | "template" | "unlisted", Path>>>;
}

/** The known text that a key, or one of its sub-options, is to have. */
export function wishedText(wish: Wish | undefined, option?: string): string | undefined {
  const value = hasOptions(wish) ? wish.options[option ?? ""]?.value : option === undefined ? wish?.value : undefined;
  return typeof value === "string" ? value : undefined;
}

export function nameKey(kind: GuestKind): "name" | "hostname" {
  return kind === "qemu" ? "name" : "hostname";
}
