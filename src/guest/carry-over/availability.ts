import { type Api, apiPath, atLeast } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { surely } from "../../schema/planned.ts";
import { label } from "../guest.ts";
import { type Carried, type Carrier, type Row, without } from "./carried.ts";

const HA = "/cluster/ha/resources";
const RULES = "/cluster/ha/rules";
const REPLICATION = "/cluster/replication";

/** The scheduler removes a job, with its copies on the target, in its next round of a minute. */
const REMOVAL_MS = 180_000;

async function has(api: Api, path: string, key: string, id: unknown): Promise<boolean> {
  return (await api.get<Row[]>(path)).some((row) => row[key] === id);
}

async function add(api: Api, path: string, key: string, row: Row): Promise<void> {
  const happened = (): Promise<boolean> => has(api, path, key, row[key]);
  if (!(await happened())) await api.write("POST", path, row, { happened });
}

/** The guest's HA entry. Its rules stay as they are, since the entry is taken out without a purge. */
export const ha: Carrier = async ({ api }, old, manages) => {
  const sid = `${old.kind === "qemu" ? "vm" : "ct"}:${old.vmId}`;
  const entries = await unless(api.get<Row[]>(HA), "forbidden");
  if (!entries && old.ha) {
    const detail = `${label(old)} was not destroyed. Grant ${api.user} Sys.Audit and Sys.Console on /.`;
    throw new Problem("Its replacement could not be put under HA", detail);
  }
  const entry = entries?.find((row) => row.sid === sid);
  if (!entry) return [];
  const { before, after } = manages("ha");
  const release: Carried["release"] = async ({ api }) => {
    const happened = async (): Promise<boolean> => !(await has(api, HA, "sid", sid));
    const remove = (params = {}): Promise<unknown> => api.write("DELETE", HA + apiPath`/${sid}`, params, { happened });
    const keepsRules = (after || !before) && atLeast(await api.version(), "9.0");
    // The first releases of 9 have no such parameter, and never purge.
    await remove(keepsRules ? { purge: false } : {}).catch((error: unknown) => {
      if (keepsRules && hasCode(error, "invalid")) return remove();
      throw error;
    });
  };
  const restore: Carried["restore"] = async ({ api }, { guest, desired }) => {
    const isOld = guest.config === old.config;
    if (!isOld && (before || after || surely(desired.template, true))) return undefined;
    const held = String(entry.state ?? "started");
    const state = !isOld && held === "started" && surely(desired.power, "stopped") ? "stopped" : held;
    await add(api, HA, "sid", { ...without(entry, "type"), state });
    return { ...guest, ha: state !== "ignored" };
  };
  const purged = before && !after ? await purgedRules(api, sid) : [];
  return [{ what: "an HA entry", settings: entry, release, restore }, ...purged];
};

/** The rules that lose the guest with its entry, where its successor is to have none. */
async function purgedRules(api: Api, sid: string): Promise<Carried[]> {
  const all = atLeast(await api.version(), "9.0") ? await api.get<Row[]>(RULES) : [];
  const rules = all.filter(({ resources = "" }) => splitList(String(resources)).includes(sid));
  const restore: Carried["restore"] = async ({ api }) => {
    for (const rule of rules) {
      const now = (await api.get<Row[]>(RULES)).find((row) => row.rule === rule.rule);
      const members = splitList(String(now?.resources ?? ""));
      const params = { type: rule.type, resources: [...members, sid].join(",") };
      if (!now) await add(api, RULES, "rule", { ...without(rule, "order", "errors"), resources: sid });
      else if (!members.includes(sid))
        await api.write("PUT", RULES + apiPath`/${rule.rule ?? ""}`, params, { idempotent: true });
    }
    return undefined;
  };
  return rules.length > 0 ? [{ what: "HA rules", settings: rules, onlyForOld: true, restore }] : [];
}

/** The guest's replication jobs. Their old copies must go, or the new disks of the same names could not be sent. */
export const replication: Carrier = async ({ api }, old) => {
  const jobs = (await api.get<Row[]>(REPLICATION)).filter(({ guest }) => Number(guest) === old.vmId);
  const release: Carried["release"] = async ({ api }) => {
    const remove = (id: Row[string] = "", params = {}): Promise<unknown> =>
      unless(api.write("DELETE", REPLICATION + apiPath`/${id}`, params, { idempotent: true }), "absent");
    const left = async (): Promise<Row[]> =>
      (await api.get<Row[]>(REPLICATION)).filter(({ guest }) => Number(guest) === old.vmId);
    for (const { id } of jobs) await remove(id);
    const what = `the replication jobs of ${label(old)} to go`;
    await unless(
      api.within(REMOVAL_MS).until(what, async () => (await left()).length === 0 || undefined),
      "timeout",
    );
    for (const { id } of await left()) await remove(id, { force: true });
  };
  const restore: Carried["restore"] = async ({ api }, { guest }) => {
    for (const job of jobs.filter((each) => !each.remove_job)) {
      // Proxmox turns a job round in the same way when its guest moves to the target.
      const target = job.target === guest.node ? old.node : (job.target ?? "");
      await add(api, REPLICATION, "id", { ...without(job, "guest", "jobnum", "source"), target });
    }
    return undefined;
  };
  return jobs.length > 0 ? [{ what: "replication jobs", settings: jobs, release, restore }] : [];
};
