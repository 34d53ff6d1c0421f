import type { CreationInput, Forecast } from "../../resources/guests/dialect.ts";
import type { Attributes } from "../../schema/attributes.ts";
import type { Change } from "../../schema/resource.ts";
import {
  equal,
  isKnown,
  isList,
  isUnknown,
  isValues,
  mapValues,
  type Path,
  UNKNOWN,
  type Value,
  type Values,
} from "../../schema/values.ts";
import { blockOf, fieldsOf, isSection, isUnset, itemsOf } from "./blocks/declare.ts";

/** An input that Proxmox takes only at creation. The peer's SDK cannot tell an empty one from none. */
export function creationInput(
  path: Path,
  before: Value | undefined,
  after: Value | undefined,
  onChange: CreationInput["onChange"] = "refuse",
): CreationInput {
  const meaning = (value: Value = null): Value => (isUnset(value) && typeof value !== "boolean" ? null : value);
  return { path, before: meaning(before), after: meaning(after), onChange };
}

/** The values that only steer the provider, which no reading of the server can restore. */
function steering(attributes: Attributes, values: Values | undefined): Value[] {
  return Object.entries(attributes).flatMap(([name, attribute]): Value[] => {
    if (isSection(attribute)) return steering(fieldsOf(attribute), blockOf(values, name));
    return attribute.api === false ? [values?.[name] ?? attribute.default ?? null] : [];
  });
}

/**
 * A state that bpg or an import wrote spells many things its own way: masked passwords, volume IDs, blocks that it
 * did not read. Where the server already means what the configuration does, that is no reason for an update.
 */
export function settleTakeover(attributes: Attributes, change: Change, { intent, difference, acts }: Forecast): void {
  const { prior, config, planned } = change;
  if (!prior) return;
  if (isKnown(config)) {
    if (!acts && equal(steering(attributes, planned), steering(attributes, prior))) change.planned = prior;
    return;
  }
  // The plan that is made during apply may yet come out idle, and must not contradict this one.
  const touched = difference.keys.map((key) => intent.desired.keys[key]?.path?.[0]);
  change.planned = mapValues(planned, (value, name) =>
    isKnown(config[name]) && (touched.includes(name) || attributes[name]?.api === false)
      ? value
      : blurred(value, prior[name] ?? null),
  );
}

/** Unknown wherever it differs from the prior value. */
function blurred(value: Value, prior: Value): Value {
  if (equal(value, prior)) return value;
  if (isList(value) && isList(prior) && value.length === prior.length)
    return value.map((item, index) => blurred(item, prior[index] ?? null));
  return isValues(value) && isValues(prior)
    ? mapValues(value, (item, name) => blurred(item, prior[name] ?? null))
    : UNKNOWN;
}

/** Whether the configuration has unknown values that could yet call for a restart or another set of devices. */
export function isOpen(config: Values): boolean {
  return Object.entries(config).some(
    ([name, value]) => !isKnown(value) && !["description", "tags", "name", "pool_id"].includes(name),
  );
}

/** Makes unknown the named fields of each block that `affected` picks, unless the configuration sets them. */
export function forget(
  planned: Values,
  config: Values,
  list: string,
  names: readonly string[],
  affected: (item: Values) => boolean,
): Values {
  if (isUnknown(planned[list]) || isUnset(planned[list])) return planned;
  const written = itemsOf(config[list]);
  const items = itemsOf(planned[list]).map((item, index) => {
    const own = written.find((each) => each.interface && each.interface === item.interface) ?? written[index];
    return affected(item)
      ? { ...item, ...Object.fromEntries(names.filter((name) => isUnset(own?.[name])).map((name) => [name, UNKNOWN])) }
      : item;
  });
  return { ...planned, [list]: items };
}
