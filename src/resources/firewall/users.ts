/** Finds the rules that name a security group, an alias or an IP set. Proxmox deletes each of them in use, and then skips those rules. */
import { inventory } from "../../guest/cluster/inventory.ts";
import type { Use } from "../../objects/in-use.ts";
import { type Row, textOf } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { firewallPath, type Scope, scopeId } from "./scope.ts";

const CLUSTER: Scope = { node_name: null, vm_id: null, container_id: null };
const GROUPS = "/cluster/firewall/groups";

type RuleList = readonly [title: string, path: string];

const listOf = (scope: Scope): RuleList => [scopeId(scope), `${firewallPath(scope)}/rules`];

/** The lists whose rules can name an object of this scope. */
async function listsWithin(api: Api, scope: Scope): Promise<RuleList[]> {
  if (scope.vm_id || scope.container_id) return [listOf(scope)];
  const [{ nodes, guests }, groups] = await Promise.all([inventory(api), api.shared<Row[]>(GROUPS)]);
  const online = [...nodes.values()].filter(({ status }) => status !== "offline");
  return [
    listOf(CLUSTER),
    ...groups.map(({ group }): RuleList => [`the group ${group}`, GROUPS + apiPath`/${textOf(group)}`]),
    ...online.map(({ node }) => listOf({ ...CLUSTER, node_name: node })),
    ...[...guests].map(([vmId, { node, type }]) =>
      listOf({ ...CLUSTER, node_name: node, [type === "lxc" ? "container_id" : "vm_id"]: vmId }),
    ),
  ];
}

function ruleUse(scope: Scope, names: (rule: Row) => boolean): Use {
  return {
    effect: "The firewall skips a rule that names what does not exist.",
    async others(api) {
      const found = (await listsWithin(api, scope)).map(async ([title, path]) => {
        const rules = await unless(api.shared<Row[]>(path), "absent", "forbidden", "unreachable");
        return rules?.some(names) ? [`the rules of ${title}`] : [];
      });
      return (await Promise.all(found)).flat();
    },
  };
}

export function groupUse({ name }: { readonly name: string }): Use {
  return ruleUse(
    CLUSTER,
    ({ type, action }) => type === "group" && textOf(action).toLowerCase() === name.toLowerCase(),
  );
}

/** `sign` is the `+` before an IP set's name. */
export function addressUse(sign: "" | "+", scope: Scope & { readonly name: string }): Use {
  const prefix = scope.vm_id || scope.container_id ? "guest/" : "dc/";
  const spellings = ["", prefix].map((each) => `${sign}${each}${scope.name}`.toLowerCase());
  return ruleUse(scope, ({ source, dest }) =>
    [source, dest].some((each) => spellings.includes(textOf(each).toLowerCase())),
  );
}
