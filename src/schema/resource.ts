import type { Attributes } from "./attributes.ts";
import type { Reporter } from "./diagnostics.ts";
import type { PrivateStore } from "./private-data.ts";
import type { KnownValues, Path, Value, Values } from "./values.ts";

/** One call from an engine. `P` is what the provider's `configure` made. */
export interface Operation<P> extends Reporter {
  readonly provider: P;
  /** Aborted when the user cancels the run. */
  readonly signal: AbortSignal;
  /** Reach it through a `privateEntry`. */
  readonly private: PrivateStore;
  /** Tells the user what a long operation is doing. */
  progress(text: string): void;
  /**
   * Names the state to save should the operation fail from here on. In create, call it as soon as the object exists;
   * the values fill the plan's unknowns. In update they are laid over the prior state.
   */
  record(state: Values): void;
  /** In a plan, says what it has told the user beyond the attributes, in the resource's own terms. */
  announce(effects: readonly string[]): void;
  /** In an update and in `checkReplacement`, what the plan announced, if it did. */
  readonly announced?: readonly string[];
}

/** A change being planned. All of it may hold unknowns, at any depth, except `prior`. */
export interface Change {
  /** Null when the resource is to be created. */
  readonly prior: KnownValues | null;
  /** What the user wrote, write-only values included. */
  readonly config: Values;
  /** What the declarations alone make of it. Assign to change it. */
  planned: Values;
  /** The attributes that force a replacement. Assign to change it. */
  replace: readonly Path[];
}

/** A change being applied. */
export interface Application<S = KnownValues> {
  /** The plan, with write-only values put in and null for every unknown. */
  readonly wanted: S;
  /** The plan as it was shown. */
  readonly planned: Values;
  /** The configuration that the plan was made from, which holds the prior value of whatever is ignored. */
  readonly config: Values;
  /** The same as the user wrote it, without regard to `ignore_changes`. */
  readonly written?: Values;
}

/** Some of the values of `S`. A type with no `S` of its own may return any; the runtime takes an unknown as null. */
export type Returned<S> = { readonly [K in keyof S]?: string extends K ? Value : S[K] };

/** A state of another resource type, from a `moved` block. */
export interface MovedState {
  readonly type: string;
  readonly version: number;
  /** As stored, and held to no schema. */
  readonly state: KnownValues;
}

/**
 * A resource, for every engine. `S` is the type of its known values (`StateOf<typeof attributes>`).
 * Create and update need return only computed values: the result is the plan, with its unknowns taken from them.
 */
export interface ResourceType<P, S = KnownValues> extends DeclaredType {
  /** The version of its stored shape; 0 if omitted. */
  readonly version?: number;
  /** The attributes that identify it, for import by identity. Their values joined by `/` make an import ID. */
  readonly identity?: readonly string[];
  /** An example of an import ID, for the docs and for errors. */
  readonly importExample?: string;

  /** Refines the plan, warns and refuses. The provider is undefined while its own arguments are unknown. */
  plan?(change: Change, op: Operation<P | undefined>): Promise<void> | void;
  /**
   * Refuses to delete a resource whose successor could not be made. `successor` is that creation as it was planned,
   * with its secrets unknown. The plan of such a type's replacement also shows the warnings of the creation.
   */
  checkReplacement?(successor: Change, prior: S, op: Operation<P>): Promise<void>;
  /** Warns of or refuses a planned destroy. */
  planDelete?(prior: S, op: Operation<P | undefined>): Promise<void> | void;
  create(change: Application<S>, op: Operation<P>): Promise<Returned<S>>;
  /** Null only on proof of absence. What it omits carries over, and so does the spelling of what means the same. */
  read(prior: S, op: Operation<P>): Promise<Returned<S> | null>;
  /** May be omitted when every attribute either replaces the resource or only steers the provider. */
  update?(change: Application<S> & { readonly prior: S }, op: Operation<P>): Promise<Returned<S>>;
  delete(prior: S, op: Operation<P>): Promise<void>;
  /** Gives at least what `read` needs, which follows. Attributes that it omits take their defaults. */
  import?(id: string, op: Operation<P>): Promise<Returned<S>> | Returned<S>;
  /** Reshapes a stored state of any version. Attributes are then dropped, added and coerced to fit the schema. */
  upgrade?(state: KnownValues, version: number): Values;
  /** Takes over another type's state, or returns undefined. The provider is not configured; `read` follows. */
  move?(source: MovedState, op: Operation<undefined>): Values | undefined;
  /** Pulumi's ID, which `import` must accept. If omitted it is the `id` attribute. */
  id?(state: S): string;
  /** Programs refer to it by `id`. Pulumi cannot change an ID in an update, so there a new one is created first instead. */
  readonly referredToById?: boolean;
  /** Whether two of these can exist at once, so that a replacement may be created first. If omitted they cannot. */
  coexists?(config: Values): boolean;
}

