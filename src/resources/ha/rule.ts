import { isSpreadRule } from "../../guest/parts/ha-spread.ts";
import { keptFor } from "../../guest/parts/part.ts";
import { defineObject, idOutput } from "../../objects/index.ts";
import { field, flag, text, textSet, types } from "../../schema/attributes.ts";
import { flagCodec } from "../../schema/codecs.ts";
import { isKnown, isList, textsIfKnown, type Values } from "../../schema/values.ts";
import { tiedToListedGuests } from "../guest-list-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { comment, configName, nodePriorities, serviceIdFault } from "./fields.ts";

const ruleObject = defineObject({
  noun: "HA rule",
  description: "Ties HA resources to nodes, or keeps them together or apart, from Proxmox VE 9.",
  since: "9.0",
  instead: "Use a proxmox_hagroup there.",
  attributes: {
    id: idOutput,
    rule: text("The rule's name.", { required: true, replace: true, check: configName }),
    type: text("Whether it relates the resources to nodes, or to each other.", {
      required: true,
      replace: true,
      oneOf: ["node-affinity", "resource-affinity"],
    }),
    resources: textSet("The HA resources, as `vm:100`.", {
      required: true,
      minItems: 1,
      check: (ids) => ids.map(serviceIdFault).find(Boolean),
      refersTo: ["{haResource}", "vm:{guest}", "ct:{guest}"],
    }),
    nodes: field(
      types.map(types.integer),
      "For a node affinity: each node's priority, or null. Guests run on the highest that is online.",
      nodePriorities,
    ),
    strict: flag("For a node affinity: keeps the guests off other nodes, even when none of these is online.", {
      default: false,
    }),
    affinity: text("For a resource affinity: `positive` keeps them on one node, `negative` on different ones.", {
      oneOf: ["positive", "negative"],
    }),
    // The server ignores `disable=0`: the key must be deleted.
    disable: flag("Suspends the rule.", { default: false, codec: { ...flagCodec, encode: (off) => (off ? "1" : "") } }),
    comment,
  },
  id: "{rule}",
  importExample: "databases-apart",
  adopt: { leaveOut: ({ rule }) => keptFor(String(rule)) !== undefined || isSpreadRule(String(rule)) },
  collection: "/cluster/ha/rules",
  path: "/cluster/ha/rules/{rule}",
  resend: ["type"],
  // Removing a rule's last resource from HA deletes the rule, which may happen earlier in the same run.
  home: () => "cluster",
  validate(config, report) {
    const { type, resources, disable } = config;
    if (typeof type !== "string") return;
    const ofNodes = type === "node-affinity";
    const [needed, foreign] = ofNodes ? ["nodes", ["affinity"]] : ["affinity", ["nodes", "strict"]];
    if (!config[needed]) report.error(`Invalid ${needed}`, `A rule of type ${type} needs it.`, [needed]);
    for (const name of foreign.filter((each) => config[each] && isKnown(config[each]))) {
      report.error(`Invalid ${name}`, `A rule of type ${type} has none. Remove it, or change type.`, [name]);
    }
    if (!ofNodes && !disable && isList(resources) && resources.length === 1) {
      report.error("Invalid resources", "A resource affinity needs at least two.", ["resources"]);
    }
  },
  params: (params, { state }) =>
    state.type === "node-affinity" || !("strict" in params) ? params : { ...params, strict: undefined },
});

function placedGuests(values: Values): string[] {
  const ids = values.type === "node-affinity" && !values.disable ? textsIfKnown(values, "resources") : undefined;
  return (ids ?? []).map((id) => things.haNodes(Number(id.replace(/.*:/, ""))));
}

export const rule = rivalOfAttribute("proxmox_harule", placedGuests, tiedToListedGuests("resources", ruleObject));
