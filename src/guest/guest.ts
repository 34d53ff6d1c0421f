import { apiPath } from "../pve/api.ts";
import {
  bySlot,
  type Config,
  type Drive,
  type GuestKind,
  parseDrive,
  parseOptions,
} from "../pve/formats/guest-config.ts";
import { factsOf, isDrive } from "../pve/formats/keys.ts";
import type { Properties } from "../pve/formats/property-string.ts";
import type { Member } from "./firewall/members.ts";
import type { Rule } from "./firewall/rule-steps.ts";
import type { Note } from "./note.ts";

export type Location = {
  readonly kind: GuestKind;
  readonly vmId: number;
  readonly node: string;
};

/** What the HA manager is asked to do with a guest. */
export type HaResource = { readonly state: string } & {
  readonly [Key in "group" | "max_restart" | "max_relocate" | "failback"]?: string;
};

/** The HA rule or group that says where a guest runs. A node may have a priority, as in `pve:2`. */
export type HaNodes = { readonly name: string; readonly nodes: readonly string[]; readonly strict: boolean };

/** A guest's firewall file. The names of aliases and IP sets are in lower case. */
export type Firewall = {
  readonly options: Config;
  readonly rules: readonly Rule[];
  readonly aliases: Readonly<Record<string, string>>;
  readonly ipSets: Readonly<Record<string, readonly Member[]>>;
};

/** A backup job that is for one guest alone, by the server's keys. */
export type BackupJob = { readonly id: string; readonly settings: Config };

/** What a guest has outside its config. Each has a module in `parts/`. */
export type HeldParts = {
  readonly pool: string | null;
  readonly ha: HaResource | null;
  readonly haNodes: HaNodes | null;
  readonly firewall: Firewall;
  readonly backup: readonly BackupJob[];
  readonly haSpread: string | null;
  readonly idmap: readonly string[];
};

/** What the server holds of a guest. It is plain data, so that the last reading can be kept for planning. */
export type Guest = Location & {
  /** With pending changes applied. */
  readonly config: Config;
  /** For each key with a pending change, the value still in force; null if there is none. */
  readonly pending: Readonly<Record<string, string | null>>;
  readonly digest: string;
  /** The tags that were taken out of `config` for a dialect to read it. */
  readonly hiddenTags?: readonly string[];
  readonly note?: Note;
  readonly running: boolean;
  /** Whether the HA manager looks after it. */
  readonly ha: boolean;
  /** Only those that were asked for, and that the login may know. */
  readonly parts: Partial<HeldParts>;
};

export function guestPath({ kind, vmId, node }: Location, below: string = ""): string {
  return apiPath`/nodes/${node}/${kind}/${vmId}` + below;
}

export function noun(kind: GuestKind): string {
  return kind === "qemu" ? "VM" : "container";
}

/** `VM 100 (web-1)`; without a VMID for one that is yet to be made. */
export function label({ kind, vmId, config }: Pick<Guest, "kind" | "vmId"> & { config?: Config }): string {
  const name = config?.name ?? config?.hostname;
  return `${vmId ? `${noun(kind)} ${vmId}` : `the new ${noun(kind)}`}${name ? ` (${name})` : ""}`;
}

export function emptyGuest(location: Location): Guest {
  return { ...location, config: {}, pending: {}, digest: "", running: false, ha: false, parts: {} };
}

export function optionsOf(guest: Guest, key: string): Properties {
  return parseOptions(guest.kind, key, guest.config[key]);
}

export function driveAt(guest: Guest, key: string): Drive | undefined {
  const text = guest.config[key];
  return text === undefined || !isDrive(key) ? undefined : parseDrive(guest.kind, key, text);
}

export function drivesOf(guest: Guest): [string, Drive][] {
  return Object.keys(guest.config)
    .filter(isDrive)
    .sort(bySlot)
    .map((key) => [key, parseDrive(guest.kind, key, guest.config[key] ?? "")]);
}

/** Whether the volume carries another VMID's name, so that this guest only borrows it. */
export function isForeign(guest: Guest, drive: Drive): boolean {
  return drive.owner !== undefined && drive.owner !== guest.vmId;
}

/** The network cards' slots and MAC addresses, in slot order. */
export function cardsOf(guest: Guest): { slot: string; mac: string }[] {
  return Object.keys(guest.config)
    .filter((key) => /^net\d+$/.test(key))
    .sort(bySlot)
    .map((slot) => {
      const { macaddr, hwaddr } = optionsOf(guest, slot);
      return { slot, mac: (macaddr ?? hwaddr ?? "").toUpperCase() };
    });
}

/** The sub-options `ip`, `gw`, `ip6` and `gw6` of a card, which a VM keeps under another key. */
export function addressingOf(guest: Guest, slot: string): Properties {
  return optionsOf(guest, guest.kind === "qemu" ? slot.replace("net", "ipconfig") : slot);
}

/** Whether the key is a device of the node, with which a guest cannot move live. */
export function isHostBound(guest: Guest, key: string): boolean {
  const { hostBound = false } = factsOf(guest.kind, key);
  return typeof hostBound === "boolean" ? hostBound : hostBound(optionsOf(guest, key));
}

export function isTemplate(guest: Guest): boolean {
  return guest.config.template === "1";
}

/** Whether the server can tell a running guest's addresses. */
export function reportsAddresses(guest: Guest): boolean {
  if (guest.kind === "lxc") return true;
  const inForce = "agent" in guest.pending ? guest.pending.agent : guest.config.agent;
  return /^(1|on|yes|true)$/i.test(parseOptions("qemu", "agent", inForce ?? undefined).enabled ?? "");
}
