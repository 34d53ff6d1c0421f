/** A value that the engine will know only at apply. */
export class Unknown {
  /** @param refinement What the engine already knows of it, opaque to all but the adapter that decoded it. */
  constructor(readonly refinement?: Uint8Array) {}
}

export const UNKNOWN: Unknown = new Unknown();

/** A plain value, free of any engine's types. `null` is "not set"; lists and sets are both arrays. */
export type Value = null | boolean | number | string | Unknown | readonly Value[] | Values;

/** An object or a map. */
export type Values = { readonly [name: string]: Value };

/** A value with no unknown at any depth, as all of a state is. */
export type KnownValue = null | boolean | number | string | readonly KnownValue[] | KnownValues;

export type KnownValues = { readonly [name: string]: KnownValue };

/** Attribute names, map keys and list indexes, from the root of a resource. */
export type Path = readonly (string | number)[];

export function isUnknown(value: unknown): value is Unknown {
  return value instanceof Unknown;
}

export function isList(value: KnownValue | undefined): value is readonly KnownValue[];
export function isList(value: unknown): value is readonly Value[];
export function isList(value: unknown): boolean {
  return Array.isArray(value);
}

export function isValues(value: KnownValue | undefined): value is KnownValues;
export function isValues(value: unknown): value is Values;
export function isValues(value: unknown): boolean {
  return typeof value === "object" && value !== null && !isList(value) && !isUnknown(value);
}

/** Whether there is no unknown at any depth. */
export function isKnown(value: Value | undefined): boolean {
  if (typeof value !== "object" || value === null) return true;
  return !isUnknown(value) && Object.values(value).every(isKnown);
}

/** Deep equality. A missing key differs from a null one. An unknown equals nothing, but what holds one equals itself. */
export function equal(a: Value | undefined, b: Value | undefined): boolean {
  if (typeof a !== "object" || a === null) return a === b;
  if (isUnknown(a) || isUnknown(b)) return false;
  if (a === b) return true;
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, index) => equal(item, b[index]));
  if (!isValues(a) || !isValues(b)) return a === b;
  const names = Object.keys(a);
  if (names.length !== Object.keys(b).length) return false;
  for (const name of names) if (!equal(a[name], b[name])) return false;
  return true;
}

export function mapValues<T, U>(
  values: Readonly<Record<string, T>>,
  transform: (value: T, name: string) => U,
): Record<string, U> {
  // This runs over every attribute several times a call, where going through entries took a tenth of a plan's CPU.
  let result: Record<string, U> = {};
  for (const name of Object.keys(values)) {
    const value = transform(values[name] as T, name);
    if (name === "__proto__") result = { ...result, [name]: value };
    else result[name] = value;
  }
  return result;
}

export function unknownAsNull(value: Values): KnownValues;
export function unknownAsNull(value: Value): KnownValue;
export function unknownAsNull(value: Value): KnownValue {
  if (isUnknown(value)) return null;
  if (isList(value)) return value.map((item) => unknownAsNull(item));
  return isValues(value) ? mapValues(value, (item) => unknownAsNull(item)) : value;
}

/** The value at a path: null if the path leads nowhere, unknown if it crosses an unknown. */
export function valueAt(root: KnownValue | undefined, ...path: Path): KnownValue;
export function valueAt(root: Value | undefined, ...path: Path): Value;
export function valueAt(root: Value | undefined, ...path: Path): Value {
  let value: Value = root ?? null;
  for (const step of path) {
    if (value === null) return null;
    if (isUnknown(value)) return UNKNOWN;
    if (typeof step === "number") value = isList(value) ? (value[step] ?? null) : null;
    else value = isValues(value) && Object.hasOwn(value, step) ? (value[step] ?? null) : null;
  }
  return value;
}

/*
 * These give the same answer for unknown and unset. They are for code at plan that means to pass over an unknown,
 * because something else announces its worst case or the apply will look again.
 */

export function textIfKnown(root: Value | undefined, ...path: Path): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "string" ? value : undefined;
}

export function numberIfKnown(root: Value | undefined, ...path: Path): number | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "number" ? value : undefined;
}

export function flagIfKnown(root: Value | undefined, ...path: Path): boolean | undefined {
  const value = valueAt(root, ...path);
  return typeof value === "boolean" ? value : undefined;
}

/** The known strings of a list or set. */
export function textsIfKnown(root: Value | undefined, ...path: Path): string[] | undefined {
  const value = valueAt(root, ...path);
  return isList(value) ? value.filter((item) => typeof item === "string") : undefined;
}

/** The entries of a map; none if it is null or unknown. */
export function entriesIfKnown(root: Value | undefined, ...path: Path): [string, Value][] {
  const value = valueAt(root, ...path);
  return isValues(value) ? Object.entries(value) : [];
}

/* The same for states and for what an apply is given. Here nothing can only mean unset. */

type Accessor<T> = (root: KnownValue | undefined, ...path: Path) => T;

export const textAt: Accessor<string | undefined> = textIfKnown;
export const numberAt: Accessor<number | undefined> = numberIfKnown;
export const flagAt: Accessor<boolean | undefined> = flagIfKnown;
export const textsAt: Accessor<string[] | undefined> = textsIfKnown;

export function entriesAt(root: KnownValue | undefined, ...path: Path): [string, KnownValue][] {
  const value = valueAt(root, ...path);
  return isValues(value) ? Object.entries(value) : [];
}

/** The objects of a list or set. */
export function objectsAt(root: KnownValue | undefined, ...path: Path): KnownValues[] {
  const value = valueAt(root, ...path);
  return isList(value) ? value.filter((item) => isValues(item)) : [];
}

/** The paths of the unknowns in a value. */
export function unknownPaths(value: Value, base: Path = []): Path[] {
  if (isKnown(value)) return [];
  if (isUnknown(value)) return [base];
  if (isList(value)) return value.flatMap((item, index) => unknownPaths(item, [...base, index]));
  return isValues(value) ? Object.entries(value).flatMap(([name, item]) => unknownPaths(item, [...base, name])) : [];
}

/** A copy with another value at a path. Undefined takes an item out of its list. */
export function withValue(root: KnownValues, path: Path, value: KnownValue | undefined): KnownValues;
export function withValue(root: Values, path: Path, value: Value | undefined): Values;
export function withValue(root: Values, path: Path, value: Value | undefined): Values {
  const put = (outer: Value, [step, ...rest]: Path): Value => {
    if (step === undefined) return value ?? null;
    if (typeof step === "string") return { ...(isValues(outer) ? outer : {}), [step]: put(valueAt(outer, step), rest) };
    const items = isList(outer) ? outer : [];
    if (value === undefined && rest.length === 0) return items.toSpliced(step, 1);
    return items.toSpliced(step, 1, put(items[step] ?? null, rest));
  };
  const result = equal(valueAt(root, ...path), value) ? root : put(root, path);
  return isValues(result) ? result : root;
}

/** Spells a path as people write it: `disks.scsi0.size`, `disk[1].size`. */
export function formatPath(path: Path): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
}
