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
import { withWriteOnly } from "./state.ts";

/* What a plan leaves in the private data for its apply, which takes it out before anything is stored. */

/**
 * Terraform and OpenTofu lay `ignore_changes` over the configuration for a plan, and not for its apply. An update that
 * went by the configuration that it is given would undo what the user asked to have ignored, unannounced.
 */
const plannedConfig = privateEntry<Values>("plannedConfig", { accepts: isValues });

const announced = privateEntry<readonly string[]>("announced", { accepts: isTexts });

type Successor = { readonly config: Values; readonly unknown: readonly Path[] };

/** The engines hand the delete of a replacement the private data from the plan of its creation. */
const successor = privateEntry<Successor>("successor", {
  accepts: (stored): stored is Successor => isValues(valueAt(stored, "config")) && isList(valueAt(stored, "unknown")),
});

export interface PlanNotes {
  /** The configuration that an update was planned from. Its write-only values are null. */
  readonly config?: Values;
  readonly announced?: readonly string[];
  /** The configuration of the resource that is to take this one's place. */
  readonly successor?: Values;
}

/** The plan that is made during apply has no unknowns, so only that one needs to keep its configuration. */
export function notePlannedConfig(op: Operation<unknown>, attributes: Attributes, { config }: Change): void {
  if (isKnown(config)) plannedConfig.write(op, withWriteOnly(attributes, config, null));
}

export function noteAnnounced(op: Operation<unknown>, effects: readonly string[] | undefined): void {
  announced.write(op, effects);
}

/** A plan cannot tell a creation that follows a taint from any other, so each leaves this note. */
export function noteSuccessor(op: Operation<unknown>, attributes: Attributes, change: Change): void {
  const config = secretsAsUnknown(attributes, change.config);
  successor.write(op, { config: unknownAsNull(config), unknown: unknownPaths(config) });
}

export function takePlanNotes(op: Operation<unknown>): PlanNotes {
  const next = successor.take(op);
  return {
    config: plannedConfig.take(op),
    announced: announced.take(op),
    successor: next?.unknown.reduce((values, path) => withValue(values, path, UNKNOWN), next.config),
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
