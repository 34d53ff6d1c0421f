import { emptyValue, type Type } from "../../schema/attributes.ts";
import { isZero, sameMeaning } from "../../schema/meaning.ts";
import { camelCase } from "../../schema/pulumi.ts";
import {
  equal,
  isList,
  isUnknown,
  isValues,
  mapValues,
  type Path,
  type Value,
  type Values,
} from "../../schema/values.ts";
import { type Property, plural, type Shape } from "./shape.ts";

/** Between the attributes that resources declare and the properties that Pulumi holds. */

/** Hears of a property that the shape cannot take, by its path under Pulumi's names. */
export type Refuse = (path: Path, reason: string) => void;

type Convert = (shape: Shape, values: Values, path: Path) => Values;

/** Applies `object` to each object within a value, and `scalar` to the rest. What has the wrong type is left for validation. */
function within(property: Property, value: Value, path: Path, object: Convert, scalar = keep): Value {
  const visit = (type: Type, item: Value, at: Path): Value => {
    if (type.kind === "object") return isValues(item) && property.nested ? object(property.nested, item, at) : item;
    if (!("element" in type)) return scalar(type, item);
    if (type.kind === "map") {
      return isValues(item) ? mapValues(item, (each, key) => visit(type.element, each, [...at, key])) : item;
    }
    if (!isList(item)) return item;
    const items = item.map((each, index) => visit(type.element, each, [...at, index]));
    return type.kind === "set"
      ? items.filter((each, index) => !items.slice(0, index).some((seen) => equal(seen, each)))
      : items;
  };
  return visit(property.type, value, path);
}

function keep(_type: Type, value: Value): Value {
  return value;
}

/** The conversions that Terraform makes, so that `size: 20` and `vmId: other.id` mean what they do there. */
function coerce(type: Type, value: Value): Value {
  if (type.kind === "string") return typeof value === "number" || typeof value === "boolean" ? String(value) : value;
  if (typeof value !== "string") return value;
  if (type.kind === "number") return /^-?\d+(\.\d+)?$/.test(value.trim()) ? Number(value) : value;
  return value === "true" || value === "false" ? value === "true" : value;
}

function asAttribute(property: Property, value: Value): Value {
  if (value === null) return emptyValue(property.attribute);
  return property.single && !isUnknown(value) ? [value] : value;
}

function asProperty(property: Property, value: Value): Value {
  return property.single && isList(value) ? (value[0] ?? null) : value;
}

/** A program's inputs as a configuration, which has every attribute. */
export function toConfig(shape: Shape, inputs: Values, refuse: Refuse = () => {}, base: Path = []): Values {
  const config: Record<string, Value> = {};
  for (const { key, attribute } of shape.properties) config[key] = emptyValue(attribute);
  const given = new Map<Property, string>();
  for (const [name, value] of Object.entries(inputs)) {
    // The engine and the bridge keep notes of their own under names that start so.
    if (value === null || name.startsWith("__")) continue;
    const [property, path] = [shape.byName.get(name), [...base, name]];
    if (!property) refuse(path, noSuchProperty(shape, name));
    else if (given.has(property)) refuse(path, `It is another name for ${given.get(property)}. Remove one of the two.`);
    else {
      given.set(property, name);
      const nested: Convert = (inner, values, at) => toConfig(inner, values, refuse, at);
      config[property.key] = asAttribute(property, within(property, value, path, nested, coerce));
    }
  }
  return config;
}

function noSuchProperty(shape: Shape, name: string): string {
  const inputs = shape.properties.filter(({ input }) => input);
  const loose = (text: string): string => plural(camelCase(text).toLowerCase());
  const meant = inputs.find((each) => loose(each.name) === loose(name) || each.key === name);
  const remedy = meant ? `Write ${meant.name}.` : `Valid ones are ${inputs.map((each) => each.name).join(", ")}.`;
  return `There is no such property. ${remedy}`;
}

/** Stored outputs as a state. They may have been written under either naming; what they lack is left out. */
export function toState(shape: Shape, outputs: Values): Values {
  const state: Record<string, Value> = {};
  for (const property of shape.properties) {
    const { key, name, synonyms } = property;
    const spellings = [
      name,
      ...synonyms,
      camelCase(key),
      ...(plural(key) === key || shape.byKey.has(plural(key)) ? [] : [camelCase(plural(key))]),
    ];
    const value = spellings.map((each) => outputs[each]).find((each) => each !== undefined);
    if (value !== undefined) state[key] = asAttribute(property, within(property, value, [], toState));
  }
  return state;
}

/** A state as outputs. A null is left out, unless its absence would be taken for the attribute's default. */
export function toOutputs(shape: Shape, state: Values): Values {
  const outputs: Record<string, Value> = {};
  for (const property of shape.properties) {
    const plain = within(property, asProperty(property, state[property.key] ?? null), [], toOutputs);
    if (plain === null && property.attribute.default === undefined) continue;
    const value = property.textual && typeof plain === "number" ? String(plain) : plain;
    for (const name of [property.name, ...property.synonyms]) outputs[name] = value;
    // Another class of the same type may call it something else.
    if (property.key === "id") outputs.id = value;
  }
  return outputs;
}

/** The inputs that describe an imported state: what may be set, less what goes without saying. */
export function toInputs(shape: Shape, state: Values, legacy: boolean): Values {
  const inputs: Record<string, Value> = {};
  const taken = new Set<string>();
  for (const property of shape.properties) {
    const { attribute, key } = property;
    const value = state[key] ?? null;
    if (!property.input || value === null || (!attribute.required && goesWithoutSaying(property, value, legacy)))
      continue;
    if (attribute.conflicts?.some((other) => taken.has(other))) continue;
    taken.add(key);
    const plain = within(property, asProperty(property, value), [], (inner, values) => toInputs(inner, values, legacy));
    inputs[property.name] = property.textual ? String(plain) : plain;
  }
  return inputs;
}

function goesWithoutSaying({ attribute }: Property, value: Value, legacy: boolean): boolean {
  if (attribute.deprecated && attribute.computed) return true;
  if (attribute.default !== undefined) return sameMeaning(attribute, attribute.default, value);
  return (legacy || attribute.syntax === "block") && isZero(value) && !isValues(value);
}
