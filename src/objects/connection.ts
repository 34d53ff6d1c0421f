import type { Api, Client } from "../pve/api.ts";
import type { Shell } from "../pve/ssh/shell.ts";
import type { Attributes, StateOf } from "../schema/attributes.ts";
import type { Reporter } from "../schema/diagnostics.ts";
import type { ActionType, DataSourceType, ListType, Operation, ResourceType } from "../schema/resource.ts";
import type { KnownValues } from "../schema/values.ts";

/** What the configured provider hands to every resource. */
export interface Connection {
  readonly client: Client;
  /**
   * A client for root on a node outside the cluster, which the caller closes. `given` has `endpoint` and `password`, and
   * may have `fingerprint`, `ca_file` or `insecure`, all as in the provider block.
   */
  connectToNode(given: KnownValues, report: Reporter): Client;
  readonly shell: Shell;
  /** Where large files are kept on their way to the server. */
  readonly tmpDir: string;
  /** The login's own password, if it has one. The server asks for it again before it changes anyone's. */
  readonly password?: string;
  /** The provider's arguments, for the few that a dialect reads itself. */
  readonly arguments: KnownValues;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The tags that every guest has beside its own. */
  readonly defaultTags: readonly string[];
  /** Automatic VMIDs are drawn at random from this range, where it is set. */
  readonly randomVmIds?: { readonly start: number; readonly end: number };
}

export type Resource<S = KnownValues> = ResourceType<Connection, S>;
export type DataSource<S = KnownValues> = DataSourceType<Connection, S>;
export type Action<S = KnownValues> = ActionType<Connection, S>;
export type List<S = KnownValues> = ListType<Connection, S>;

export function apiOf(op: Operation<Connection>): Api {
  return op.provider.client.api(op);
}

/** Declares a resource whose callbacks see values of the types that its attributes declare. */
export function defineResource<A extends Attributes>(
  type: { readonly attributes: A } & Resource<StateOf<A>>,
): Resource {
  // The runtime holds every value to the attributes before a callback sees it.
  return type as Resource<object> as Resource;
}

/** Declares a data source whose callbacks see values of the types that its attributes declare. */
export function defineDataSource<A extends Attributes>(
  type: { readonly attributes: A } & DataSource<StateOf<A>>,
): DataSource {
  return type as DataSource<object> as DataSource;
}

/** Declares an action whose callbacks see values of the types that its attributes declare. */
export function defineAction<A extends Attributes>(type: { readonly attributes: A } & Action<StateOf<A>>): Action {
  return type as Action<object> as Action;
}

/** Declares a list resource whose callbacks see values of the types that its attributes declare. */
export function defineList<A extends Attributes>(type: { readonly attributes: A } & List<StateOf<A>>): List {
  return type as List<object> as List;
}
