import type { Params } from "../pve/api.ts";
import { printProperties } from "../pve/formats/property-string.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../schema/attributes.ts";
import { codecOf } from "../schema/codecs.ts";
import { sameMeaning } from "../schema/meaning.ts";
import {
  entriesAt,
  equal,
  isList,
  type KnownValue,
  type KnownValues,
  unknownAsNull,
  valueAt,
} from "../schema/values.ts";
import type { Declaration, Row, Spelling } from "./declaration.ts";
import { type Leaf, optionsOf, textOf } from "./leaves.ts";

/** One key's value. An empty one means that the key must go. */
type Encoded = string | readonly string[];

/** The parameters that say all that is set. */
export function encodeAll(spelling: Spelling, leaves: readonly Leaf[], wanted: KnownValues): Record<string, Encoded> {
  const keys = [...new Set(leaves.map(({ key }) => key))];
  const entries = keys.map((key): [string, Encoded] => [key, encodeKey(spelling, key, leaves, wanted)]);
  return Object.fromEntries(entries.filter(([, value]) => value.length > 0));
}

export function hasChanged({ attribute, path, name }: Leaf, prior: KnownValues, wanted: KnownValues): boolean {
  if (attribute.writeOnly) return !equal(prior[`${name}_version`] ?? null, wanted[`${name}_version`] ?? null);
  return !sameMeaning(attribute, valueAt(prior, ...path), valueAt(wanted, ...path));
}

/** The parameters that take the server from `row` to `wanted`, touching only the keys of changed leaves. None if it is there. */
export function encodeChange(
  declaration: Declaration,
  leaves: readonly Leaf[],
  changed: readonly Leaf[],
  wanted: KnownValues,
  row: Row,
): Params {
  const set: Record<string, Encoded> = {};
  const cleared: Leaf[] = [];
  for (const leaf of new Map(changed.map((each) => [each.key, each])).values()) {
    const value = encodeKey(declaration, leaf.key, leaves, wanted, othersOptions(declaration, leaf.key, changed, row));
    const hidden = leaf.attribute.sensitive || leaf.attribute.writeOnly || declaration.unreadable?.includes(leaf.name);
    if (value.length > 0) set[leaf.key] = value;
    else if (hidden || textOf(row[leaf.key]) !== "") cleared.push(leaf);
  }
  if (Object.keys(set).length + cleared.length === 0) return {};
  return { ...carried(declaration, leaves, wanted, row, cleared), ...set, ...clearing(declaration, cleared) };
}

/** The sub-options that the server holds in a key and that this change does not concern. */
function othersOptions(spelling: Spelling, key: string, changed: readonly Leaf[], row: Row): Record<string, string> {
  const held = Object.entries(optionsOf(row[key], spelling.defaultOptions?.[key]));
  return Object.fromEntries(
    held.filter(([option, text]) => text !== "" && !changed.some((leaf) => leaf.key === key && leaf.option === option)),
  );
}

/** The unchanged keys that an update must carry all the same. */
function carried(
  declaration: Declaration,
  leaves: readonly Leaf[],
  wanted: KnownValues,
  row: Row,
  gone: Leaf[],
): Params {
  const all: Params = { ...declaration.fixed, ...encodeAll(declaration, leaves, wanted) };
  const changeable = leaves.filter(({ attribute }) => !attribute.replace).map(({ key }) => key);
  const keys = [...(declaration.resend ?? []), ...(declaration.unset === "omit" ? changeable : [])];
  const staying = keys.filter((key) => !gone.some((leaf) => leaf.key === key));
  return Object.fromEntries(staying.map((key) => [key, all[key] ?? (textOf(row[key]) || undefined)]));
}

function clearing({ unset = "delete" }: Declaration, cleared: readonly Leaf[]): Params {
  const keys = cleared.map(({ key }) => key);
  if (keys.length === 0) return {};
  if (unset === "delete") return { delete: keys.join(",") };
  if (unset === "delete-each") return { delete: keys };
  const blank = ({ attribute, option }: Leaf): Encoded =>
    option === undefined ? encodeValue(attribute, unknownAsNull(attribute.serverDefault ?? null)) : "";
  return Object.fromEntries(cleared.map((leaf) => [leaf.key, unset === "omit" ? undefined : blank(leaf)]));
}

function encodeKey(
  spelling: Spelling,
  key: string,
  leaves: readonly Leaf[],
  wanted: KnownValues,
  others: Record<string, string> = {},
): Encoded {
  const defaultOption = spelling.defaultOptions?.[key];
  const repeated = spelling.repeated?.includes(key);
  const own = leaves.filter((leaf) => leaf.key === key);
  const given = own
    .map(({ attribute, option, path }) => ({
      option,
      value: encodeValue(attribute, valueAt(wanted, ...path), repeated, defaultOption),
    }))
    .filter(({ value }) => value.length > 0);
  if (own.every(({ option }) => option === undefined)) return given[0]?.value ?? "";
  const options = Object.fromEntries(given.map(({ option, value }) => [option, String(value)]));
  return printProperties({ ...others, ...options }, defaultOption);
}

function encodeValue(attribute: Attribute, value: KnownValue, repeated = false, defaultOption?: string): Encoded {
  const { type, codec } = attribute;
  if (value === null) return "";
  if (codec || !("element" in type)) return codecOf(attribute).encode(value);
  const element = codecOf({ type: type.element, description: "" });
  if (type.kind === "map") {
    const given = entriesAt(value).filter(([, item]) => item !== null);
    return printProperties(Object.fromEntries(given.map(([key, item]) => [key, element.encode(item)])), defaultOption);
  }
  const items = isList(value) ? value : [];
  const nested = nestedAttributes(type);
  if (nested) return items.map((item) => encodeObject(nested, item, defaultOption));
  return repeated ? items.map((item) => element.encode(item)) : codecOf(attribute).encode(value);
}

function encodeObject(attributes: Attributes, value: KnownValue, defaultOption?: string): string {
  const options = Object.entries(attributes)
    .filter(([, child]) => child.api !== false && !child.output)
    .map(([name, child]) => [child.option ?? (child.api || name), String(encodeValue(child, valueAt(value, name)))]);
  return printProperties(Object.fromEntries(options.filter(([, text]) => text !== "")), defaultOption);
}
