import { type Attribute, type Attributes, declaredIn, type Type } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import {
  formatPath,
  isKnown,
  isList,
  isUnknown,
  isValues,
  type Path,
  type Value,
  type Values,
} from "../../schema/values.ts";

/** Holds a configuration to its declarations. Unknown values pass; they are checked again at apply. */
export function validateValues(attributes: Attributes, values: Values, report: Reporter, base: Path = []): void {
  for (const name of Object.keys(values)) {
    if (Object.hasOwn(attributes, name)) continue;
    const known = Object.keys(attributes).filter((each) => !attributes[each]?.output);
    refuse(report, [...base, name], `There is no such attribute. Valid ones are ${known.join(", ")}.`);
  }
  for (const [name, attribute] of declaredIn(attributes)) {
    const value = values[name] ?? null;
    if (value === null) {
      if (attribute.required) refuse(report, [...base, name], "It is required.");
      continue;
    }
    const path = [...base, name];
    const rival = isWritten(attribute, value)
      ? attribute.conflicts?.find((other) => isWritten(attributes[other], values[other] ?? null))
      : undefined;
    if (rival) refuse(report, path, `It cannot be set together with ${rival}. Remove one of the two.`);
    if (attribute.deprecated && isWritten(attribute, value)) {
      report.warn(`${formatPath(path)} is deprecated`, attribute.deprecated, path);
    }
    validateValue(attribute, value, report, path);
  }
}

function isWritten(attribute: Attribute | undefined, value: Value): boolean {
  if (value === null || isUnknown(value)) return false;
  return !(attribute?.syntax === "block" && isList(value) && value.length === 0);
}

function refuse(report: Reporter, path: Path, detail: string): false {
  report.error(`Invalid ${formatPath(path)}`, detail, path);
  return false;
}

function validateValue(attribute: Attribute, value: Value, report: Reporter, path: Path): void {
  if (attribute.output) return void refuse(report, path, "It is an output, and cannot be set.");
  if (!validateType(attribute, attribute.type, value, report, path)) return;
  if (isList(value) && isKnown(value)) {
    const { minItems = 0, maxItems = Number.POSITIVE_INFINITY } = attribute;
    if (value.length < minItems) refuse(report, path, `It needs at least ${minItems} items, and has ${value.length}.`);
    if (value.length > maxItems) refuse(report, path, `It takes at most ${maxItems} items, and has ${value.length}.`);
  }
  for (const key of attribute.checkKey && isValues(value) ? Object.keys(value) : []) {
    const fault = attribute.checkKey?.(key);
    if (fault) refuse(report, [...path, key], fault);
  }
  const fault = attribute.check && isKnown(value) ? attribute.check(value) : undefined;
  if (fault) refuse(report, path, fault);
}

function validateType(attribute: Attribute, type: Type, value: Value, report: Reporter, path: Path): boolean {
  if (value === null || isUnknown(value)) return true;
  const each = (element: Type, entries: Iterable<[string | number, Value]>): boolean =>
    [...entries].map(([step, item]) => validateType(attribute, element, item, report, [...path, step])).every(Boolean);
  switch (type.kind) {
    case "object": {
      if (!isValues(value)) return refuse(report, path, "It must be an object.");
      let sound = true;
      const error: Reporter["error"] = (...diagnostic) => {
        sound = false;
        report.error(...diagnostic);
      };
      validateValues(type.attributes, value, { error, warn: (...diagnostic) => report.warn(...diagnostic) }, path);
      return sound;
    }
    case "map":
      return isValues(value) ? each(type.element, Object.entries(value)) : refuse(report, path, "It must be a map.");
    case "list":
    case "set":
      if (!isList(value)) return refuse(report, path, "It must be a list.");
      if (value.includes(null) && !attribute.sparse)
        return refuse(report, path, "It holds a null. Remove that item, with compact() if need be.");
      return each(type.element, value.entries());
    default: {
      const fault = scalarFault(attribute, type, value);
      return fault ? refuse(report, path, fault) : true;
    }
  }
}

function scalarFault({ oneOf, min, max, sensitive }: Attribute, type: Type, value: Value): string | undefined {
  const found = sensitive ? "The value" : JSON.stringify(value);
  if (typeof value !== type.kind) return `${found} is not a ${type.kind}.`;
  if (oneOf && !oneOf.some((choice) => choice === value)) {
    return `${found} is not one of ${oneOf.map((choice) => JSON.stringify(choice)).join(", ")}.`;
  }
  if (typeof value !== "number" || type.kind !== "number") return undefined;
  if (type.integer && !Number.isInteger(value)) return `${found} is not a whole number.`;
  if (value >= (min ?? value) && value <= (max ?? value)) return undefined;
  if (min !== undefined && max !== undefined) return `${found} is out of range: it must be from ${min} to ${max}.`;
  return `${found} is out of range: it must be ${min === undefined ? `at most ${max}` : `at least ${min}`}.`;
}
