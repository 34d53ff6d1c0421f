import type { Properties } from "./property-string.ts";

/** A change of one config key. */
export interface KeyChange {
  /** Its sub-options before and after; undefined where the key is absent. */
  readonly before?: Properties;
  readonly after?: Properties;
  /** The new value as it is written. */
  readonly next?: string;
  /** Whether any of these sub-options changes, or may. */
  changes(...names: string[]): boolean;
  /** Whether no sub-option but these changes. */
  changesOnly(...names: string[]): boolean;
  /** Nothing is known yet of the new value, which may be none. */
  readonly unknown: boolean;
  /** The guest's whole config as it is in force. */
  readonly config: Properties;
}

/** All that Drover knows of one config key, or of one kind of slot. */
export interface KeyFacts {
  /** Whether a running guest takes a change at once. If not, the change stays pending. */
  readonly live: boolean | ((change: KeyChange) => boolean);
  /** Whether only `root@pam` may make a change. A text says that too, and what others can do instead. */
  readonly rootOnly: boolean | ((change: KeyChange) => string | false);

  /** How many slots there are, numbered from 0. */
  readonly slots?: number;
  /** It is a thing in its own right, which exists even with no option of ours. */
  readonly device?: boolean;
  /** It is a device that holds a volume. */
  readonly drive?: boolean;
  /** A drive whose size is the server's to choose, and which no sweep of unlisted devices takes. */
  readonly system?: boolean;
  /** A guest is made with it and cannot do without it. When we stop managing it, it stays as it is. */
  readonly permanent?: boolean;
  /** Its value as the server assumes it, for a key that cannot be deleted but only set back. */
  readonly resetTo?: string;
  /** It reaches the guest through cloud-init's data. */
  readonly cloudInit?: boolean;
  /** It holds whatever someone wrote, which may be a secret. */
  readonly freeText?: boolean;
  /** Drover tells a guest from a later one by what it holds. */
  readonly identifies?: boolean;
  /** Whether it keeps a running guest from moving to another node. */
  readonly hostBound?: boolean | ((options: Properties) => boolean);

  /** The sub-option that is written without its name. */
  readonly main?: string;
  readonly aliases?: Properties;
  /** Sub-options that the server demands, with the value that means "as if unset". */
  readonly required?: Properties;
  /** The sub-options of which it needs one, and how to ask a user for them. */
  readonly needs?: { readonly oneOf: readonly string[]; readonly words: string };
  /** Sub-options that stay when we stop managing them. */
  readonly kept?: readonly string[];
  /** Sub-options that are built into the volume, so that changing one takes a new volume. */
  readonly builtIn?: readonly string[];
  /** The sub-options that this bus has, of those that not every bus has. */
  readonly busOptions?: readonly string[];
}

/** The commonest rows. */
export const LIVE = { live: true, rootOnly: false } as const;
export const AT_START = { live: false, rootOnly: false } as const;
export const ROOT_AT_START = { live: false, rootOnly: true } as const;

export const DRIVE = {
  device: true,
  drive: true,
  main: "file",
  kept: ["file"],
  aliases: {
    volume: "file",
    bps_rd_length: "bps_rd_max_length",
    bps_wr_length: "bps_wr_max_length",
    iops_rd_length: "iops_rd_max_length",
    iops_wr_length: "iops_wr_max_length",
  },
} as const;

/** What VMs and containers have alike. */
export const COMMON_KEYS = {
  cpulimit: LIVE,
  cpuunits: LIVE,
  description: { ...LIVE, freeText: true },
  hookscript: { live: true, rootOnly: true },
  onboot: LIVE,
  protection: LIVE,
  startup: { ...LIVE, aliases: { "": "order" } },
  tags: LIVE,
  template: AT_START,
  "unused#": { ...LIVE, slots: 256, main: "file", aliases: DRIVE.aliases },
} as const satisfies Record<string, KeyFacts>;
