/** Ceph's status and pools. Every simulated cluster has Ceph, with a monitor on each node. */
import { fail } from "../../core/errors.ts";
import { decimal, flag, integer, oneOf, required, text, type Values } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { type Area, type Call, del, get, needs, needsAny, post, put } from "../../core/route.ts";
import { parseSize } from "../../core/text.ts";
import type { Cluster } from "../../model/cluster.ts";
import { Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { type CephPool, ceph, createPool, destroyPool, poolOf, type Settings, setPool } from "./pools.ts";

const FSID = "5d2c1f0e-7a43-4b9e-8c61-3f0a9d7e2b14";
const mayRead = { allow: needsAny("/", "Sys.Audit", "Datastore.Audit"), privileged: true };
const mayChange = needs("/", "Sys.Modify");

const poolParams = {
  name: required(text({ pattern: /[^:/\s]+/ })),
  size: integer(1, 7),
  min_size: integer(1, 7),
  pg_num: integer(1, 32768),
  pg_num_min: integer(undefined, 32768),
  crush_rule: text(),
  application: oneOf("rbd cephfs rgw"),
  pg_autoscale_mode: oneOf("on off warn"),
  target_size: text({ pattern: /\d+(\.\d+)?[KMGT]?/ }),
  target_size_ratio: decimal(),
};

const erasureCoding = properties({
  k: required(integer(2)),
  m: required(integer(1)),
  "failure-domain": text(),
  "device-class": text(),
  profile: text(),
});

function settingsOf(input: Values<typeof poolParams>): Settings {
  const given = Object.entries({ ...input, target_size_bytes: parseSize(input.target_size) });
  const isSetting = (key: string): boolean =>
    key === "target_size_bytes" || (key in poolParams && !/^(name|target_size)$/.test(key));
  return Object.fromEntries(
    given.flatMap(([key, value]) => (isSetting(key) && value !== undefined ? [[key, value]] : [])),
  );
}

function status({ cluster }: Call): unknown {
  const up = [...cluster.nodes.values()].filter((node) => node.online).map((node) => node.name);
  const down = cluster.nodes.size - up.length;
  const checks = down > 0 ? { MON_DOWN: { severity: "HEALTH_WARN", summary: { count: down } } } : {};
  return {
    fsid: FSID,
    health: { status: down > 0 ? "HEALTH_WARN" : "HEALTH_OK", checks, mutes: [] },
    quorum_names: up,
    pgmap: { num_pools: ceph(cluster).pools.size },
  };
}

function present({ settings: { target_size_bytes, ...settings } }: CephPool): Record<string, unknown> {
  const { pg_num_min = null, target_size_ratio = null } = settings;
  return { ...settings, pg_num_min, target_size_ratio, target_size: target_size_bytes ?? null };
}

function storagesOn(cluster: Cluster, pool: string): Storage[] {
  const uses = ({ options }: Storage): boolean => (options.pool ?? "rbd") === pool || options["data-pool"] === pool;
  return [...cluster.storages.values()].filter((storage) => storage.type === "rbd" && uses(storage));
}

function createCodedPair(job: Job, name: string, settings: Settings, coding: Record<string, string>): void {
  const { profile = `pve_ec_${name}`, k, m } = coding;
  if (!coding.profile) ceph(job.cluster).profiles.set(profile, { k: Number(k), m: Number(m) });
  const { size: _size, min_size: _minSize, crush_rule: _rule, ...forData } = settings;
  createPool(job, `${name}-data`, forData, profile);
  createPool(job, `${name}-metadata`, { ...settings, pg_num: 32 });
}

const create = post(
  "/nodes/{node}/ceph/pool",
  { allow: mayChange, params: { ...poolParams, add_storages: flag, "erasure-coding": erasureCoding } },
  (call, input) => {
    const { cluster } = call;
    const { name, "erasure-coding": coded, add_storages: addStorage = Boolean(coded) } = input;
    const coding = erasureCoding.parse(coded);
    cluster.assertQuorum();
    if (coding.profile && !ceph(cluster).profiles.has(coding.profile)) {
      fail(`Erasure code profile '${coding.profile}' does not exist.`);
    }
    if (addStorage) call.caller.require("/storage", "Datastore.Allocate");
    const defaults = { pg_num: 128, size: 3, min_size: 2, application: "rbd", pg_autoscale_mode: "warn" };
    const settings = { ...defaults, ...settingsOf(input) };
    return call.task("cephcreatepool", name, async (task) => {
      await task.sleep(1000);
      if (coded) createCodedPair(task, name, settings, coding);
      else createPool(task, name, settings);
      if (!addStorage) return;
      if (cluster.storages.has(name)) {
        fail(
          `adding PVE storage for ceph pool '${name}' failed: create storage failed: storage ID '${name}' already defined`,
        );
      }
      const place: Record<string, string> = coded
        ? { pool: `${name}-metadata`, "data-pool": `${name}-data` }
        : { pool: name };
      cluster.storages.set(name, new Storage(name, "rbd", { ...place, krbd: "0", content: "rootdir,images" }));
    });
  },
);

const destroy = del(
  "/nodes/{node}/ceph/pool/{name}",
  { allow: mayChange, params: { force: flag, remove_storages: flag, remove_ecprofile: flag } },
  (call, { node, name, force, remove_storages, remove_ecprofile = true }) => {
    const { cluster } = call;
    if (remove_storages) call.caller.require("/storage", "Datastore.Allocate");
    return call.task("cephdestroypool", name, async (task) => {
      await task.sleep(500);
      const storages = storagesOn(cluster, name);
      const busy = force ? undefined : storages.find((storage) => storage.volumes(node).length > 0);
      if (busy) fail(`ceph pool '${name}' still in use by storage '${busy.id}'`);
      destroyPool(cluster, name, remove_ecprofile);
      for (const { id, options } of remove_storages ? storages : []) if (!options.monhost) cluster.storages.delete(id);
    });
  },
);

export const cephArea: Area = {
  routes: [
    get("/cluster/ceph/status", mayRead, status),
    get("/nodes/{node}/ceph/status", mayRead, status),
    get("/nodes/{node}/ceph/pool", mayRead, ({ cluster }) =>
      [...ceph(cluster).pools].map(([name, pool]) => ({
        ...present(pool),
        pool: pool.id,
        pool_name: name,
        type: pool.profile ? "erasure" : "replicated",
        crush_rule: ceph(cluster).rules.indexOf(String(pool.settings.crush_rule)),
        crush_rule_name: pool.settings.crush_rule,
        application_metadata: Object.fromEntries([...pool.applications].map((each) => [each, {}])),
      })),
    ),
    get(
      "/nodes/{node}/ceph/pool/{name}/status",
      { ...mayRead, params: { verbose: flag } },
      ({ cluster }, { name, verbose }) => {
        const pool = poolOf(cluster, name);
        const more = verbose ? { application_list: [...pool.applications] } : {};
        return { ...present(pool), id: pool.id, name, pgp_num: pool.settings.pg_num, ...more };
      },
    ),
    create,
    put("/nodes/{node}/ceph/pool/{name}", { allow: mayChange, params: poolParams }, (call, input) =>
      call.task("cephsetpool", input.name, async (task) => {
        await task.sleep(200);
        setPool(task, input.name, settingsOf(input));
      }),
    ),
    destroy,
  ],
};
