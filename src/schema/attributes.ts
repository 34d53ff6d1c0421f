import { type KnownValue, mapValues, type Value } from "./values.ts";

export type Type =
  | { readonly kind: "string" | "boolean" }
  | { readonly kind: "number"; readonly integer: boolean }
  | { readonly kind: "list" | "set" | "map"; readonly element: Type }
  | { readonly kind: "object"; readonly attributes: Attributes };

/** How a value is spelled for the server. Plan, apply, read and import all go through the one codec of a field. */
export interface Codec<T = Value> {
  encode(value: T): string;
  decode(text: string): T;
  /** Maps all spellings of one meaning to one text. Without it, texts are compared as they are. */
  normalize?(text: string): string;
  /** Whether the server's text is a faithful result of writing ours, where the server rounds or adds to it. */
  accepts?(written: string, held: string): boolean;
}

/** The kinds of object that an attribute can name, for `drover adopt` to write a reference in place of the name. */
export type Referent =
  | "guest"
  | "storage"
  | "pool"
  | "user"
  | "group"
  | "role"
  | "token"
  | "interface"
  | "zone"
  | "vnet"
  | "controller"
  | "fabric"
  | "securityGroup"
  | "alias"
  | "ipSet"
  | "haGroup"
  | "haResource"
  | "pciMapping"
  | "usbMapping"
  | "dirMapping"
  | "target";

export interface Options<T = Value> {
  readonly required?: boolean;
  /** The provider supplies it when the configuration does not. It keeps its prior value unless `volatile`. */
  readonly computed?: boolean;
  /** Only the provider sets it. */
  readonly output?: boolean;
  /** A computed value that turns unknown whenever the resource is updated. */
  readonly volatile?: boolean;
  /** Planned when the configuration is silent. It makes the attribute computed, except in a legacy resource. */
  readonly default?: T;
  /** Hidden in plans, logs and diagnostics, and a secret under Pulumi. */
  readonly sensitive?: boolean;
  /** Reaches create and update, and is never planned or stored. */
  readonly writeOnly?: boolean;
  /** It is the write-only form of a sibling. Only `withTwin` sets this. */
  readonly twin?: { readonly of: string; readonly required: boolean; readonly versionOptional: boolean };
  /** A warning for those who set it. */
  readonly deprecated?: string;
  /** A text that may be a bare number, as a size may. Pulumi's TypeScript SDK then takes either. */
  readonly numeric?: boolean;
  /** A change replaces the resource. */
  readonly replace?: boolean;

  /** Objects are nested attributes unless they are declared as blocks, or as plain types with no flags of their own. */
  readonly syntax?: "block" | "plain";
  /** The sibling block that this one repeats for another slot. Only that one is described. */
  readonly like?: string;
  readonly minItems?: number;
  readonly maxItems?: number;
  /** The list may hold nulls, which its codec and check skip. */
  readonly sparse?: boolean;

  /** These three hold a scalar, or each element of a collection of scalars. */
  readonly oneOf?: readonly (string | number)[];
  readonly min?: number;
  readonly max?: number;
  /** Sibling attributes that cannot be set beside this one. */
  readonly conflicts?: readonly string[];
  /** Says what is wrong with a wholly known value, and what would be right. */
  check?(value: T): string | undefined;
  /** The same, for each key of a map. */
  checkKey?(key: string): string | undefined;
  /** Whether two known values mean the same, where the codec cannot tell. */
  same?(a: T, b: T): boolean;

  /** Other objects know this one by this attribute, as an object of that kind. */
  readonly names?: Referent;
  /** What the value, or each of its elements, may name. The name may have a prefix, as in `/pool/{pool}`. */
  readonly refersTo?: readonly `${string}{${Referent}}`[];

  /** The server's parameter or config key; `false` for a setting that only steers the provider. */
  readonly api?: string | false;
  /** The sub-option, when the key is a property string. */
  readonly option?: string;
  readonly codec?: Codec<T>;
  /**
   * What the server assumes when it holds nothing. It is compared, and never sent.
   * Null names no value, and says only that holding nothing is not the same as holding `false` or 0.
   */
  readonly serverDefault?: T | null;
  /** The first Proxmox VE version that has it, as `"9.0"`. */
  readonly since?: string;
  /** The first Proxmox VE version that no longer has it. */
  readonly until?: string;
}

/** Everything there is to know about one field. */
export interface Attribute extends Options {
  readonly type: Type;
  readonly description: string;
}

export type Attributes = Readonly<Record<string, Attribute>>;

/** An attribute that remembers its value's type for {@link StateOf}. */
export interface Field<T> extends Attribute {
  readonly inferred?: T;
}

