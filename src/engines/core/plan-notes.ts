import { type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import { isTexts, privateEntry } from "../../schema/private-data.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import {
  isKnown,
  isList,
  isValues,
  mapValues,
  type Path,
  UNKNOWN,
  unknownAsNull,
  unknownPaths,
  type Value,
  type Values,
  valueAt,
  withValue,
} from "../../schema/values.ts";

/* What a plan leaves in the private data for its apply, which takes it out before anything is stored. */

/** A configuration without its secrets. They are null, and among the paths of what is unknown. */
type Masked = { readonly config: Values; readonly unknown: readonly Path[] };

function isMasked(stored: Value): stored is Masked {
  return isValues(valueAt(stored, "config")) && isList(valueAt(stored, "unknown"));
}

function masked(attributes: Attributes, values: Values): Masked {
  const config = secretsAsUnknown(attributes, values);
  return { config: unknownAsNull(config), unknown: unknownPaths(config) };
}

function filled({ config, unknown }: Masked, valueFor: (path: Path) => Value): Values {
  return unknown.reduce((values, path) => withValue(values, path, valueFor(path)), config);
}

/**
 * Terraform and OpenTofu lay `ignore_changes` over the configuration for a plan, and not for its apply. An update that
 * went by the configuration that it is given would undo what the user asked to have ignored, unannounced.
 */
const plannedConfig = privateEntry<Masked>("plannedConfig", {
  version: 1,
  upgrade: { 0: (config) => ({ config, unknown: [] }) },
  accepts: isMasked,
});

const announced = privateEntry<readonly string[]>("announced", { accepts: isTexts });

/** The engines hand the delete of a replacement the private data from the plan of its creation. */
const successor = privateEntry<Masked>("successor", { accepts: isMasked });

export interface PlanNotes {
  /** The configuration that an update was planned from. Its write-only values are null. */
  readonly config?: Values;
  readonly announced?: readonly string[];
  /** The configuration of the resource that is to take this one's place. */
  readonly successor?: Values;
}

/** The plan that is made during apply has no unknowns, so only that one needs to keep its configuration. */
export function notePlannedConfig(op: Operation<unknown>, attributes: Attributes, { config }: Change): void {
  if (isKnown(config)) plannedConfig.write(op, masked(attributes, config));
}

export function noteAnnounced(op: Operation<unknown>, effects: readonly string[] | undefined): void {
  announced.write(op, effects);
}

/** A plan cannot tell a creation that follows a taint from any other, so each leaves this note. */
export function noteSuccessor(op: Operation<unknown>, attributes: Attributes, change: Change): void {
  successor.write(op, masked(attributes, change.config));
}

/** The plan of an update has the secrets that its configuration had. One that it shows as unknown is the written one. */
export function takePlanNotes(op: Operation<unknown>, planned?: Values, written?: Values): PlanNotes {
  const secret = (path: Path): Value => valueAt(isKnown(valueAt(planned, ...path)) ? planned : written, ...path);
  const [next, config] = [successor.take(op), plannedConfig.take(op)];
  return {
    config: config && filled(config, secret),
    announced: announced.take(op),
    successor: next && filled(next, () => UNKNOWN),
  };
}

function secretsAsUnknown(attributes: Attributes, values: Values): Values {
  return mapValues(attributes, ({ type, sensitive, writeOnly }, name) => {
    const value = values[name] ?? null;
    const nested = nestedAttributes(type);
    if (value !== null && (sensitive || writeOnly)) return UNKNOWN;
    if (!nested) return value;
    const within = (item: Value): Value => (isValues(item) ? secretsAsUnknown(nested, item) : item);
    if (isList(value)) return value.map(within);
    return type.kind === "map" && isValues(value) ? mapValues(value, within) : within(value);
  });
}
