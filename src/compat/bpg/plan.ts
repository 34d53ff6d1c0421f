import { noun } from "../../guest/guest.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { Forecast } from "../../resources/guests/dialect.ts";
import type { Attributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import {
  equal,
  formatPath,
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

/** An input that Proxmox takes only when the guest, or its disk, is made. */
export interface BirthInput {
  readonly path: Path;
  readonly before: Value | undefined;
  readonly after: Value | undefined;
  /** Naming another source rebuilds the guest, as it does with bpg. */
  readonly replaces?: boolean;
  /** It is known to have been made without one, so that naming one now is a change too. */
  readonly wasNone?: boolean;
}

/** An input that the state lacks, as after an import, is adopted in silence, and one that is deleted is forgotten. */
export function judgeBirthInputs(
  change: Change,
  inputs: readonly BirthInput[],
  kind: GuestKind,
  report: Reporter,
): void {
  const isNone = (value: Value | undefined): boolean => isUnset(value) && typeof value !== "boolean";
  const changed = inputs.filter(({ before, after }) => !isNone(before) && !isNone(after) && !equal(before, after));
  change.replace = [...change.replace, ...changed.filter(({ replaces }) => replaces).map(({ path }) => path)];
  if (change.replace.length > 0) return;
  const late = inputs.filter(({ wasNone, after }) => wasNone && !isNone(after));
  for (const { path } of [...changed, ...late].filter(({ after }) => isKnown(after))) {
    const detail = `Proxmox uses it only at creation, so the ${noun(kind)} stays as it is. To rebuild it, use -replace or replace_triggered_by.`;
    report.warn(`Changing ${formatPath(path)} has no effect`, detail, path);
  }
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
export function settleTakeover(
  attributes: Attributes,
  change: Change,
  { intent, guest, difference, running }: Forecast,
): void {
  const { prior, config, planned } = change;
  if (!prior) return;
  if (isKnown(config)) {
    const idle = difference.steps.length + difference.refusals.length === 0 && running === guest.running;
    if (idle && equal(steering(attributes, planned), steering(attributes, prior))) change.planned = prior;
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

/** Whether the update gives the drive in a slot another volume. */
export function renamesVolume({ difference, migrates }: Forecast, slot: string | undefined): boolean {
  return (
    migrates ||
    difference.steps.some((step) => {
      if (step.type === "remove") return step.keys.includes(slot ?? "");
      return step.type === "template" || (step.type === "move" && step.key === slot);
    })
  );
}
