/** HA rules, which version 9 has in place of groups. */
import { ApiError, assertUnmodified, fail } from "../../core/errors.ts";
import { checked, configId, digest, listOf } from "../../core/formats.ts";
import { flag, oneOf, type Params, required, text } from "../../core/params.ts";
import { type Call, del, get, post, put, type Route } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { haResources, serviceId } from "../../guests/ha.ts";
import { haRules, priorities, type Section } from "../../guests/ha-placement.ts";
import type { Cluster } from "../../model/cluster.ts";
import { allow, audit, digestOf, merged, nodeList, reconfigure, typedSection } from "./sections.ts";

const rule = required(configId);
const type = oneOf("node-affinity resource-affinity");
const resources = listOf(checked(/^[a-z]+:\S+$/, "value does not look like a valid ha resource id"));
const COMMON: Params = { resources, comment: text({ maxLength: 4096 }), disable: flag };
const OF_NODES: Params = { ...COMMON, nodes: nodeList, strict: flag };
const OF_RESOURCES: Params = { ...COMMON, affinity: oneOf("positive negative") };
const SETTINGS = { ...OF_NODES, ...OF_RESOURCES };

const membersOf = (section: Section): string[] => splitList(section.resources);
const isRanked = ({ nodes }: Section): boolean => new Set(priorities(nodes).values()).size > 1;

function nodeRulesOf(rules: readonly Section[], { resources }: Section): Section[] {
  return rules.filter((rule) => rule.nodes && membersOf(rule).some((sid) => splitList(resources).includes(sid)));
}

/** Whether node affinities leave the members of a negative rule fewer nodes than they need. */
function isCrowded(rules: readonly Section[], rule: Section): boolean {
  const limits = rule.affinity === "negative" ? nodeRulesOf(rules, rule) : [];
  const nodes = new Set(limits.flatMap((limit) => [...priorities(limit.nodes).keys()]));
  return nodes.size < membersOf(rule).filter((sid) => limits.some((limit) => membersOf(limit).includes(sid))).length;
}

/** Why the manager would drop a rule. */
function conflictsOf(cluster: Cluster, name: string, own: Section): string[] {
  if (own.disable) return [];
  const members = membersOf(own);
  const shared = (other: Section): string[] => membersOf(other).filter((sid) => members.includes(sid));
  const others = [...haRules(cluster)].filter(([id, other]) => id !== name && !other.disable).map(([, other]) => other);
  const all = [own, ...others];
  const related = others.filter((other) => shared(other).length > 0);
  const [byNode, byResource] = [related.filter(({ nodes }) => nodes), related.filter(({ affinity }) => affinity)];
  const opposed = byResource.find((other) => other.affinity !== own.affinity && shared(other).length > 1);
  const found = own.nodes
    ? [
        ...byNode.flatMap(shared).map((sid) => `resource '${sid}' is already used in another node affinity rule`),
        isRanked(own) &&
          byResource.length > 0 &&
          "resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities",
        byResource.some((other) => other.affinity === "positive" && nodeRulesOf(all, other).length > 1) &&
          "at least one resource is in a positive resource affinity rule and there are other resources in at least one other node affinity rule already",
        byResource.some((other) => isCrowded(all, other)) &&
          "at least one resource is in a negative resource affinity rule and this rule would restrict these to less nodes than available to the resources",
      ]
    : [
        members.length < 2 && "rule is ineffective as there are less than two resources",
        own.affinity === "negative" &&
          members.length > cluster.nodes.size &&
          "rule defines more resources than available nodes",
        opposed && `rule shares two or more resources with a ${opposed.affinity} resource affinity rule`,
        byNode.some(isRanked) && "resources are in node affinity rules with multiple priorities",
        own.affinity === "positive" && byNode.length > 1 && "resources are in multiple node affinity rules",
        isCrowded(all, own) && "two or more resources are restricted to less nodes than available to the resources",
      ];
  return found.filter((each) => typeof each === "string");
}

