/** Where the HA manager lets a guest be: by its group on version 8, and by rules on version 9. */
import { type Api, atLeast } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { type Guest, label } from "../guest.ts";
import { serviceId } from "../parts/ha.ts";
import { type Inventory, inventory } from "./inventory.ts";

type Flag = number | string | undefined;

interface ResourceRow {
  readonly sid: string;
  readonly state?: string;
  readonly group?: string;
  readonly failback?: Flag;
}

interface GroupRow {
  readonly group: string;
  readonly nodes: string;
  readonly restricted?: Flag;
  readonly nofailback?: Flag;
}

interface RuleRow {
  readonly rule: string;
  readonly resources?: string;
  readonly nodes?: string;
  readonly strict?: Flag;
  readonly affinity?: string;
  readonly disable?: Flag;
  /** The manager ignores a rule that conflicts with another. */
  readonly errors?: object;
}

interface NodeAffinity {
  readonly id: string;
  /** As `HA rule rack` or `HA group rack`. */
  readonly name: string;
  readonly priorities: ReadonlyMap<string, number>;
  readonly strict: boolean;
  /** The manager moves a running guest to a node of the highest priority. */
  readonly failback: boolean;
}

export interface HaRules {
  readonly nodes?: NodeAffinity;
  /** The VMIDs that move along with the guest. */
  readonly together: readonly number[];
  /** By VMID, the rule that keeps that guest on another node. */
  readonly apart: ReadonlyMap<number, string>;
}

const NO_RULES: HaRules = { together: [], apart: new Map() };

const isOn = (flag: Flag): boolean => Number(flag) === 1;
const vmIdOf = (sid: string): number => Number(sid.split(":")[1]);

/** Reads `pve:2,pve2`. */
function priorities(nodes: string): Map<string, number> {
  return new Map(splitList(nodes).map((item) => [item.replace(/:.*/, ""), Number(item.split(":")[1] ?? 0)]));
}

/** The rules that bind a guest. A login without `Sys.Audit` on `/` learns of none. */
export async function haRulesOf(api: Api, guest: Guest): Promise<HaRules> {
  return (guest.ha && (await unless(readRules(api, serviceId(guest)), "forbidden"))) || NO_RULES;
}

async function readRules(api: Api, sid: string): Promise<HaRules> {
  const resources = await api.shared<ResourceRow[]>("/cluster/ha/resources");
  const resource = resources.find((row) => row.sid === sid);
  if (!atLeast(await api.version(), "9.0")) {
    const groups = resource?.group ? await api.shared<GroupRow[]>("/cluster/ha/groups") : [];
    const found = groups.find(({ group }) => group === resource?.group);
    if (!found) return NO_RULES;
    const manner = { strict: isOn(found.restricted), failback: !isOn(found.nofailback) };
    const named = { id: found.group, name: `HA group ${found.group}` };
    return { ...NO_RULES, nodes: { ...named, priorities: priorities(found.nodes), ...manner } };
  }
  const rules = (await api.shared<RuleRow[]>("/cluster/ha/rules")).filter((row) => !isOn(row.disable) && !row.errors);
  const managed = new Set(resources.filter(({ state }) => state !== "ignored").map((row) => row.sid));
  const members = (rule: RuleRow): string[] => splitList(rule.resources ?? "").filter((each) => managed.has(each));
  const naming = (member: string, affinity: string): RuleRow[] =>
    rules.filter((rule) => !rule.nodes && rule.affinity === affinity && members(rule).includes(member));
  // Guests that positive rules tie together share all their other rules.
  const tiedTo = (first: string): string[] => {
    const tied = new Set([first]);
    for (const member of tied) for (const other of naming(member, "positive").flatMap(members)) tied.add(other);
    return [...tied];
  };
  const tied = tiedTo(sid);
  const apart = new Map<number, string>();
  for (const rule of tied.flatMap((member) => naming(member, "negative"))) {
    for (const other of members(rule).flatMap(tiedTo)) if (!tied.includes(other)) apart.set(vmIdOf(other), rule.rule);
  }
  const found = rules.find((rule) => rule.nodes && members(rule).some((member) => tied.includes(member)));
  const nodes = found && {
    id: found.rule,
    name: `HA rule ${found.rule}`,
    priorities: priorities(found.nodes ?? ""),
    strict: isOn(found.strict),
    failback: isOn(resource?.failback ?? 1),
  };
  return { nodes, apart, together: tied.slice(1).map(vmIdOf) };
}

export function labelIn({ guests }: Inventory, vmId: number): string {
  const { type, name } = guests.get(vmId) ?? {};
  return label({ kind: type === "lxc" ? "lxc" : "qemu", vmId, config: name && name !== `VM ${vmId}` ? { name } : {} });
}

export interface HaMove {
  readonly target: string;
  /** It is to run there. The manager leaves a stopped guest where it is put. */
  readonly runs: boolean;
  /** By VMID, the nodes that other guests are about to move to. */
  readonly bound?: ReadonlyMap<number, string>;
}

/** Why the manager would drop a move, or undo it. */
export async function haObjections(api: Api, rules: HaRules, { target, runs, bound }: HaMove): Promise<string[]> {
  const cluster = await inventory(api, rules.apart.size > 0 ? "shared" : "earlier");
  if (cluster.nodes.get(target)?.hastate === "maintenance") {
    const way = `\`ha-manager crm-command node-maintenance disable ${target}\``;
    return [`The HA manager moves no guest to a node in maintenance mode. End that with ${way}, or use another node.`];
  }
  const neighbours = [...rules.apart].filter(
    ([vmId]) => (bound?.get(vmId) ?? cluster.guests.get(vmId)?.node) === target,
  );
  return [
    ...neighbours.map(
      ([vmId, rule]) =>
        `The HA rule ${rule} keeps it apart from ${labelIn(cluster, vmId)}, which is there. Change the rule, or use another node.`,
    ),
    ...(rules.nodes ? affinityObjections(cluster, rules.nodes, target, runs) : []),
  ];
}

function affinityObjections(cluster: Inventory, affinity: NodeAffinity, target: string, runs: boolean): string[] {
  const { name, priorities: listed, strict, failback } = affinity;
  if (strict && !listed.has(target))
    return [`The ${name} keeps it on ${[...listed.keys()].join(", ")}. Change that first, or use one of those nodes.`];
  const better = [...listed].flatMap(([node, priority]) => {
    const { status, hastate } = cluster.nodes.get(node) ?? {};
    return status === "online" && hastate !== "maintenance" && priority > (listed.get(target) ?? -1) ? [node] : [];
  });
  if (!runs || !failback || better.length === 0) return [];
  return [
    `The ${name} prefers ${better.join(" and ")}, so the HA manager would move it there at once. Change that first, turn its failback off, or put ${better.join(" and ")} into maintenance mode.`,
  ];
}
