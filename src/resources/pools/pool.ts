import {
  column,
  type Declaration,
  defineObject,
  legacyId,
  listDataSource,
  objectDataSource,
  type Row,
  textOf,
} from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import type { Api } from "../../pve/api.ts";
import { field, integer, type StateOf, text, textList, types } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { objectsAt } from "../../schema/values.ts";

export const poolName = text("The pool's name. A nested pool is written `parent/child`.", {
  api: "poolid",
  required: true,
  replace: true,
  check: matching(/^[\w.-]+(\/[\w.-]+){0,2}$/, "up to three levels of letters, digits, dots, hyphens and underscores"),
});

const memberAttributes = {
  id: text("The member's ID in the cluster, such as `qemu/100`."),
  type: text("`qemu`, `lxc` or `storage`."),
  node_name: text("The node that it is on."),
  vm_id: integer("A guest's VMID; otherwise 0."),
  datastore_id: text("A storage's name; otherwise empty."),
};

/** The name goes in a parameter, since a nested pool's does not fit in a path. */
export async function fetchPool(api: Api, poolid: string): Promise<Row | undefined> {
  return (await api.get<Row[]>("/pools", { poolid }))[0];
}

export function membersOf({ members }: Row): StateOf<typeof memberAttributes>[] {
  return objectsAt(members)
    .map((member) => ({
      id: textOf(member.id),
      type: textOf(member.type),
      node_name: textOf(member.node),
      vm_id: Number(member.vmid ?? 0),
      datastore_id: textOf(member.storage),
    }))
    .sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
}

/** What every dialect's pool shares. `name` is the attribute that holds its name. */
export function poolEndpoint(
  name: string,
): Pick<Declaration<object>, "noun" | "collection" | "path" | "resend" | "unset" | "fetch" | "params"> {
  const nameOf = (state: object): string => textOf((state as Row)[name]);
  return {
    noun: "pool",
    collection: "/pools",
    path: "/pools",
    resend: ["poolid"],
    unset: "empty",
    fetch: (state, api) => fetchPool(api, nameOf(state)),
    params: (params, { kind, state }) => (kind === "delete" ? { poolid: nameOf(state) } : params),
  };
}

export const pool = defineObject({
  ...poolEndpoint("pool_id"),
  description: "A set of guests and storages, on which roles can be granted together.",
  legacy: true,
  id: "{pool_id}",
  importExample: "team-blue",
  // Pools are adopted with the guests.
  adopt: false,
  attributes: {
    id: legacyId,
    pool_id: { ...poolName, names: "pool" },
    comment: text("A note shown beside the pool.", { default: "", codec: trimmedCodec }),
    members: field(types.list(types.object(memberAttributes)), "What is in it. Members join by their own resources.", {
      syntax: "plain",
      output: true,
      api: false,
    }),
  },
  derive: (row) => ({ members: membersOf(row) }),
});

export const poolDataSource = objectDataSource(pool, { description: "Reads one pool and its members." });

export const poolsDataSource = listDataSource({
  description: "Lists the pools.",
  legacy: true,
  path: "/pools",
  item: pool.declaration,
  sortBy: "poolid",
  attributes: { id: legacyId, pool_ids: textList("The pools' names, sorted.", { output: true }) },
  result: (pools) => ({ id: "pools", pool_ids: column(pools, "pool_id") }),
});