/** The type of a resource's wholly known values. */
export type StateOf<A extends Attributes> = { readonly [K in keyof A]: A[K] extends Field<infer T> ? T : KnownValue };

type Declared<T, O> = Field<O extends { required: true } | { default: unknown } ? T : T | null>;

/** Declares a field of one type, from its description and options. */
export type Declare<T> = <const O extends Options<T> = Options<T>>(description: string, options?: O) => Declared<T, O>;

function declare<T>(type: Type): Declare<T> {
  // Options<T> is sound as Options<Value>, because callbacks only ever see values that passed the type check.
  return (description, options) => ({ ...(options as Options | undefined), type, description });
}

/** A {@link Type} that remembers its value's type. */
export type TypeOf<T> = Type & { readonly inferred?: T };

export const types = {
  string: { kind: "string" } as TypeOf<string>,
  integer: { kind: "number", integer: true } as TypeOf<number>,
  number: { kind: "number", integer: false } as TypeOf<number>,
  boolean: { kind: "boolean" } as TypeOf<boolean>,
  list: <T>(element: TypeOf<T>): TypeOf<readonly T[]> => ({ kind: "list", element }),
  set: <T>(element: TypeOf<T>): TypeOf<readonly T[]> => ({ kind: "set", element }),
  map: <T>(element: TypeOf<T>): TypeOf<Readonly<Record<string, T>>> => ({ kind: "map", element }),
  object: <A extends Attributes>(attributes: A): TypeOf<StateOf<A>> => ({ kind: "object", attributes }),
};

export const text: Declare<string> = declare(types.string);
export const integer: Declare<number> = declare(types.integer);
export const decimal: Declare<number> = declare(types.number);
export const flag: Declare<boolean> = declare(types.boolean);
export const textList: Declare<readonly string[]> = declare(types.list(types.string));
export const textSet: Declare<readonly string[]> = declare(types.set(types.string));
export const textMap: Declare<Readonly<Record<string, string>>> = declare(types.map(types.string));

/** A field of any type: `field(types.map(types.object({ … })), "Disks by slot.")`. */
export function field<T, const O extends Options<T> = Options<T>>(
  type: TypeOf<T>,
  description: string,
  options?: O,
): Declared<T, O> {
  return declare<T>(type)(description, options);
}

/** One nested object. */
export function object<A extends Attributes, const O extends Options<StateOf<A>> = Options<StateOf<A>>>(
  description: string,
  attributes: A,
  options?: O,
): Declared<StateOf<A>, O> {
  return field(types.object(attributes), description, options);
}

/** A list of blocks, which is empty rather than null when none is written. `maxItems: 1` makes the peers' single block. */
export function blocks<A extends Attributes>(
  description: string,
  attributes: A,
  options?: Options<readonly StateOf<A>[]>,
): Field<readonly StateOf<A>[]> {
  return field(types.list(types.object(attributes)), description, { syntax: "block", ...options }) as Attribute;
}

const entryLists = new WeakMap<Attributes, readonly (readonly [string, Attribute])[]>();

/** The attributes with their names. The list is made once, since every call from an engine walks it several times. */
export function declaredIn(attributes: Attributes): readonly (readonly [string, Attribute])[] {
  const known = entryLists.get(attributes);
  if (known) return known;
  const entries = Object.entries(attributes);
  entryLists.set(attributes, entries);
  return entries;
}

/**
 * An object with a value for each attribute, in their order. If `before` is that already, it is given back itself.
 * Most calls from an engine change nothing, and what is shared is neither copied nor compared again.
 */
export function mapAttributes<V>(
  attributes: Attributes,
  before: Readonly<Record<string, unknown>> | null,
  transform: (attribute: Attribute, name: string) => V,
): Readonly<Record<string, V>> {
  const declared = declaredIn(attributes);
  const names = Object.keys(before ?? {});
  const alike = names.length === declared.length && declared.every(([name], index) => name === names[index]);
  if (!before || !alike) return mapValues(attributes, transform);
  let changed: Record<string, unknown> | undefined;
  for (const [name, attribute] of declared) {
    const value = transform(attribute, name);
    if (value === before[name]) continue;
    changed ??= { ...before };
    changed[name] = value;
  }
  return (changed ?? before) as Record<string, V>;
}

/** The attributes of an object, or of the objects in a collection. */
export function nestedAttributes(type: Type): Attributes | undefined {
  if (type.kind === "object") return type.attributes;
  return "element" in type && type.element.kind === "object" ? type.element.attributes : undefined;
}

/** What stands for "not set": null, but for a collection of blocks, which the engines keep empty instead. */
export function emptyValue(attribute: Attribute): KnownValue {
  return attribute.syntax === "block" && attribute.type.kind !== "object" ? [] : null;
}
