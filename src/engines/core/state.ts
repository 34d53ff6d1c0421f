import { type Attribute, type Attributes, emptyValue, mapAttributes, type Type } from "../../schema/attributes.ts";
import { isZero, sameMeaning } from "../../schema/meaning.ts";
import {
  isKnown,
  isList,
  isUnknown,
  isValues,
  type KnownValue,
  type KnownValues,
  mapValues,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";

/** Values of which any may be missing. */
export type Loose = Readonly<Record<string, Value | undefined>>;

/** Fits stored or returned values to a schema: strangers go, missing attributes take their defaults, scalars are coerced. */
export function conform(attributes: Attributes, values: Loose): KnownValues {
  return mapAttributes(attributes, values, (attribute, name) => {
    const value = values[name];
    if (attribute.writeOnly) return null;
    return (
      conformType(attribute.type, value === undefined ? (attribute.default ?? null) : value) ?? emptyValue(attribute)
    );
  });
}

function conformType(type: Type, value: Value): KnownValue {
  if (value === null || isUnknown(value)) return null;
  switch (type.kind) {
    case "object":
      return isValues(value) ? conform(type.attributes, value) : null;
    case "map":
      return isValues(value) ? mapValues(value, (item) => conformType(type.element, item)) : null;
    case "list":
    case "set":
      return isList(value) ? value.map((item) => conformType(type.element, item)) : null;
    case "string":
      return typeof value === "object" ? null : String(value);
    case "number":
      return typeof value === "object" || value === "" || Number.isNaN(Number(value)) ? null : Number(value);
    case "boolean":
      return typeof value === "object" || value === "" ? null : [true, 1, "1", "true"].includes(value);
  }
}

/** The result of an apply: the plan, with each unknown taken from what the resource returned. */
export function resolve(attributes: Attributes, planned: Values, result: Loose): KnownValues {
  return mapValues(attributes, ({ type }, name) => resolveType(type, planned[name] ?? null, result[name] ?? null));
}

function resolveType(type: Type, planned: Value, result: Value): KnownValue {
  if (isKnown(planned)) return planned as KnownValue;
  if (type.kind === "object" && isValues(planned))
    return resolve(type.attributes, planned, isValues(result) ? result : {});
  if (type.kind === "map" && isValues(planned)) {
    return mapValues(planned, (item, key) => resolveType(type.element, item, valueAt(result, key)));
  }
  if (isList(planned) && (type.kind === "list" || (type.kind === "set" && result === null))) {
    return planned.map((item, index) => resolveType(type.element, item, valueAt(result, index)));
  }
  return conformType(type, result);
}

/** The result of a read. What was not read carries over, and what means the same keeps the user's spelling. */
export function refresh(attributes: Attributes, legacy: boolean, prior: KnownValues, fresh: Loose): KnownValues {
  return mapAttributes(attributes, prior, (attribute, name) =>
    refreshAttribute(attribute, legacy, prior[name] ?? null, fresh[name]),
  );
}

function refreshAttribute(
  attribute: Attribute,
  legacy: boolean,
  prior: KnownValue,
  fresh: Value | undefined,
): KnownValue {
  if (attribute.writeOnly) return null;
  if (fresh === undefined || fresh === prior) return prior ?? emptyValue(attribute);
  const value = refreshType(attribute.type, legacy, prior, fresh) ?? emptyValue(attribute);
  const bothUnset = legacy && !attribute.output && isZero(prior) && isZero(value) && value === null;
  return bothUnset || sameMeaning(attribute, prior, value) ? prior : value;
}

function refreshType(type: Type, legacy: boolean, prior: KnownValue, fresh: Value): KnownValue {
  if (type.kind === "object" && isValues(fresh) && isValues(prior))
    return refresh(type.attributes, legacy, prior, fresh);
  if (type.kind === "map" && isValues(fresh)) {
    return mapValues(fresh, (item, key) => refreshType(type.element, legacy, valueAt(prior, key), item));
  }
  if (type.kind === "list" && isList(fresh)) {
    return fresh.map((item, index) => refreshType(type.element, legacy, valueAt(prior, index), item));
  }
  return conformType(type, fresh);
}

/** The plan with the configuration's write-only values put back in. */
export function withWriteOnly(attributes: Attributes, planned: Values, config: Value): Values {
  return mapValues(attributes, ({ type, writeOnly }, name) =>
    writeOnly ? valueAt(config, name) : writeOnlyWithin(type, planned[name] ?? null, valueAt(config, name)),
  );
}

function writeOnlyWithin(type: Type, planned: Value, config: Value): Value {
  if (type.kind === "object" && isValues(planned)) return withWriteOnly(type.attributes, planned, config);
  if (type.kind === "map" && isValues(planned)) {
    return mapValues(planned, (item, key) => writeOnlyWithin(type.element, item, valueAt(config, key)));
  }
  if (type.kind !== "list" || !isList(planned)) return planned;
  return planned.map((item, index) => writeOnlyWithin(type.element, item, valueAt(config, index)));
}
