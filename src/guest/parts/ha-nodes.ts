import { type Api, apiPath, atLeast } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { atApply } from "../../schema/planned.ts";
import { equal, isUnknown, type Path, type Unknown } from "../../schema/values.ts";
import type { Notice } from "../diff/steps.ts";
import { markFor } from "../drain/record.ts";
import { type Guest, type HaNodes, type Location, label } from "../guest.ts";
import { tagsOf } from "../tags.ts";
import { HA_RESOURCES, ha, serviceId } from "./ha.ts";
import { lacking, nameFor, type Part } from "./part.ts";

export interface HaNodesWish {
  readonly nodes: readonly string[] | Unknown;
  /** The manager keeps the guest off other nodes even when none of these is online. */
  readonly strict: boolean;
  readonly path: Path;
}

const RULES = "/cluster/ha/rules";
const GROUPS = "/cluster/ha/groups";
const COMMENT = "Kept by Drover for the guest's ha attribute";

/** A rule or a group, as the server lists it. */
interface SectionRow {
  readonly rule?: string;
  readonly group?: string;
  readonly nodes?: string;
  readonly resources?: string;
  readonly strict?: number;
  readonly restricted?: number;
  readonly disable?: number;
}

const hasRules = async (api: Api): Promise<boolean> => atLeast(await api.version(), "9.0");

/** The upgrade to version 9 turns a group into a rule, and puts this before its name. */
export function isOwn(name: string, at: Pick<Location, "kind" | "vmId">): boolean {
  return name.replace(/^ha-group-/, "") === nameFor(at);
}

const nodeNames = (nodes: readonly string[]): string[] => nodes.map((node) => node.replace(/:.*/, "")).sort();

async function sectionOf(api: Api, at: Location): Promise<SectionRow | undefined> {
  if (await hasRules(api)) {
    const rules = (await api.shared<SectionRow[]>(RULES)).filter(
      ({ nodes, resources = "" }) => nodes && splitList(resources).includes(serviceId(at)),
    );
    return rules.find(({ disable }) => !disable) ?? rules.find(({ rule = "" }) => isOwn(rule, at));
  }
  const [entry, groups] = await Promise.all([ha.read(api, at, undefined), api.shared<SectionRow[]>(GROUPS)]);
  return groups.find(({ group }) => group === entry?.group);
}

async function read(api: Api, at: Location): Promise<HaNodes | null> {
  const row = await sectionOf(api, at);
  if (!row) return null;
  return {
    name: row.rule ?? row.group ?? "",
    nodes: row.disable ? [] : splitList(row.nodes ?? "").sort(),
    strict: Boolean(Number(row.strict ?? row.restricted ?? 0)),
  };
}

/** Where the HA manager may run a guest: its node affinity rule from version 9, and its group before. Null for anywhere. */
export const haNodes: Part<HaNodesWish, HaNodes | null> = {
  read: (api, at) => unless(read(api, at), "forbidden"),
  settings: () => [],
  claims: () => [],
  diff(want, have, { guest, fresh }) {
    const foreign = have && !isOwn(have.name, guest);
    if (!want) {
      if (!have || foreign) return undefined;
      return { early: true, perform: (api, _shell, at) => remove(api, at, have.name) };
    }
    const { nodes, strict, path } = want;
    if (isUnknown(nodes)) return { uncertain: true, perform: async () => atApply<never>(nodes) };
    const wanted = nodeNames(nodes);
    if (foreign && equal(nodeNames(have.nodes), wanted)) return undefined;
    // The manager refuses a move to a node that the rule lacks, and itself moves a guest off such a node.
    const moves = !wanted.includes(guest.node);
    const early = moves && !!have && !wanted.every((node) => have.nodes.includes(node));
    // Until a drain is undone, the rule must not draw the guest back to the drained node.
    const drained = !strict && wanted.some((node) => markFor(tagsOf(guest), guest.vmId, node));
    if (drained && have && !foreign && !have.strict && wanted.every((node) => have.nodes.includes(node)))
      return undefined;
    const next = early || (drained && moves) ? [guest.node, ...wanted].sort() : wanted;
    if (have && equal(have.nodes, next) && have.strict === strict) return undefined;
    return {
      early,
      path,
      refusals: foreign ? [rivalNotice(guest, have, path)] : [],
      warnings: fresh || moves ? [] : [placementNotice(guest, want, wanted)],
      missing: (api) => lacking(api, ["ha"], "/", "Sys.Console", "Sys.Audit"),
      perform: (api, _shell, at) => write(api, at, { name: have?.name ?? nameFor(at), nodes: next, strict }),
    };
  },
  async afterDestroy(api, gone) {
    const name = nameFor(gone);
    if (!(await hasRules(api))) await removeGroup(api, name);
    else if (await has(api, RULES, "rule", name)) await removeRule(api, name);
  },
};

