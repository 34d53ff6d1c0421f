import { apiOf, defineDataSource } from "../../objects/connection.ts";
import { defineObject, idOutput, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { formatSize, parseSize } from "../../pve/formats/size.ts";
import { type Codec, decimal, flag, integer, type StateOf, text, textList } from "../../schema/attributes.ts";
import { numberIfKnown, textsAt, UNKNOWN } from "../../schema/values.ts";
import { announcePoolLoss, refusePoolReplacement } from "./pool-plan.ts";

/** The server takes a size with a unit, and gives bytes. */
const targetSizeCodec: Codec<string> = {
  encode: (size) => size.trim().toUpperCase(),
  decode: (bytes) => formatSize(Number(bytes)),
  normalize: (size) => String(parseSize(size)),
};

const attributes = {
  id: idOutput,
  node_name: text("The node through which the pool is managed. Any node of the Ceph cluster will do.", {
    api: false,
    required: true,
  }),
  name: text("The pool's name.", {
    required: true,
    replace: true,
    check: matching(/^[^:/\s]+$/, "free of colons, slashes and spaces"),
  }),
  application: text("What it is used for.", { computed: true, oneOf: ["rbd", "cephfs", "rgw"] }),
  size: integer("How many copies of each object it keeps.", { computed: true, min: 1, max: 7 }),
  min_size: integer("How many copies must be up for it to serve requests.", { computed: true, min: 1, max: 7 }),
  crush_rule: text("The rule that places its objects.", { computed: true }),
  pg_num: integer("The number of placement groups.", { computed: true, min: 1, max: 32768 }),
  pg_num_min: integer("The fewest placement groups that the autoscaler leaves it.", {
    computed: true,
    min: 0,
    max: 32768,
  }),
  pg_autoscale_mode: text("Whether Ceph adjusts `pg_num`.", { computed: true, oneOf: ["on", "off", "warn"] }),
  target_size: text("Its expected size, for the autoscaler, such as `500G`.", {
    serverDefault: "0",
    codec: targetSizeCodec,
    check: matching(/^\s*\d+(\.\d+)?[KMGT]?\s*$/i, 'a number with K, M, G or T, such as "500G"'),
  }),
  target_size_ratio: decimal("Its expected share of the cluster, for the autoscaler.", { serverDefault: 0, min: 0 }),
  erasure_coding: text(
    "Makes it erasure-coded, such as `k=4,m=2`. Proxmox then makes two pools, `<name>-data` and `<name>-metadata`.",
    { api: "erasure-coding", replace: true },
  ),
  add_storages: flag("Whether a storage of the same name is added with it.", { replace: true }),
  force_destroy: flag("Whether it is destroyed even while it holds disks.", { api: false, default: false }),
  remove_storages: flag("Whether the storages that use it are removed with it.", { api: false, default: false }),
  remove_ecprofile: flag("Whether its erasure code profile is removed with it.", { api: false, default: true }),
};

type Pool = StateOf<typeof attributes>;

/** Of an erasure-coded pair, these are the metadata pool's settings. All others are the data pool's. */
const REPLICATION = ["size", "min_size", "crush_rule"];

const pathOf = ({ node_name }: Pool, name: string): string => apiPath`/nodes/${node_name}/ceph/pool/${name}`;

/** The Ceph pools that make it up, data first. The list is asked because a missing pool's own error proves nothing. */
async function partsOf(api: Api, pool: Pool): Promise<string[]> {
  const all = (await api.get<Row[]>(apiPath`/nodes/${pool.node_name}/ceph/pool`)).map((row) => row.pool_name);
  if (all.includes(pool.name)) return [pool.name];
  const pair = [`${pool.name}-data`, `${pool.name}-metadata`].filter((name) => all.includes(name));
  // Pools that merely have such names, as CephFS's may, are not ours to touch.
  return pool.erasure_coding ? pair : [];
}

function pick<T>(settings: Readonly<Record<string, T>>, replication: boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => REPLICATION.includes(key) === replication));
}

