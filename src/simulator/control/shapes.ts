/** Readers that turn what a person wrote into typed values, or say where it is wrong. */
import { parseSize } from "../core/text.ts";
import { DescriptionError, type Keys } from "./description.ts";

export type Shape<T> = (value: unknown, keys: Keys) => T;
type Required<T> = Shape<T> & { readonly required: true };

/** A reader for every key of `T`, so that the type and its reader cannot drift apart. */
type Fields<T> = { readonly [K in keyof T]-?: undefined extends T[K] ? Shape<NonNullable<T[K]>> : Required<T[K]> };

export function refuse(value: unknown, keys: Keys, wanted: string): never {
  const kind = Array.isArray(value) ? "a list" : "a mapping";
  const found = value === null ? "nothing" : typeof value === "object" ? kind : JSON.stringify(value);
  throw new DescriptionError(keys, `expected ${wanted}, found ${found}`);
}

export function required<T>(shape: Shape<T>): Required<T> {
  return Object.assign((value: unknown, keys: Keys) => shape(value, keys), { required: true as const });
}

export const scalar: Shape<string | number | boolean> = (value, keys) =>
  typeof value === "string" || typeof value === "number" || typeof value === "boolean"
    ? value
    : refuse(value, keys, "a single value");

export const text: Shape<string> = (value, keys) => String(scalar(value, keys));

export function matching(pattern: RegExp, wanted: string): Shape<string> {
  return (value, keys) => pattern.exec(text(value, keys).trim())?.[0] ?? refuse(value, keys, wanted);
}

export const flag: Shape<boolean> = (value, keys) =>
  /^(true|yes|on|1)$/i.test(matching(/^(true|false|yes|no|on|off|1|0)$/i, "true or false")(value, keys));

export function number(min: number, max = Infinity, whole = true): Shape<number> {
  const wanted = `a ${whole ? "whole " : ""}number ${max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`}`;
  const written = matching(/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i, wanted);
  return (value, keys) => {
    const read = Number(written(value, keys));
    return read >= min && read <= max && (!whole || Number.isInteger(read)) ? read : refuse(value, keys, wanted);
  };
}

/** Bytes, from `64G`, `64 GiB`, `64gb` or a bare number of them. */
export const size: Shape<number> = (value, keys) => {
  const plain = text(value, keys).replace(/\s/g, "").toUpperCase().replace(/I?B$/, "");
  return parseSize(plain) ?? refuse(value, keys, "a size such as 512M or 64G");
};

export function oneOf<const T extends string | number>(choices: readonly T[]): Shape<T> {
  return (value, keys) =>
    choices.find((choice) => String(choice).toLowerCase() === text(value, keys).trim().toLowerCase()) ??
    refuse(value, keys, `one of ${choices.join(", ")}`);
}

export function listOf<T>(item: Shape<T>): Shape<T[]> {
  return (value, keys) =>
    Array.isArray(value) ? value.map((each, index) => item(each, [...keys, index])) : refuse(value, keys, "a list");
}

/** A list, or one text with commas between the items, as Proxmox writes it. */
export function wordsOf<T>(item: Shape<T>): Shape<T[]> {
  return (value, keys) =>
    listOf(item)(Array.isArray(value) ? value : (text(value, keys).match(/[^\s,;]+/g) ?? []), keys);
}

function entriesOf(value: unknown, keys: Keys): [string, unknown][] {
  const isMapping = typeof value === "object" && value !== null && !Array.isArray(value);
  return isMapping ? Object.entries(value) : refuse(value, keys, "a mapping of keys to values");
}

export function mapOf<T>(item: Shape<T>): Shape<Record<string, T>> {
  return (value, keys) =>
    Object.fromEntries(entriesOf(value, keys).map(([key, each]) => [key, item(each, [...keys, key])]));
}

/** A mapping with fixed keys. One whose value is empty counts as not given. */
export function record<T>(fields: Fields<T>): Shape<T> {
  const shapes = new Map(Object.entries<Shape<unknown>>(fields));
  const bare = (key: string): string => key.toLowerCase().replace(/[-_]|s$/g, "");
  const unknown = (key: string, keys: Keys): never => {
    const known = [...shapes.keys()];
    const meant = known.find((name) => bare(name) === bare(key));
    const advice = meant ? `did you mean ${meant}?` : `the keys here are ${known.join(", ")}`;
    throw new DescriptionError([...keys, key], `unknown key; ${advice}`);
  };
  return (value, keys) => {
    const read: Record<string, unknown> = {};
    for (const [key, each] of entriesOf(value, keys)) {
      const shape = shapes.get(key) ?? unknown(key, keys);
      if (each !== null) read[key] = shape(each, [...keys, key]);
    }
    for (const [key, shape] of shapes) {
      if ("required" in shape && !(key in read)) throw new DescriptionError(keys, `${key} is missing`);
    }
    return read as T;
  };
}