function rivalNotice(guest: Guest, { name, nodes }: HaNodes, path: Path): Notice {
  return {
    summary: `Both ${path[0]} and ${name} say where the HA manager runs ${label(guest)}`,
    detail: `That HA rule or group names ${nodeNames(nodes).join(", ")}, and a guest can have only one. Remove ${path[0]}, or take the guest out of ${name}, which a proxmox_harule or proxmox_hagroup may manage.`,
    path,
  };
}

function placementNotice(guest: Guest, { strict, path }: HaNodesWish, nodes: readonly string[]): Notice {
  return {
    summary: `The HA manager will keep ${label(guest)} on ${nodes.join(", ")}`,
    detail: strict ? "It will run on no other node." : "It runs elsewhere only while that node is down.",
    path,
  };
}

async function write(api: Api, at: Location, wanted: HaNodes): Promise<HaNodes> {
  const { name, strict } = wanted;
  const nodes = wanted.nodes.join(",");
  const sid = serviceId(at);
  if (await hasRules(api)) {
    await put(api, RULES, "rule", name, { type: "node-affinity", resources: sid, nodes, strict }, "disable");
  } else {
    await put(api, GROUPS, "group", name, { nodes, restricted: strict });
    await api.write("PUT", HA_RESOURCES + apiPath`/${sid}`, { group: name }, { idempotent: true });
  }
  return wanted;
}

/** Changes only the nodes of a rule or a group that exists. */
export async function setRuleNodes(api: Api, name: string, nodes: readonly string[]): Promise<void> {
  const [collection, type] = (await hasRules(api)) ? [RULES, "node-affinity"] : [GROUPS, undefined];
  await api.write("PUT", collection + apiPath`/${name}`, { type, nodes: nodes.join(",") }, { idempotent: true });
}

async function has(api: Api, collection: string, key: "rule" | "group", name: string): Promise<boolean> {
  return (await api.get<SectionRow[]>(collection)).some((row) => row[key] === name);
}

/** Creates a rule or a group, or changes the one that an earlier guest with the VMID left. */
async function put(
  api: Api,
  collection: string,
  key: "rule" | "group",
  name: string,
  params: Readonly<Record<string, string | boolean>>,
  unset?: string,
): Promise<void> {
  const happened = (): Promise<boolean> => has(api, collection, key, name);
  if (await happened())
    await api.write("PUT", collection + apiPath`/${name}`, { ...params, delete: unset }, { idempotent: true });
  else await api.write("POST", collection, { [key]: name, ...params, comment: COMMENT }, { happened });
}

async function remove(api: Api, at: Location, name: string): Promise<null> {
  if (await hasRules(api)) {
    await removeRule(api, name);
    return null;
  }
  const entry = HA_RESOURCES + apiPath`/${serviceId(at)}`;
  await unless(api.write("PUT", entry, { delete: "group" }, { idempotent: true }), "absent");
  await removeGroup(api, name);
  return null;
}

async function removeRule(api: Api, name: string): Promise<void> {
  await unless(api.write("DELETE", RULES + apiPath`/${name}`, {}, { idempotent: true }), "absent");
}

/** One that someone has put another guest into stays. */
async function removeGroup(api: Api, name: string): Promise<void> {
  try {
    await api.write("DELETE", GROUPS + apiPath`/${name}`, {}, { idempotent: true });
  } catch (error) {
    if (!hasCode(error, "absent") && !/is used by service/.test(String(error))) throw error;
  }
}
