import type { Location } from "../guest/guest.ts";
import type { Api, Params } from "../pve/api.ts";
import type { Attributes } from "../schema/attributes.ts";
import type { Operation } from "../schema/resource.ts";
import type { KnownValues } from "../schema/values.ts";
import type { Connection, Resource } from "./connection.ts";
import type { Use } from "./in-use.ts";

/** An object as the server gives it. Numbers and flags come as either numbers or texts. */
export type Row = KnownValues;

/** A text with attribute names in braces, as `/nodes/{node_name}/dns`, or a function for what that cannot say. */
export type Template<S = KnownValues> = string | Bivariant<S, string>;

type Bivariant<S, R> = { call(state: S): R }["call"];

/** One write, as hooks see it. */
export interface Write<S = KnownValues> {
  readonly kind: "create" | "update" | "delete";
  /** What is wanted; in a delete, what there is. */
  readonly state: S;
  /** Null in a create. */
  readonly prior: S | null;
  /** In the delete that ends a change of `home`, what has taken its place. */
  readonly successor?: S;
  readonly api: Api;
  readonly op: Operation<Connection>;
}

/** What `drover adopt --all` knows when it looks for objects. */
export interface Surroundings {
  readonly api: Api;
  /** Those that are online. */
  readonly nodes: readonly string[];
  /** The guests that the configuration has or gets, by VMID, each with what its own resource says. */
  readonly guests: ReadonlyMap<number, Location & { readonly inputs: KnownValues }>;
}

/** How objects are found, where listing the collection, on each node if its path has `{node_name}`, does not do. */
export interface Adoption<S = KnownValues> {
  /** The list to read in place of the collection. */
  readonly list?: Template<S>;
  /** The values for the list's or the singleton's path, once for each time that it is to be read. */
  places?(around: Surroundings): KnownValues[];
  /** Replaces all of that. It gives the attributes of each object's ID. */
  find?(around: Surroundings): Promise<KnownValues[]>;
  /** Whether Proxmox itself made it, or an attribute of a guest stands for it. */
  leaveOut?(row: Row, around: Surroundings): boolean;
  /** Attributes that are not written. */
  readonly omit?: readonly string[];
}

/** How attributes are spelled for the server, where their own declarations cannot say. */
export interface Spelling {
  readonly attributes: Attributes;
  /** Server keys that take a list as a repeated parameter. Lists of objects always do. */
  readonly repeated?: readonly string[];
  /** For each property string that has one, the sub-option that may go unnamed. */
  readonly defaultOptions?: Readonly<Record<string, string>>;
  /** Attributes that the server takes and never gives back. Sensitive ones need no mention unless they come back masked. */
  readonly unreadable?: readonly string[];
}

/**
 * A server object whose life cycle follows from its attributes. An attribute goes to the server key `api`, or else its own
 * name; with `option`, to that sub-option of the key. The children of a nested object (or of a single block) are the
 * sub-options of its key, unless they name a key of their own. A list of objects is a repeated property string, and a
 * map is one property string. A `codec` overrides all of that. `api: false` leaves an attribute to the hooks.
 * A write-only attribute is sent at creation, and again when the attribute `<name>_version` changes.
 */
export interface Declaration<S = KnownValues>
  extends Spelling,
    Pick<
      Resource<S>,
      "description" | "identity" | "legacy" | "deprecated" | "version" | "validate" | "upgrade" | "plan" | "planDelete"
    > {
  /** What messages call it: "group". */
  readonly noun: string;
  /** The first Proxmox VE version that has the type, and the first that no longer does. */
  readonly since?: string;
  readonly until?: string;
  /** Ends the refusal of a version that lacks the type: what to use there. */
  readonly instead?: string;

  /** The value of the `id` attribute. */
  readonly id: Template<S>;
  /** The import ID, and Pulumi's ID, where it is not `id`. */
  readonly importId?: Template<S>;
  /** Reads an import ID where its template cannot. Undefined refuses it. */
  parseId?(id: string): Partial<S> | undefined;
  readonly importExample: string;

  /** The object's own path: GET reads it, PUT changes it, DELETE removes it. Attributes named in a path are not sent again. */
  readonly path: Template<S>;
  /** Where POST creates it. Without one it is a singleton: it always exists, and creating it is a change. */
  readonly collection?: Template<S>;
  /** For an object with no GET of its own: the list to look in, and the attributes that tell it from the others. */
  readonly listed?: { readonly path: Template<S>; readonly by: readonly string[] };
  readonly readParams?: Params;
  /** Sent at creation, as `{ type: "nfs" }`. An object that reads back with another value is of another resource type. */
  readonly fixed?: Readonly<Record<string, string>>;
  /** Server keys that every update must carry, changed or not. They may be `fixed` ones. */
  readonly resend?: readonly string[];
  /**
   * How a key is cleared: by the `delete` parameter (the default; `delete-each` repeats it), by an empty value (or the
   * `serverDefault`), or by omission from an update that carries every key.
   */
  readonly unset?: "delete" | "delete-each" | "empty" | "omit";
  /** Computed attributes that keep their value when the configuration drops them, as the server cannot unset them. */
  readonly kept?: readonly string[];
  /** Updates carry the digest of the read that they are based on, and are worked out afresh if it is stale. */
  readonly digest?: boolean;
  /** Writes start tasks. */
  readonly tasks?: boolean;
  /** Settings (all, or these) that are someone else's while the configuration does not mention them: no drift, never cleared. */
  readonly sharedWithOthers?: boolean | readonly string[];
  /** Creating one that exists takes it over. Only for mere relations, which hold nothing to lose. */
  readonly adopts?: boolean;
  /**
   * What holds the object, for one that can vanish with something else in the same run, or move with no replacement.
   * An update restores what it finds gone, in whole or in part. One that changes the home creates the object there,
   * and then removes the old one.
   */
  home?(state: S): string;
  /** What can depend on it. A plan that destroys or replaces it names all that does. */
  usedAs?(state: S): Use;
  /** The milliseconds that an operation may take, where the user can say. */
  timeout?(state: S, kind: Write["kind"] | "read"): number | undefined;
  /** What destroying a singleton does to the settings that it held. It leaves them by default. */
  readonly onDestroy?: "keep" | "unset";
  /** `drover adopt --all` writes whatever has a collection, unless this is false, and a singleton only if this is set. */
  readonly adopt?: Adoption<S> | false;

  /** Replaces the read. Undefined must be proof of absence; so is an `absent` error. */
  fetch?(state: S, api: Api): Promise<Row | undefined>;
  /** Reshapes what the server gave before it is decoded. Undefined counts as absent. */
  reshape?(row: Row): Row | undefined;
  /** Gives the attributes that no key holds. `state` has the decoded ones laid over the prior ones. */
  derive?(row: Row, state: S, api: Api): Promise<Partial<S>> | Partial<S>;
  /** Has the last word on the parameters of a write, deletes included. An update left with none is not sent. */
  params?(params: Params, write: Write<S>): Promise<Params> | Params;
  /** Replaces the request of one kind of write. Create may return attributes that only its reply holds. */
  readonly send?: {
    create?(params: Params, write: Write<S>): Promise<Partial<S> | undefined>;
    update?(params: Params, write: Write<S>): Promise<unknown>;
    delete?(params: Params, write: Write<S>): Promise<unknown>;
  };
  /**
   * Runs around each write, for further requests or for a staged system's apply. It is called even when no key changed;
   * `perform` tells whether it wrote. Once `perform` has returned from a create, a failure still saves the state.
   */
  around?(perform: () => Promise<boolean>, write: Write<S>): Promise<unknown>;
}
