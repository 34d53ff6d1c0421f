import type { Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";

/** The guest that takes the old one's place. */
export interface Heir {
  readonly guest: Guest;
  readonly desired: Desired;
}

/** Something that Proxmox drops with a guest, and that its replacement is to have. */
export interface Carried {
  /** Completes "it had". */
  readonly what: string;
  /** As the server listed them, for a user who has to make them again. */
  readonly settings: unknown;
  /** It is restored as soon as the new guest exists. The others wait until it has its settings and disks. */
  readonly early?: boolean;
  /** The new guest does not boot without it. */
  readonly vital?: boolean;
  /** It is put back if the old guest stays, and otherwise goes with it. */
  readonly onlyForOld?: boolean;
  /** Takes it off the old guest, which Proxmox would otherwise destroy only with a purge. */
  release?(job: Job): Promise<void>;
  /** It can be repeated. Gives the guest, if that changes. What the successor is not to have has none. */
  restore?(job: Job, heir: Heir): Promise<Guest | undefined>;
}

/** Reads one kind from the old guest. `manages` says whether either configuration has that part as an attribute. */
export type Carrier = (job: Job, old: Guest, manages: (part: string) => Managed) => Promise<Carried[]>;

export interface Managed {
  readonly before: boolean;
  readonly after: boolean;
  /** What of the part either configuration lays claim to. */
  readonly claims: readonly string[];
}

export type Row = Readonly<Record<string, string | number>>;

/** A listed row as parameters, less what the server adds to a listing. */
export function without(row: Row, ...names: string[]): Row {
  return Object.fromEntries(Object.entries(row).filter(([name]) => name !== "digest" && !names.includes(name)));
}