function checkMembers({ cluster, raw }: Call): void {
  const managed = [...haResources(cluster)].map((entry) => serviceId(...entry));
  const unmanaged = splitList(raw.resources).filter((sid) => !managed.includes(sid));
  const strangers = [...priorities(raw.nodes).keys()].filter((node) => !cluster.nodes.has(node));
  if (raw.resources === "") fail("no resources were specified");
  if (unmanaged.length > 0) fail(`cannot use unmanaged resource(s) ${unmanaged.sort().join(", ")}.`);
  if (raw.nodes === "") fail("no nodes were specified");
  if (strangers.length > 0) fail(`cannot use non-existent node(s) ${strangers.sort().join(", ")}.`);
}

function store(call: Call, name: string, before: Section): void {
  const ofNodes = before.type === "node-affinity";
  const settings = ofNodes ? OF_NODES : OF_RESOURCES;
  const foreign = Object.keys(call.raw).find((key) => key in SETTINGS && !(key in settings));
  if (foreign) fail(`unexpected property '${foreign}'`);
  // `disable=0` is dropped, so only `delete` enables a rule again.
  const raw = Object.fromEntries(Object.entries(call.raw).filter(([key, value]) => key !== "disable" || value === "1"));
  const section = merged({ ...call, raw }, settings, ["resources", ofNodes ? "nodes" : "affinity"], before);
  checkMembers(call);
  section.resources = [...new Set(membersOf(section))].sort().join(",");
  if (ofNodes)
    section.nodes = splitList(section.nodes)
      .map((node) => node.replace(/:0+$/, ""))
      .sort()
      .join(",");
  const conflicts = conflictsOf(call.cluster, name, section);
  if (conflicts.length > 0)
    throw new ApiError(400, `Rule '${name}' is invalid.\n`, { resources: conflicts.join(", ") });
  haRules(call.cluster).set(name, section);
}

function present(cluster: Cluster, name: string): unknown {
  const rules = haRules(cluster);
  const section = rules.get(name) ?? fail(`no such ha rule '${name}'`);
  const conflicts = conflictsOf(cluster, name, section);
  const errors = conflicts.length > 0 ? { resources: conflicts } : undefined;
  const order = [...rules.keys()].indexOf(name) + 1;
  return { ...typedSection(SETTINGS, section), rule: name, order, errors, digest: digestOf(rules) };
}

/** Takes a resource out of every rule. A rule that is left empty goes. */
export function purgeFromRules(cluster: Cluster, sid: string): void {
  for (const [name, section] of haRules(cluster)) {
    section.resources = membersOf(section)
      .filter((each) => each !== sid)
      .join(",");
    if (section.resources === "") haRules(cluster).delete(name);
  }
}

const creation = { ...SETTINGS, rule, type: required(type), resources: required(resources) };
const update = { ...SETTINGS, rule, type: required(type), digest, delete: listOf(configId) };

export const ruleRoutes: readonly Route[] = [
  get("/cluster/ha/rules", { allow: audit, only: 9, params: { type, resource: text() } }, ({ cluster }, input) =>
    [...haRules(cluster)]
      .filter(([, section]) => (input.type ?? section.type) === section.type)
      .filter(([, section]) => !input.resource || membersOf(section).includes(input.resource))
      .map(([name]) => present(cluster, name)),
  ),

  get("/cluster/ha/rules/{rule}", { allow: audit, only: 9, params: { rule } }, ({ cluster }, input) =>
    present(cluster, input.rule),
  ),

  post("/cluster/ha/rules", { allow, only: 9, params: creation }, (call, input) =>
    reconfigure(call, "create ha rule failed", () => {
      if (haRules(call.cluster).has(input.rule)) fail(`HA rule '${input.rule}' already defined`);
      store(call, input.rule, { type: input.type });
    }),
  ),

  put("/cluster/ha/rules/{rule}", { allow, only: 9, params: update }, (call, input) =>
    reconfigure(call, "update HA rules failed", () => {
      const rules = haRules(call.cluster);
      assertUnmodified(digestOf(rules), input.digest);
      store(call, input.rule, rules.get(input.rule) ?? fail(`HA rule '${input.rule}' does not exist`));
    }),
  ),

  del("/cluster/ha/rules/{rule}", { allow, only: 9, params: { rule } }, (call, input) =>
    reconfigure(call, "delete ha rule failed", () => haRules(call.cluster).delete(input.rule)),
  ),
];
