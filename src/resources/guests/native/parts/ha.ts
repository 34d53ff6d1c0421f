import { markFor } from "../../../../guest/drain/record.ts";
import { readField, settingOf } from "../../../../guest/fields.ts";
import type { HaResource } from "../../../../guest/guest.ts";
import { amend, type Intent } from "../../../../guest/intent.ts";
import { HA_OPTIONS, type HaWish } from "../../../../guest/parts/ha.ts";
import { isOwn } from "../../../../guest/parts/ha-nodes.ts";
import { tagsOf } from "../../../../guest/tags.ts";
import { satisfied } from "../../../../guest/wishes.ts";
import { flag, integer, object } from "../../../../schema/attributes.ts";
import { isUnknown, UNKNOWN, type Value, type Values, valueAt } from "../../../../schema/values.ts";
import type { NativePart } from "./native-part.ts";

const options = {
  max_restart: integer("How often a failed start is tried again on the same node.", { min: 0, serverDefault: 1 }),
  max_relocate: integer("How many other nodes are tried after that.", { min: 0, serverDefault: 1 }),
  failback: flag("Moves it back to `node` when that returns.", { since: "9.0", serverDefault: true }),
};

export const haAttribute = object(
  "Puts it under the HA manager, which recovers it from a failed node. `power` is its HA state. The manager prefers `node`, and never leaves `allowed_nodes`.",
  options,
);

function wishOf(value: Value): HaWish {
  if (isUnknown(value)) return { state: { value: UNKNOWN, path: ["ha"] } };
  const given = HA_OPTIONS.filter((key) => valueAt(value, key) !== null);
  return Object.fromEntries(given.map((key) => [key, settingOf(options[key], valueAt(value, key), ["ha", key])]));
}

function refine(intent: Intent, values: Values): Intent {
  const { nodes, parts, paths } = intent.desired;
  // A guest that is held to one node could not be recovered from that node's failure.
  const strict = values.node === null;
  const haNodes = nodes && { nodes: isUnknown(values.ha) ? UNKNOWN : nodes, strict, path: paths.nodes ?? [] };
  return amend(intent, { desired: { parts: { ...parts, ha: wishOf(valueAt(values, "ha")), haNodes } } });
}

/** The manager does nothing for an entry that it is told to ignore. */
function valuesOf(entry: HaResource | null, prior: Value, isShown: (key: keyof typeof options) => boolean): Value {
  if (!entry || entry.state === "ignored") return null;
  return Object.fromEntries(
    HA_OPTIONS.map((key) => [key, isShown(key) ? readField(options[key], valueAt(prior, key), entry[key]) : null]),
  );
}

export const ha: NativePart = {
  described: ["ha", "haNodes"],
  validate({ ha: value, template }, invalid) {
    if (template === true && value !== null && !isUnknown(value))
      invalid(["ha"], "A template cannot run, so the HA manager has nothing to do for it. Remove ha, or template.");
  },
  refine,
  read({ parts: { ha: entry } }, prior, { owned }) {
    if (entry === undefined) return prior;
    return valuesOf(entry, prior, (key) => valueAt(prior, key) !== null || !!owned?.ha?.includes(key));
  },
  describe(guest): Values {
    const { ha: entry = null, haNodes: rule } = guest.parts;
    const value = valuesOf(entry, null, (key) => !satisfied(settingOf(options[key], null), entry?.[key]));
    if (value === null) return { ha: null };
    // The manager places it, and naming the node that it happens to be on would make a rule.
    const nodes = rule && isOwn(rule.name, guest) && rule.nodes.includes(guest.node) ? rule.nodes : null;
    // In a drain, the rule names the guest's own node and those that it has been moved to.
    const isHome = (node: string): boolean => markFor(tagsOf(guest), guest.vmId, node)?.visitor === false;
    const pinned = rule?.strict ? undefined : nodes?.length === 1 ? guest.node : nodes?.find(isHome);
    return { ha: value, node: pinned ?? null, allowed_nodes: pinned ? null : nodes };
  },
};
