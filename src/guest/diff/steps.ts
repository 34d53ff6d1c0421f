import { type Drive, type GuestKind, printOptions } from "../../pve/formats/guest-config.ts";
import type { Path } from "../../schema/values.ts";
import { isUnknown, type Unknown } from "../../schema/values.ts";
import type { Guest, HeldParts } from "../guest.ts";
import type { Desired, Policy } from "../intent.ts";
import type { PartName } from "../parts/index.ts";
import type { PartChange } from "../parts/part.ts";
import type { Ownership, PrivateData, SeedAlias } from "../private-data.ts";

/** One call to the server. They are listed in the order in which they must be made. */
export type Step =
  /** `destroy` frees the disks instead of keeping them as `unusedN`. */
  | { readonly type: "remove"; readonly keys: readonly string[]; readonly destroy: boolean }
  | { readonly type: "migrate" }
  | { readonly type: "move"; readonly key: string; readonly storage: string | Unknown; readonly format?: string }
  | { readonly type: "resize"; readonly key: string; readonly bytes: number }
  /** `keepBoot` undoes the server's habit of adding a written CD-ROM to the boot order. */
  | {
      readonly type: "write";
      readonly set: Readonly<Record<string, string>>;
      /** Only while planning: the keys whose text in `set` is incomplete or missing. */
      readonly unknown?: UnknownKeys;
      readonly unset?: readonly string[];
      readonly keepBoot?: boolean;
    }
  /** Makes a seed disk. Only new `data` gives it a new instance ID. */
  | {
      readonly type: "seed";
      readonly key: string;
      readonly storage: string | Unknown;
      readonly cause: "data" | "loss" | "move";
    }
  | { readonly type: "part"; readonly name: PartName; readonly change: PartChange<HeldParts[PartName]> }
  | { readonly type: "template" };

export interface Notice {
  readonly summary: string;
  readonly detail: string;
  readonly path?: Path;
}

/** By key, the sub-options that are not known yet; none if it is the whole value. */
export type UnknownKeys = Readonly<Record<string, readonly string[]>>;

export type PlannedOptions = Readonly<Record<string, string | Unknown>>;

/** A disk that leaves its slot. */
export interface DiskRemoval {
  readonly slot: string;
  readonly drive: Drive;
  /** Its volume is freed. */
  readonly destroy: boolean;
  /** False if that depends on an input which is not known yet. */
  readonly certain: boolean;
  readonly path?: Path;
}

/** All that the differ looks at. */
export interface DiffInput {
  readonly desired: Desired;
  readonly policy: Policy;
  readonly guest: Guest;
  readonly owned: Ownership;
  readonly data: PrivateData;
  /** The guest was only just obtained and has never run, so nothing on it is anybody's data. */
  readonly fresh: boolean;
  /** Wanted values are written even where they are the server's defaults, so that they stay put if a default moves. */
  readonly spellOut: boolean;
  /** The password's revision has changed, and it has not been sent yet. */
  readonly newPassword: boolean;
  /** Where volumes go whose storage is not named. */
  readonly defaultStorage: string | Unknown;
}

/** The input of a guest that has no past. */
export const NEW_GUEST = { owned: {}, data: {}, fresh: true, spellOut: true, newPassword: true } as const;

export interface Difference {
  readonly steps: readonly Step[];
  /** The keys that the steps change. */
  readonly keys: readonly string[];
  /** The keys whose change a running guest is expected to leave pending. */
  readonly restart: readonly string[];
  /** The slot of a seed that a running guest is expected to leave pending, which is no reason for a restart. */
  readonly deferred: readonly string[];
  /** What cannot be done at all while the guest runs. */
  readonly offline: readonly string[];
  /** Those of `keys` and `offline` that depend on an input which is not known yet. */
  readonly uncertain: readonly string[];
  readonly removals: readonly DiskRemoval[];
  /** The devices that go only because the configuration does not list them. */
  readonly unlisted: readonly string[];
  /** The data that cloud-init reads changes. */
  readonly cloudInit: boolean;
  /** A cloud-init volume is added to a guest that had none. */
  readonly addsCloudInit: boolean;
  /** Where the cloud-init volume is, or is to be. */
  readonly cloudInitSlot?: string;
  readonly seedAlias?: SeedAlias;
  readonly warnings: readonly Notice[];
  /** Why the intent cannot be met. No step may be taken while there is one. */
  readonly refusals: readonly Notice[];
}

/** What the differ's parts add to, key by key. */
export class Draft {
  readonly set: Record<string, string> = {};
  readonly unknown: Record<string, readonly string[]> = {};
  /** Keys that are not devices. */
  readonly unset: string[] = [];
  readonly detach: string[] = [];
  readonly destroy: string[] = [];
  /** Steps that come before all others but the removals. */
  readonly early: Step[] = [];
  /** Moves and resizes. */
  readonly volumes: Step[] = [];
  readonly late: Step[] = [];
  readonly offline: string[] = [];
  readonly uncertain: string[] = [];
  readonly removals: DiskRemoval[] = [];
  readonly unlisted: string[] = [];
  readonly warnings: Notice[] = [];
  readonly refusals: Notice[] = [];
  keepBoot = false;
  addsCloudInit = false;
  cloudInitSlot: string | undefined;
  seedAlias: SeedAlias | undefined;

  write(key: string, text: string | Unknown): void {
    if (isUnknown(text)) this.unknown[key] = [];
    else this.set[key] = text;
  }

  writeOptions(kind: GuestKind, key: string, options: PlannedOptions): void {
    const unknown = Object.keys(options).filter((name) => isUnknown(options[name]));
    if (unknown.length > 0) this.unknown[key] = unknown;
    this.set[key] = printOptions(kind, key, knownOptions(options));
  }

  /** Whether the key gets another value, or may. */
  writes(key: string): boolean {
    return key in this.set || key in this.unknown;
  }

  /** Notes what cannot be done while the guest runs. */
  needsStop(reason: string, certain: boolean = true): void {
    this.offline.push(reason);
    if (!certain) this.uncertain.push(reason);
  }

  warn(summary: string, detail: string, path?: Path): void {
    this.warnings.push({ summary, detail, path });
  }

  refuse(summary: string, detail: string, path?: Path): void {
    this.refusals.push({ summary, detail, path });
  }
}

/** The guest as it will be once the draft's removals and writes are made, as far as they are known. */
export function draftedGuest(guest: Guest, draft: Draft): Guest {
  const removed = [...draft.detach, ...draft.destroy, ...draft.unset];
  const kept = Object.entries(guest.config).filter(([key]) => !removed.includes(key));
  return { ...guest, config: { ...Object.fromEntries(kept), ...draft.set } };
}

export function knownOptions(options: PlannedOptions): Record<string, string> {
  return Object.fromEntries(
    Object.entries(options).flatMap(([name, value]) => (isUnknown(value) ? [] : [[name, value]])),
  );
}

/** Empties a drive. A running VM frees its cloud-init volume only when the medium becomes `none`. */
export function eject(slot: string): Step {
  return { type: "write", set: { [slot]: "none,media=cdrom" }, keepBoot: true };
}
