import { type Attribute, type Attributes, emptyValue, nestedAttributes } from "../schema/attributes.ts";
import { codecOf } from "../schema/codecs.ts";
import { isZero, sameMeaning } from "../schema/meaning.ts";
import {
  isList,
  isValues,
  type KnownValues,
  mapValues,
  unknownAsNull,
  type Value,
  type Values,
  valueAt,
} from "../schema/values.ts";
import type { Row, Spelling } from "./declaration.ts";
import { childrenOf, type Leaf, leavesOf, optionsOf, textOf } from "./leaves.ts";

/**
 * The attributes that a server's row holds. `prior` decides between spellings of "not set", and supplies what the
 * server does not give back. Keys that no attribute declares are ignored.
 */
export function decodeRow(spelling: Spelling, row: Row, prior: KnownValues = {}): KnownValues {
  const leaves = leavesOf(spelling.attributes).filter(({ name }) => !spelling.unreadable?.includes(name));
  const decoded: Record<string, Value> = {};
  for (const [name, attribute] of Object.entries(spelling.attributes)) {
    const own = leaves.filter((leaf) => leaf.name === name);
    const [first] = own;
    if (!first || attribute.writeOnly) continue;
    const read = (leaf: Leaf): Value => decodeLeaf(spelling, leaf, row, prior);
    decoded[name] = childrenOf(attribute) ? assemble(attribute, own, read, prior[name] ?? null) : read(first);
  }
  return unknownAsNull(decoded);
}

/** A nested object exists if it did before, or if the server holds more for it than defaults. */
function assemble(attribute: Attribute, leaves: readonly Leaf[], read: (leaf: Leaf) => Value, prior: Value): Value {
  const children = leaves.map((leaf) => ({ leaf, value: read(leaf) }));
  const held = children.some(({ leaf, value }) => value !== null && !isImplied(leaf.attribute, value));
  const before = isList(prior) ? prior[0] : prior;
  if (!held && !isValues(before)) return emptyValue(attribute);
  const values = Object.fromEntries(children.map(({ leaf, value }) => [String(leaf.path.at(-1)), value]));
  const whole = { ...(isValues(before) ? before : {}), ...values };
  return attribute.type.kind === "object" ? whole : [whole];
}

function decodeLeaf(spelling: Spelling, { key, option, attribute, path }: Leaf, row: Row, prior: KnownValues): Value {
  const defaultOption = spelling.defaultOptions?.[key];
  const raw = option === undefined ? row[key] : optionsOf(row[key], defaultOption)[option];
  const before = valueAt(prior, ...path);
  // The secret of a write-only twin must not reach the state through the attribute that shares its key.
  const name = `${path.join(".")}_wo`;
  const twin = spelling.attributes[name]?.twin;
  const mayBeInUse = twin && (twin.versionOptional || valueAt(prior, `${name}_version`) !== null);
  if (mayBeInUse && before === null) return null;
  return decodeField(attribute, raw, before, defaultOption);
}

function decodeField(attribute: Attribute, raw: Value | undefined, prior: Value, defaultOption?: string): Value {
  const { codec } = attribute;
  if (prior !== null && codec?.accepts?.(codec.encode(prior), textOf(raw))) return prior;
  if (textOf(raw).trim() === "") return whenAbsent(attribute, prior);
  const value = decodeValue(attribute, raw ?? null, defaultOption);
  return prior === null && !alwaysHasValue(attribute) && isImplied(attribute, value) ? null : value;
}

function whenAbsent(attribute: Attribute, prior: Value): Value {
  if (attribute.sensitive) return prior;
  const implied = impliedValue(attribute);
  if (prior !== null && isCleared(attribute, prior)) return prior;
  if (implied === undefined) return isZero(prior) ? prior : null;
  return alwaysHasValue(attribute) || sameMeaning(attribute, prior, implied) ? implied : null;
}

/** An empty text or list is how a configuration says "not set" to a server that then holds nothing. */
function isCleared(attribute: Attribute, value: Value): boolean {
  return attribute.type.kind !== "boolean" && attribute.type.kind !== "number" && isZero(value);
}

function alwaysHasValue({ computed, output, required, default: fallback }: Attribute): boolean {
  return Boolean(computed || output || required) || fallback !== undefined;
}

/** What a field is when the server holds nothing for it. */
function impliedValue(attribute: Attribute): Value | undefined {
  return attribute.serverDefault === undefined ? attribute.default : attribute.serverDefault;
}

export function isImplied(attribute: Attribute, value: Value): boolean {
  const implied = impliedValue(attribute);
  return implied !== undefined && sameMeaning(attribute, value, implied);
}

function decodeValue(attribute: Attribute, raw: Value, defaultOption?: string): Value {
  const { type, codec } = attribute;
  if (codec || !("element" in type)) return sound(codecOf(attribute).decode(textOf(raw)));
  const element = (item: Value): Value => sound(codecOf({ type: type.element, description: "" }).decode(textOf(item)));
  if (type.kind === "map") return mapValues(optionsOf(raw, defaultOption), element);
  const nested = nestedAttributes(type);
  if (nested) return (isList(raw) ? raw : [raw]).map((item) => decodeObject(nested, optionsOf(item, defaultOption)));
  return isList(raw) ? raw.map(element) : codecOf(attribute).decode(textOf(raw));
}

function decodeObject(attributes: Attributes, options: Values): Values {
  return mapValues(attributes, (child, name) => decodeField(child, options[child.option ?? (child.api || name)], null));
}

function sound(value: Value): Value {
  return Number.isNaN(value) ? null : value;
}
