// The rules to which Terraform and OpenTofu hold a provider's answers. Each check returns its faults.
import {
  type Attribute,
  type Attributes,
  emptyValue,
  nestedAttributes,
  type Type,
} from "../../src/schema/attributes.ts";
import {
  equal,
  formatPath,
  isKnown,
  isList,
  isUnknown,
  isValues,
  mapValues,
  type Path,
  type Value,
  type Values,
  valueAt,
} from "../../src/schema/values.ts";

export const show = (value: unknown) => JSON.stringify(value, (_, each) => (isUnknown(each) ? "(unknown)" : each));

/** Values as an engine hands them on: every attribute present, scalars converted, and sets sorted with no doubles. */
export function asEngineValues(attributes: Attributes, values: Values): Values {
  const declared = mapValues(attributes, (each, name) => asEngineValue(each.type, values[name] ?? emptyValue(each)));
  return { ...values, ...declared };
}

function asEngineValue(type: Type, value: Value): Value {
  if (type.kind === "object" && isValues(value)) return asEngineValues(type.attributes, value);
  if (type.kind === "map" && isValues(value)) {
    const keys = Object.keys(value).sort();
    return Object.fromEntries(keys.map((key) => [key, asEngineValue(type.element, value[key] ?? null)]));
  }
  if ("element" in type && isList(value)) {
    const items = value.map((item) => asEngineValue(type.element, item));
    if (type.kind === "list" || !isKnown(items)) return items;
    const order = (a: Value, b: Value) => (typeof a === "number" ? a - Number(b) : show(a) < show(b) ? -1 : 1);
    return [...new Map(items.map((item) => [show(item), item])).values()].sort(order);
  }
  if (type.kind === "string" && (typeof value === "number" || typeof value === "boolean")) return String(value);
  if (type.kind === "number" && typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value)) return Number(value);
  return type.kind === "boolean" && (value === "true" || value === "false") ? value === "true" : value;
}

function stepsOf(value: Value): (string | number)[] {
  return isList(value) ? [...value.keys()] : Object.keys(isValues(value) ? value : {});
}

/** A plan may differ from the configuration only by keeping the prior value, or where the attribute is computed. */
export function invalidPlan(
  attributes: Attributes,
  prior: Value,
  config: Value,
  planned: Value,
  base: Path = [],
): string[] {
  return Object.entries(attributes).flatMap(([name, attribute]) =>
    invalidAttribute(attribute, valueAt(prior, name), valueAt(config, name), valueAt(planned, name), [...base, name]),
  );
}

function invalidAttribute(attribute: Attribute, prior: Value, config: Value, planned: Value, path: Path): string[] {
  const fault = [`${formatPath(path)} is planned as ${show(planned)}, and configured as ${show(config)}`];
  if (attribute.writeOnly) return planned === null ? [] : fault;
  if (show(planned) === show(config)) return [];
  if (attribute.syntax !== "block") {
    if (config !== null && prior !== null && equal(planned, prior)) return [];
    if (config === null && (attribute.computed || attribute.output || attribute.default !== undefined)) return [];
  }
  const nested = attribute.syntax === "plain" ? undefined : nestedAttributes(attribute.type);
  if (!nested || [config, planned].some((each) => each === null || isUnknown(each))) return fault;
  if (attribute.type.kind === "object") return invalidPlan(nested, prior, config, planned, path);
  if (attribute.type.kind === "set") return !isKnown(planned) || equal(stepsOf(planned), stepsOf(config)) ? [] : fault;
  if (!equal(stepsOf(planned), stepsOf(config))) return fault;
  if (stepsOf(config).some((step) => valueAt(config, step) === null)) {
    return [`${fault[0]}: OpenTofu crashes when a map with a null element is planned otherwise`];
  }
  return stepsOf(config).flatMap((step) =>
    invalidPlan(nested, valueAt(prior, step), valueAt(config, step), valueAt(planned, step), [...path, step]),
  );
}

/** What was known in `before` must be the same in `after`. */
export function incompatible(type: Type, before: Value, after: Value, path: Path = []): string[] {
  if (isUnknown(before) || equal(before, after) || (type.kind === "set" && !isKnown(before))) return [];
  const steps = stepsOf(before);
  if (steps.length === 0 || !equal(steps, stepsOf(after))) {
    return [`${formatPath(path)} was ${show(before)}, and is now ${show(after)}`];
  }
  return steps.flatMap((step) => {
    const inner = type.kind === "object" ? type.attributes[step]?.type : "element" in type && type.element;
    return inner ? incompatible(inner, valueAt(before, step), valueAt(after, step), [...path, step]) : [];
  });
}

/** The paths at which two values differ, as `disks.scsi0.size`. */
export function differences(before: Value, after: Value, path: Path = []): string[] {
  if (equal(before, after)) return [];
  if (!isValues(before) || !isValues(after)) return [formatPath(path)];
  const names = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  return names.flatMap((name) =>
    name in before && name in after
      ? differences(valueAt(before, name), valueAt(after, name), [...path, name])
      : [formatPath([...path, name])],
  );
}
