import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import type { Shell } from "../../pve/ssh/shell.ts";
import { formatPath, type Path } from "../../schema/values.ts";
import type { Row } from "../cluster/inventory.ts";
import type { MissingObject, Need } from "../cluster/preflight.ts";
import type { DiffInput, Notice } from "../diff/steps.ts";
import type { Guest, Location } from "../guest.ts";
import type { Setting } from "../wishes.ts";

/** A guest, with its row of the cluster's list if the login sees one. With `describing`, a part that is not in use may stay unread. */
export type Listing = Location & { readonly row?: Row; readonly describing?: boolean };

/** What a part's diff may look at beside the part itself. */
export interface PartInput extends DiffInput {
  /** The guest once its config has been written. */
  readonly drafted: Guest;
}

/** Something that a guest has outside its config. `Want` is what a configuration asks, and `Have` is plain data. */
export interface Part<Want, Have> {
  /** Undefined if the login may not know. */
  read(api: Api, at: Listing, last: Have | undefined): Promise<Have | undefined>;
  /** The settings in what is wanted, for the checks of versions and unknown inputs. */
  settings(want: Want): readonly Setting[];
  /** What a configuration lays claim to, as an entry of `Ownership`. Undefined if it claims nothing. */
  claims(want: Want): readonly string[] | undefined;
  /** It is pure. `want` is undefined for a part that is ours and is no longer mentioned. */
  diff(want: Want | undefined, have: Have | undefined, input: PartInput): PartChange<Have> | undefined;
  /** Removes what Proxmox leaves behind when it destroys the guest. */
  afterDestroy?(api: Api, gone: Pick<Location, "kind" | "vmId">): Promise<void>;
}

export interface PartChange<Have> {
  /** Some of what is wanted is not known yet, so there may turn out to be no change. */
  readonly uncertain?: boolean;
  /** It comes before a migration, and another change of the part may follow that. */
  readonly early?: boolean;
  /** Why the guest must be off for it, if it must. */
  readonly offline?: string;
  /** Why it takes SSH, if it does. */
  readonly needsShell?: string;
  /** What must exist for it. */
  readonly needs?: readonly Need[];
  readonly warnings?: readonly Notice[];
  readonly refusals?: readonly Notice[];
  readonly path?: Path;
  /** What else the server lacks for it. Plan and apply both ask, before any write. */
  missing?(api: Api): Promise<MissingObject[]>;
  /** The warnings that take a request. Only the plan asks. */
  notices?(api: Api): Promise<Notice[]>;
  /** Makes the change, and gives the part as it then is. */
  perform(api: Api, shell: Shell, at: Location): Promise<Have>;
}

/** The name of a cluster's object that Drover keeps for one guest. */
export function nameFor({ kind, vmId }: Pick<Location, "kind" | "vmId">): string {
  return `drover-${kind === "qemu" ? "vm" : "ct"}-${vmId}`;
}

/** The VMID for which Drover keeps the object of this name. The upgrade to version 9 puts `ha-group-` before a group's. */
export function keptFor(name: string): number | undefined {
  return Number(/^(?:ha-group-)?drover-(?:vm|ct)-(\d+)$/.exec(name)?.[1]) || undefined;
}

/** Those of the privileges that an attribute needs and the login lacks. A plan only warns, since a read-only login may make it. */
export async function lacking(api: Api, path: Path, on: string, ...privileges: string[]): Promise<MissingObject[]> {
  const held = await unless(privilegesOn(api, on), "forbidden", "invalid", "failed");
  return privileges
    .filter((privilege) => held && !held.has(privilege))
    .map((privilege) => ({
      id: `${privilege} ${on}`,
      summary: `${formatPath(path)} needs the privilege ${privilege} on ${on}`,
      detail: `${api.user} lacks it.`,
      path,
    }));
}