export const cephPool = defineObject({
  noun: "Ceph pool",
  description:
    "A pool in the cluster's own Ceph. Destroying it destroys its data, so an edit that would replace it is refused.",
  attributes,
  collection: "/nodes/{node_name}/ceph/pool",
  path: "/nodes/{node_name}/ceph/pool/{name}",
  id: "{node_name}/{name}",
  importExample: "pve/vms",
  adopt: {
    async find({ api, nodes: [node = ""] }) {
      // Every node lists the same pools, and none does where Ceph is not set up.
      const pools = await unless(
        api.get<{ pool_name: string }[]>(apiPath`/nodes/${node}/ceph/pool`),
        "failed",
        "absent",
      );
      const names = pools?.map(({ pool_name }) => pool_name) ?? [];
      const isErasureCoded = (name: string): boolean =>
        names.includes(`${name}-data`) && names.includes(`${name}-metadata`);
      const whole = names.map((name) => [name.replace(/-(data|metadata)$/, "")].find(isErasureCoded) ?? name);
      // Ceph makes `.mgr` itself, and a CephFS its two pools.
      return whole.filter((name) => !/^\.|_(meta)?data$/.test(name)).map((name) => ({ node_name: node, name }));
    },
  },
  tasks: true,
  planDelete: ({ name }, op) => announcePoolLoss("Ceph pool", name, op),
  unset: "empty",
  unreadable: ["erasure_coding", "add_storages"],
  sharedWithOthers: ["target_size", "target_size_ratio"],
  kept: ["application", "size", "min_size", "crush_rule", "pg_num", "pg_num_min", "pg_autoscale_mode"],
  // Ceph resets `min_size` whenever `size` is set, and refuses one above it.
  params: (params, { state: { size, min_size } }) =>
    params.size && size ? { ...params, min_size: Math.min(min_size ?? 2, size) } : params,
  validate(config, report) {
    const [size, fewest] = [numberIfKnown(config, "size"), numberIfKnown(config, "min_size")];
    if (size && fewest && fewest > size)
      report.error("Invalid min_size", `It cannot exceed size, ${size}.`, ["min_size"]);
  },
  plan(change, op) {
    const { prior, config, planned } = change;
    if (config.min_size === null && planned.size !== prior?.size) change.planned = { ...planned, min_size: UNKNOWN };
    refusePoolReplacement("Ceph pool", change, ["add_storages"], op);
  },
  async fetch(state, api) {
    const read = (name: string): Promise<Row> => api.get(`${pathOf(state, name)}/status`, { verbose: true });
    const [data, metadata] = await Promise.all((await partsOf(api, state)).map(read));
    if (!data) return undefined;
    const applications = textsAt(data, "application_list")?.sort() ?? [];
    const application = applications.find((each) => each === state.application) ?? applications[0] ?? state.application;
    return { ...data, ...pick(metadata ?? {}, true), application };
  },
  send: {
    async update(params, { api, state }) {
      const [data = state.name, metadata] = await partsOf(api, state);
      const writes: [string, Params][] = metadata
        ? [
            [data, pick(params, false)],
            [metadata, pick(params, true)],
          ]
        : [[data, params]];
      for (const [name, part] of writes.filter(([, part]) => Object.keys(part).length > 0)) {
        await api.task("PUT", pathOf(state, name), part, { idempotent: true });
      }
    },
    async delete(_, { api, state }) {
      const { force_destroy: force, remove_storages, remove_ecprofile } = state;
      for (const name of await partsOf(api, state)) {
        const happened = async (): Promise<boolean> => !(await partsOf(api, state)).includes(name);
        await api.task("DELETE", pathOf(state, name), { force, remove_storages, remove_ecprofile }, { happened });
      }
    },
  },
});

export const cephStatus = defineDataSource({
  description: "Reads the health of the cluster's Ceph.",
  attributes: {
    id: idOutput,
    node_name: text("The node to ask, if not the one that the provider talks to."),
    fsid: text("The Ceph cluster's ID.", { output: true }),
    health_status: text("`HEALTH_OK`, `HEALTH_WARN` or `HEALTH_ERR`.", { output: true }),
    quorum_names: textList("The monitors that form the quorum.", { output: true }),
  },
  async read({ node_name }, op) {
    const path = node_name ? apiPath`/nodes/${node_name}/ceph/status` : "/cluster/ceph/status";
    const status = await apiOf(op).get<{ fsid: string; health?: { status?: string }; quorum_names?: string[] }>(path);
    const { fsid, health, quorum_names = [] } = status;
    return { id: fsid, fsid, health_status: health?.status ?? null, quorum_names };
  },
});
