/** Where the HA manager wants a guest: by groups on version 8, by rules on version 9. */
import { splitList } from "../core/text.ts";
import { type Cluster, slice } from "../model/cluster.ts";

/** The keys of a group or a rule, as text. */
export type Section = Record<string, string>;

export const haGroups = slice(() => new Map<string, Section>());
export const haRules = slice(() => new Map<string, Section>());

/** Reads `pve:2,pve2`. */
export function priorities(nodes: string | undefined): Map<string, number> {
  return new Map(splitList(nodes).map((item) => [item.replace(/:.*/, ""), Number(item.split(":")[1] ?? 0)]));
}

/**
 * The online node for a resource that is now on `current`: that one unless a group or a node affinity says otherwise.
 * Undefined if there is none. Affinities between resources are not weighed.
 */
export function chooseNode(cluster: Cluster, sid: string, options: Section, current: string): string | undefined {
  const applies = (rule: Section): boolean =>
    rule.type === "node-affinity" && !rule.disable && splitList(rule.resources).includes(sid);
  const wish = haGroups(cluster).get(options.group ?? "") ?? [...haRules(cluster).values()].find(applies) ?? {};
  const listed = priorities(wish.nodes);
  const strict = wish.strict === "1" || wish.restricted === "1";
  const allowed = [...cluster.nodes.values()]
    .filter(({ name, online }) => online && (!strict || listed.has(name)))
    .map(({ name }) => name);
  const rank = (name: string): number => listed.get(name) ?? -1;
  const best = allowed.filter((name) => allowed.every((other) => rank(other) <= rank(name)));
  const stays = wish.nofailback === "1" || options.failback === "0" ? allowed : best;
  return stays.includes(current) ? current : best[0];
}
