/** Backups, and the definitions of backup jobs. No job ever runs by itself. */

import { randomUUID } from "node:crypto";
import { calendarEvent, nextEvent } from "../../core/calendar.ts";
import { badParams, fail, withPrefix } from "../../core/errors.ts";
import { checked, configId, listOf } from "../../core/formats.ts";
import { arrayOf, flag, type Params, required, text, typed } from "../../core/params.ts";
import { type Area, type Call, del, get, needs, post, put } from "../../core/route.ts";
import { splitList, truthy } from "../../core/text.ts";
import { slice } from "../../model/cluster.ts";
import { DUMP_OPTIONS, fleecing, NESTED, verify } from "./options.ts";
import { pruneRoutes } from "./retention.ts";
import { dumpRoutes } from "./vzdump.ts";

/** A job's keys, as text. The lines of `exclude-path` are its items. */
type Job = Record<string, string>;

const jobs = slice(() => new Map<string, Job>());

const SETTINGS: Params = {
  ...DUMP_OPTIONS,
  comment: text({ maxLength: 512 }),
  enabled: flag,
  "repeat-missed": flag,
  schedule: calendarEvent,
};

const WRITTEN = {
  ...SETTINGS,
  "exclude-path": arrayOf(text()),
  starttime: text({ pattern: /\d{1,2}:\d{1,2}/ }),
  dow: { ...listOf(checked(/^(mon|tue|wed|thu|fri|sat|sun)$/, "invalid day '%s'")), requires: "starttime" },
};

function present(id: string, job: Job): Record<string, unknown> {
  const shown = Object.entries(job).map(([key, value]) => {
    const options = Object.entries(NESTED)
      .find(([name]) => name === key)?.[1]
      .parse(value);
    if (options?.enabled) return [key, { ...options, enabled: Number(options.enabled) }];
    return [key, options ?? (key === "exclude-path" ? value.split("\n") : typed(SETTINGS[key], value))];
  });
  return { ...Object.fromEntries(shown), id, type: "vzdump" };
}

/** The keys that a request sets, with the older `starttime` and `dow` turned into a schedule. */
function settingsOf({ raw }: Call, paths: readonly string[] | undefined): Job {
  const { starttime, dow = "" } = raw;
  if (starttime && raw.schedule) badParams({ starttime: "'starttime' and 'schedule' cannot both be set" });
  return {
    ...Object.fromEntries(Object.entries(raw).filter(([key]) => key in SETTINGS)),
    ...(paths && { "exclude-path": paths.join("\n") }),
    ...(starttime && { schedule: `${splitList(dow).join(",")} ${starttime}`.trim() }),
  };
}

function checkAccess({ caller, raw }: Call, storage: string | undefined): void {
  const touched = [...Object.keys(raw), ...splitList(raw.delete)];
  const reserved = ["tmpdir", "dumpdir", "script"].find((key) => touched.includes(key));
  if (reserved && !caller.isRoot) badParams({ [reserved]: "Only root may set this option." });
  const scratch = fleecing.parse(raw.fleecing).storage;
  if (scratch) caller.require(`/storage/${scratch}`, "Datastore.AllocateSpace");
  if (storage) caller.require(`/storage/${storage}`, "Datastore.Allocate");
  caller.requirePool(raw.pool || undefined);
  if (raw.pool) caller.require(`/pool/${raw.pool}`, "VM.Backup");
}

/** Of the ways to select guests, the one that the request names displaces the others. */
function updated(job: Job, given: Job, unset: readonly string[]): Job {
  for (const key of unset) {
    if (!Object.hasOwn(SETTINGS, key) || key === "enabled" || key === "schedule")
      badParams({ delete: `unknown option '${key}'` });
  }
  const next = { ...Object.fromEntries(Object.entries(job).filter(([key]) => !unset.includes(key))), ...given };
  let displaced = next.pool ? ["vmid", "all", "exclude"] : [];
  if (truthy(given.all)) displaced = ["vmid", "pool"];
  if (given.vmid !== undefined) displaced = ["all", "exclude", "pool"];
  for (const key of displaced) delete next[key];
  verify(next, true);
  return next;
}

/** Even a refused parameter comes out of this lock as a 500. */
async function locked({ cluster }: Call, work: () => unknown): Promise<null> {
  await withPrefix("", () => cluster.locked("file-jobs_cfg", work));
  return null;
}

const audit = needs("/", "Sys.Audit");
const allow = needs("/", "Sys.Modify");
const id = required(text({ maxLength: 50, pattern: /\S+/ }));
const missing = (name: string): never => badParams({ id: `No such job '${name}'` });

export const backupArea: Area = {
  routes: [
    ...dumpRoutes,
    ...pruneRoutes,

    get("/cluster/backup", { allow: audit }, ({ cluster }) =>
      [...jobs(cluster)].map(([name, job]) => ({
        ...present(name, job),
        "next-run": nextEvent(job.schedule ?? "", cluster.clock.epoch()),
      })),
    ),

    get("/cluster/backup/{id}", { allow: audit, params: { id } }, ({ cluster }, input) =>
      present(input.id, jobs(cluster).get(input.id) ?? missing(input.id)),
    ),

    post("/cluster/backup", { allow, params: { ...WRITTEN, id: configId } }, (call, input) => {
      checkAccess(call, call.raw.dumpdir ? undefined : (call.raw.storage ?? "local"));
      const job: Job = { enabled: "1", ...settingsOf(call, input["exclude-path"]) };
      if (!job.schedule) badParams({ schedule: "neither 'starttime' nor 'schedule' were set" });
      const name = input.id ?? randomUUID();
      return locked(call, () => {
        if (jobs(call.cluster).has(name)) fail(`Job '${name}' already exists`);
        verify(job, true);
        jobs(call.cluster).set(name, job);
      });
    }),

    put("/cluster/backup/{id}", { allow, params: { ...WRITTEN, id, delete: listOf(configId) } }, (call, input) => {
      checkAccess(call, call.raw.storage);
      const [given, unset] = [settingsOf(call, input["exclude-path"]), splitList(input.delete)];
      return locked(call, () => {
        if (Object.keys(given).length + unset.length === 0) fail("no options specified");
        verify(given, false);
        const job = jobs(call.cluster).get(input.id) ?? fail("no such vzdump job");
        if (job.dumpdir && !call.caller.isRoot) fail("only root@pam may edit jobs with a 'dumpdir' option.");
        checkAccess(call, job.storage ?? "local");
        jobs(call.cluster).set(input.id, updated(job, given, unset));
      });
    }),

    del("/cluster/backup/{id}", { allow, params: { id } }, (call, input) =>
      locked(call, () => jobs(call.cluster).delete(input.id) || missing(input.id)),
    ),
  ],

  guestDestroyed({ cluster }, guest, purge) {
    for (const [name, job] of purge ? jobs(cluster) : []) {
      const key = job.vmid === undefined ? "exclude" : "vmid";
      const left = splitList(job[key]).filter((each) => Number(each) !== guest.vmid);
      if (left.length > 0) job[key] = left.join(",");
      else if (key === "vmid") jobs(cluster).delete(name);
      else delete job.exclude;
    }
  },
};
