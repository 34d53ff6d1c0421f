import type { Attributes } from "../../schema/attributes.ts";
import { privateEntry } from "../../schema/private-data.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, isKnown, isValues, type Values } from "../../schema/values.ts";
import { withWriteOnly } from "./state.ts";

/*
 * Terraform and OpenTofu lay `ignore_changes` over the configuration for a plan, and not for its apply. An update that
 * went by the configuration that it is given would undo what the user asked to have ignored, unannounced. So the plan's
 * configuration travels to the apply in the private data, and is taken out there before anything is stored.
 */

const plannedConfig = privateEntry<Values>("plannedConfig", { accepts: isValues });

/** The plan that is made during apply has no unknowns, so only that one needs to keep it. */
export function keepPlannedConfig(op: Operation<unknown>, attributes: Attributes, change: Change): void {
  const { prior, planned, config } = change;
  if (!isKnown(config) || equal(planned, prior)) return;
  plannedConfig.write(op, withWriteOnly(attributes, config, null));
}

/** Its write-only values are null. */
export function takePlannedConfig(op: Operation<unknown>): Values | undefined {
  return plannedConfig.take(op);
}
