import type { Api } from "../../pve/api.ts";
import type { Shell } from "../../pve/ssh/shell.ts";
import type { Path } from "../../schema/values.ts";
import type { Row } from "../cluster/inventory.ts";
import type { Location } from "../guest.ts";
import type { Setting } from "../wishes.ts";

/** A guest, with its row of the cluster's list if the login sees one. */
export type Listing = Location & { readonly row?: Row };

/** Something that a guest has outside its config. `Want` is what a configuration asks, and `Have` is plain data. */
export interface Part<Want, Have> {
  /** Undefined if the login may not know. */
  read(api: Api, at: Listing, last: Have | undefined): Promise<Have | undefined>;
  /** The settings in what is wanted, for the checks of versions and unknown inputs. */
  settings(want: Want): readonly Setting[];
  /** What a configuration lays claim to, as an entry of `Ownership`. Undefined if it claims nothing. */
  claims(want: Want): readonly string[] | undefined;
  /** It is pure. `want` is undefined for a part that is ours and is no longer mentioned. */
  diff(want: Want | undefined, have: Have | undefined): PartChange<Have> | undefined;
}

export interface PartChange<Have> {
  /** Some of what is wanted is not known yet, so there may turn out to be no change. */
  readonly uncertain?: boolean;
  /** Why the guest must be off for it, if it must. */
  readonly offline?: string;
  /** Why it takes SSH, if it does. */
  readonly needsShell?: string;
  /** The pool that must exist for it. */
  readonly needsPool?: string;
  readonly path?: Path;
  /** Makes the change, and gives the part as it then is. */
  perform(api: Api, shell: Shell, at: Location): Promise<Have>;
}
