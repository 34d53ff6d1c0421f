import { type Attribute, type Attributes, emptyValue, mapAttributes, type Type } from "../../schema/attributes.ts";
import { isZero, sameMeaning } from "../../schema/meaning.ts";
import type { Change } from "../../schema/resource.ts";
import {
  equal,
  isList,
  isValues,
  type KnownValues,
  mapValues,
  type Path,
  UNKNOWN,
  type Value,
  type Values,
} from "../../schema/values.ts";

interface Rules {
  readonly legacy: boolean;
  /** The resource is known to change, so volatile values are lost. */
  readonly changing: boolean;
}

/** The plan that follows from the declarations alone. */
export function planChange(attributes: Attributes, legacy: boolean, prior: KnownValues | null, config: Values): Change {
  const quiet = planObject(attributes, prior, config, { legacy, changing: false });
  if (prior === null || equal(quiet, prior)) return { prior, config, planned: quiet, replace: [] };
  const planned = planObject(attributes, prior, config, { legacy, changing: true });
  return { prior, config, planned, replace: replacements(attributes, prior, quiet, []) };
}

function planObject(attributes: Attributes, prior: Values | null, config: Values, rules: Rules): Values {
  return mapAttributes(attributes, prior, (attribute, name) =>
    planAttribute(attribute, prior ? (prior[name] ?? null) : undefined, config[name] ?? emptyValue(attribute), rules),
  );
}

/** `prior` is undefined when the object that holds the attribute is new. */
function planAttribute(attribute: Attribute, prior: Value | undefined, config: Value, rules: Rules): Value {
  if (attribute.writeOnly) return null;
  if (config === null && attribute.default === undefined && (attribute.computed || attribute.output)) {
    return prior === undefined || (rules.changing && attribute.volatile) ? UNKNOWN : prior;
  }
  const wanted = config ?? attribute.default ?? null;
  if (wanted === null && prior === null) return null;
  if (prior !== undefined && rules.legacy && isZero(wanted) && isZero(prior)) return prior;
  const planned = planType(attribute.type, prior ?? null, wanted, rules);
  if (prior !== undefined && sameMeaning(attribute, prior, planned)) return prior;
  // OpenTofu 1.11 crashes on a map with a null element, unless the plan equals the prior value or the configuration.
  const hasNull = attribute.type.kind === "map" && isValues(config) && Object.values(config).includes(null);
  return hasNull ? config : planned;
}

function planType(type: Type, prior: Value, config: Value, rules: Rules): Value {
  if (type.kind === "object" && isValues(config)) {
    return planObject(type.attributes, isValues(prior) ? prior : null, config, rules);
  }
  if (type.kind === "map" && isValues(config)) {
    return mapValues(config, (item, key) =>
      planType(type.element, isValues(prior) ? (prior[key] ?? null) : null, item, rules),
    );
  }
  if (!("element" in type) || !isList(config)) return config;
  const before = isList(prior) ? prior : [];
  const plan = (old: Value, item: Value): Value => planType(type.element, old, item, rules);
  if (type.kind === "list") return config.map((item, index) => plan(before[index] ?? null, item));
  return config.map((item) => before.find((old) => equal(plan(old, item), old)) ?? plan(null, item));
}

function replacements(attributes: Attributes, prior: Values, planned: Values, base: Path): Path[] {
  return Object.entries(attributes).flatMap(([name, attribute]) => {
    const [before, after] = [prior[name] ?? null, planned[name] ?? null];
    if (equal(before, after)) return [];
    return attribute.replace ? [[...base, name]] : replacementsWithin(attribute.type, before, after, [...base, name]);
  });
}

function replacementsWithin(type: Type, prior: Value, planned: Value, path: Path): Path[] {
  if (type.kind === "object") {
    return replacements(type.attributes, isValues(prior) ? prior : {}, isValues(planned) ? planned : {}, path);
  }
  if (!("element" in type) || type.element.kind !== "object") return [];
  const [before, after] = [new Map(elements(prior)), new Map(elements(planned))];
  const changed = [...new Set([...before.keys(), ...after.keys()])].flatMap((step) =>
    replacementsWithin(type.element, before.get(step) ?? null, after.get(step) ?? null, [...path, step]),
  );
  return type.kind === "set" && changed.length > 0 ? [path] : changed;
}

function elements(value: Value): [string | number, Value][] {
  if (isList(value)) return [...value.entries()];
  return isValues(value) ? Object.entries(value) : [];
}
