/** The pools of the cluster's own Ceph, with the monitors' rules for their settings. */
import { fail } from "../../core/errors.ts";
import { type Cluster, slice } from "../../model/cluster.ts";
import type { Job } from "../../model/tasks.ts";

export type Settings = Record<string, string | number>;

export interface CephPool {
  readonly id: number;
  readonly settings: Settings;
  readonly applications: Set<string>;
  /** Only an erasure-coded pool has one. */
  readonly profile?: string;
}

export const ceph = slice(() => ({
  lastId: 1,
  pools: new Map<string, CephPool>(),
  rules: ["replicated_rule"],
  /** Data and coding chunks, by the name of an erasure code profile. */
  profiles: new Map([["default", { k: 2, m: 2 }]]),
}));

/** `osd_pool_default_min_size`, as Proxmox writes it into `ceph.conf`. */
const DEFAULT_MIN_SIZE = 2;

/** Ceph holds nothing for these once they are set to 0. */
const OPTIONS = ["pg_num_min", "target_size_bytes", "target_size_ratio"];

export function poolOf(cluster: Cluster, name: string): CephPool {
  return (
    ceph(cluster).pools.get(name) ?? fail(`error with 'osd pool get': mon_cmd failed - unrecognized pool '${name}'`)
  );
}

/** The monitors' objection to a setting, if they have one. */
function objection(
  cluster: Cluster,
  { settings, applications }: CephPool,
  key: string,
  value: string | number,
): string | undefined {
  if (key === "application" && applications.size > 0 && !applications.has(String(value))) {
    return "the pool already has an enabled application";
  }
  if (key === "crush_rule" && !ceph(cluster).rules.includes(String(value))) return `crush rule ${value} does not exist`;
  if (key === "min_size" && Number(value) > Number(settings.size)) return "pool min_size must be between 1 and size";
  const aboveCount = key === "pg_num_min" && Number(value) > Number(settings.pg_num);
  return aboveCount ? `specified pg_num_min ${value} > pg_num ${settings.pg_num}` : undefined;
}

/** Applies each setting on its own, `size` first, and then fails for those that were refused. */
export function setPool(job: Job, name: string, wanted: Settings): void {
  const pool = poolOf(job.cluster, name);
  const before = { ...pool.settings };
  const refused: string[] = [];
  const keys = Object.keys(wanted).sort((a, b) => Number(b === "size") - Number(a === "size") || a.localeCompare(b));
  for (const key of keys) {
    const value = wanted[key] ?? "";
    if ((pool.profile && (key === "size" || key === "crush_rule")) || before[key] === value) continue;
    job.log(`pool ${name}: applying ${key} = ${value}`);
    const fault = objection(job.cluster, pool, key, value);
    if (fault) {
      job.log(`error with 'osd pool set': mon_cmd failed - ${fault}`);
      refused.push(key);
    } else if (key === "application") pool.applications.add(String(value));
    else if (OPTIONS.includes(key) && value === 0) delete pool.settings[key];
    else
      Object.assign(
        pool.settings,
        { [key]: value },
        key === "size" && { min_size: Math.min(DEFAULT_MIN_SIZE, Number(value)) },
      );
  }
  if (refused.length > 0) fail(`Could not set: ${refused.sort().join(", ")}`);
}

/** Creating a pool that exists is no error to Ceph, so Proxmox goes on to change its settings. */
export function createPool(job: Job, name: string, wanted: Settings, profile?: string): void {
  const state = ceph(job.cluster);
  const code = profile ? state.profiles.get(profile) : undefined;
  if (!state.pools.has(name)) {
    const placement = code
      ? { size: code.k + code.m, min_size: code.k + Math.min(1, code.m - 1), crush_rule: name }
      : { size: 3, min_size: DEFAULT_MIN_SIZE, crush_rule: "replicated_rule" };
    const settings = { ...placement, pg_num: wanted.pg_num ?? 128, pg_autoscale_mode: "on" };
    state.pools.set(name, { id: ++state.lastId, settings, applications: new Set(), profile });
    if (code) state.rules.push(name);
  }
  setPool(job, name, wanted);
}

export function destroyPool(cluster: Cluster, name: string, removeProfile: boolean): void {
  const state = ceph(cluster);
  const { profile, settings } = poolOf(cluster, name);
  state.pools.delete(name);
  if (!profile) return;
  state.rules = state.rules.filter((rule) => rule !== settings.crush_rule);
  if (removeProfile && ![...state.pools.values()].some((pool) => pool.profile === profile))
    state.profiles.delete(profile);
}