/** What every kind of type declares. */
export interface DeclaredType {
  /** One sentence, then any further paragraphs. */
  readonly description: string;
  readonly attributes: Attributes;
  /** Keeps the peers' SDK rules: defaults without `computed`, and null the same as `""`, `0`, `false` and `[]`. */
  readonly legacy?: boolean;
  readonly deprecated?: string;
  /** Rules that span attributes. There is no server yet, and any value may be unknown. */
  validate?(config: Values, report: Reporter): void;
}

/** A data source, or an ephemeral resource, whose result the engine never stores. */
export interface DataSourceType<P, S = KnownValues> extends DeclaredType {
  /** Returns the computed values. Defaults are already filled in. */
  read(config: S, op: Operation<P>): Promise<Returned<S>>;
}

/** Work that leaves no state. Terraform starts it on request, or at an event in a resource's life. */
export interface ActionType<P, S = KnownValues> extends DeclaredType {
  /** Warns and refuses. The provider is undefined while its own arguments are unknown. */
  plan?(config: Values, op: Operation<P | undefined>): Promise<void> | void;
  /** Defaults are already filled in. The user sees each `op.progress` as it comes. */
  invoke(config: S, op: Operation<P>): Promise<void>;
}

/** An object that a list found. */
export interface Listed {
  readonly displayName: string;
  /** The identity's attributes, and with `whole` all that a configuration of the object would say. */
  readonly state: KnownValues;
}

/** Finds objects to import into the resource of the same name, which needs an identity. Its attributes are filters. */
export interface ListType<P, S = KnownValues> extends DeclaredType {
  list(config: S, op: Operation<P>, wanted: { readonly whole: boolean; readonly limit: number }): AsyncIterable<Listed>;
}

export interface Kinds<P> {
  resources: ResourceType<P>;
  dataSources: DataSourceType<P>;
  actions: ActionType<P>;
  listResources: ListType<P>;
  ephemeralResources: DataSourceType<P>;
}

export type Kind = keyof Kinds<unknown>;

/** What one type of each kind is called. */
export const NOUNS: Readonly<Record<Kind, string>> = {
  resources: "resource",
  dataSources: "data source",
  actions: "action",
  listResources: "list resource",
  ephemeralResources: "ephemeral resource",
};

export const KINDS = Object.keys(NOUNS) as readonly Kind[];

/** One value for each kind. */
export function byKind<T>(make: (kind: Kind) => T): Record<Kind, T> {
  return Object.fromEntries(KINDS.map((kind) => [kind, make(kind)])) as Record<Kind, T>;
}

/** Types by their Terraform name. Each is loaded on first use, so that a run pays only for what it needs. */
export type Catalog<T> = Readonly<Record<string, () => Promise<T>>>;

export type Catalogs<P> = { readonly [K in Kind]: Catalog<Kinds<P>[K]> };

/** The process around the provider. */
export interface Host {
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Writes to the engine's log. The caller has taken the secrets out. */
  log(level: "debug" | "info" | "warn", text: string): void;
}

export interface ProviderType<P> extends DeclaredType, Catalogs<P> {
  readonly version: string;
  /** The arguments that Terraform is to ask the user for, which it does for those that a schema calls required. */
  prompts?(env: Host["env"]): readonly string[];
  /** Called with wholly known arguments. It sends nothing: the first request logs in. */
  configure(config: KnownValues, host: Host, report: Reporter): Promise<P> | P;
}
