/** Where the HA manager wants a guest: by groups on version 8, by rules on version 9. */

import { splitList } from "../core/text.ts";
import { type Cluster, type ClusterNode, slice } from "../model/cluster.ts";
import { type HaResource, haResources, serviceId } from "./ha.ts";

/** The keys of a group or a rule, as text. */
export type Section = Record<string, string>;

export const haGroups = slice(() => new Map<string, Section>());
export const haRules = slice(() => new Map<string, Section>());

/** Reads `pve:2,pve2`. */
export function priorities(nodes: string | undefined): Map<string, number> {
  return new Map(splitList(nodes).map((item) => [item.replace(/:.*/, ""), Number(item.split(":")[1] ?? 0)]));
}

const vmidOf = (sid: string): number => Number(sid.split(":")[1]);

function activeRules(cluster: Cluster, sid: string, wanted: (rule: Section) => boolean): Section[] {
  return [...haRules(cluster).values()].filter(
    (rule) => wanted(rule) && !rule.disable && splitList(rule.resources).includes(sid),
  );
}

function partners(cluster: Cluster, sid: string, affinity: string): string[] {
  const rules = activeRules(cluster, sid, (rule) => rule.affinity === affinity);
  return rules.flatMap((rule) => splitList(rule.resources)).filter((other) => other !== sid);
}

/** A resource and all that positive rules tie to it, directly or through others. */
function tiedTo(cluster: Cluster, sid: string): string[] {
  const tied = new Set([sid]);
  for (const member of tied) for (const other of partners(cluster, member, "positive")) tied.add(other);
  return [...tied];
}

/** The resources, among those that the manager knows, that must share a node with `sid` and those that must not. */
export function affinitiesOf(cluster: Cluster, sid: string): { together: string[]; apart: string[] } {
  const tied = tiedTo(cluster, sid);
  const opposed = tied.flatMap((member) => partners(cluster, member, "negative"));
  const known = (others: string[]): string[] =>
    [...new Set(others)]
      .filter((other) => other !== sid && (haResources(cluster).get(vmidOf(other))?.state ?? "ignored") !== "ignored")
      .sort();
  return { together: known(tied), apart: known(opposed.flatMap((other) => tiedTo(cluster, other))) };
}

/** Where a resource is, or is going. */
function nodeOf(cluster: Cluster, sid: string): string | undefined {
  return haResources(cluster).get(vmidOf(sid))?.target ?? cluster.guests.get(vmidOf(sid))?.node;
}

export function takesGuests({ online, maintenance }: ClusterNode): boolean {
  return online && !maintenance;
}

/** The resources on `node` whose negative affinity keeps `sid` from moving there. */
export function blockersOn(cluster: Cluster, sid: string, node: string): { sid: string; cause: string }[] {
  const target = cluster.nodes.get(node);
  if (!target || !takesGuests(target)) return [];
  const there = affinitiesOf(cluster, sid).apart.filter((other) => nodeOf(cluster, other) === node);
  return there.map((other) => ({ sid: other, cause: "resource-affinity" }));
}

function bestBy(nodes: readonly string[], score: (node: string) => number): string[] {
  const highest = Math.max(...nodes.map(score));
  return nodes.filter((node) => score(node) === highest);
}

/**
 * The node for a resource that is now on `current`: that one, unless its state, a group or a rule says otherwise.
 * Undefined if there is none. Among equals, the one with the fewest running resources wins.
 */
export function chooseNode(cluster: Cluster, sid: string, resource: HaResource, current: string): string | undefined {
  const { options, maintenanceNode } = resource;
  const [rule] = tiedTo(cluster, sid).flatMap((member) => activeRules(cluster, member, ({ nodes }) => !!nodes));
  const wish = haGroups(cluster).get(options.group ?? "") ?? rule ?? {};
  const listed = priorities(wish.nodes);
  const strict = wish.strict === "1" || wish.restricted === "1";
  const runningOn = (sids: readonly string[], node: string): number =>
    sids.filter((other) => cluster.guests.get(vmidOf(other))?.run && nodeOf(cluster, other) === node).length;
  const { together, apart } = affinitiesOf(cluster, sid);
  const fitting = (nodes: readonly string[]): string[] =>
    bestBy(
      nodes.filter((node) => runningOn(apart, node) === 0),
      (node) => runningOn(together, node),
    );
  const allowed = [...cluster.nodes.values()]
    .filter((node) => takesGuests(node) && (!strict || listed.has(node.name)))
    .map(({ name }) => name);
  const failsBack = wish.nofailback !== "1" && options.failback !== "0";
  if (!failsBack && fitting(allowed).includes(current)) return current;
  const best = fitting(bestBy(allowed, (node) => listed.get(node) ?? -1));
  const familiar = [maintenanceNode, current].find((node) => node !== undefined && best.includes(node));
  const all = [...haResources(cluster)].map((entry) => serviceId(...entry));
  return familiar ?? bestBy(best.sort(), (node) => -runningOn(all, node))[0];
}
