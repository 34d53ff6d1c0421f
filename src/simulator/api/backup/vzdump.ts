/** `/nodes/{node}/vzdump`: making backups now, and looking into one. */
import { ApiError, badParams, errorText, fail } from "../../core/errors.ts";
import { storageId } from "../../core/formats.ts";
import { flag, required, text } from "../../core/params.ts";
import { anyUser, type Call, get, post, type Route } from "../../core/route.ts";
import { splitList, truthy } from "../../core/text.ts";
import { activeStorage } from "../../model/activation.ts";
import { fileLock } from "../../model/locks.ts";
import { enabledStorage, type Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { checkVolumeAccess, locate } from "../../model/volumes.ts";
import { pruneBackups } from "../storage/options.ts";
import { configText } from "./archive.ts";
import { type Dump, dumpGuest } from "./dump.ts";
import { DUMP_OPTIONS, fleecing, verify } from "./options.ts";
import { limitOf, retentionOf } from "./retention.ts";

const VZDUMP = "/nodes/{node}/vzdump";
const MINUTE_MS = 60_000;

/** Those of a node whose `vzdump.conf` is empty. */
const DEFAULTS = {
  all: 0,
  bwlimit: 0,
  compress: "0",
  fleecing: { enabled: 0 },
  ionice: 7,
  lockwait: 180,
  mailnotification: "always",
  mode: "snapshot",
  "notification-mode": "auto",
  performance: { "max-workers": 16, "pbs-entries-max": 1_048_576 },
  pigz: 0,
  "prune-backups": "keep-all=1",
  quiet: 0,
  remove: 1,
  stdexcludes: 1,
  stop: 0,
  stopwait: 10,
  zstd: 1,
};

type Request = Readonly<Record<string, string>>;

function backupStorage({ cluster, node }: Job, id: string): Storage {
  const storage = enabledStorage(cluster, id, node.name);
  if (!storage.traits.files && storage.type !== "pbs") fail(`can't use storage type '${storage.type}' for backup`);
  if (!storage.content.includes("backup")) fail(`can't use storage '${id}' for backups - wrong content type`);
  return storage;
}

function authorize({ caller }: Call, request: Request, storage: string): void {
  const reserved = ["tmpdir", "dumpdir", "script", "job-id"].find((key) => key in request);
  if (reserved && !caller.isRoot) badParams({ [reserved]: "Only root may set this option." });
  if (["bwlimit", "ionice", "performance"].some((key) => key in request)) caller.require("/", "Sys.Modify");
  const scratch = fleecing.parse(request.fleecing).storage;
  if (scratch) caller.require(`/storage/${scratch}`, "Datastore.AllocateSpace");
  if (request["prune-backups"] ?? request.maxfiles) caller.require(`/storage/${storage}`, "Datastore.Allocate");
}

/** Guests on other nodes are left out without a word. VMIDs of no guest stay, and fail in the task. */
function selected({ cluster, node }: Call, { pool, vmid, all, exclude }: Request): number[] {
  const excluded = splitList(exclude).map(Number);
  let vmids = truthy(all) ? [...cluster.guests.keys()].filter((id) => !excluded.includes(id)) : [];
  if (vmid) vmids = splitList(vmid).map(Number);
  if (pool) vmids = [...(cluster.access.pools.get(pool) ?? fail(`pool '${pool}' does not exist`)).vms];
  return vmids.filter((id) => (cluster.guests.get(id)?.node ?? node.name) === node.name).sort((a, b) => a - b);
}

function planDump(job: Job, request: Request, id: string): Dump {
  const problems: string[] = [];
  const attempt = (failure: string, work: () => Storage): Storage | undefined => {
    try {
      return work();
    } catch (error) {
      problems.push(`${failure} '${id}': ${errorText(error).trimEnd()}`);
      return undefined;
    }
  };
  attempt("could not activate storage", () => activeStorage(job.cluster, id, job.node.name));
  const storage = attempt("could not get storage information for", () => backupStorage(job, id));
  if (!storage || problems.length > 0) fail(problems.join("\n"));
  const asked = request["prune-backups"] ?? (request.maxfiles && `keep-last=${request.maxfiles}`);
  const keep = pruneBackups.parse(asked ?? retentionOf(storage));
  const { mode = DEFAULTS.mode, compress = DEFAULTS.compress, "notes-template": notes } = request;
  const remove = request.remove !== "0" && limitOf(keep) > 0;
  return { storage, keep, remove, mode, compress, notes, protect: request.protected === "1" };
}

/** As on Proxmox, the exit status hides the cause, which is in the log. */
async function dumpAll(job: Job, vmids: readonly number[], request: Request, dump: Dump): Promise<void> {
  job.log(
    `INFO: starting new backup job: vzdump ${vmids.join(" ")} --storage ${dump.storage.id} --node ${job.node.name}`,
  );
  const allowed = vmids.filter((vmid) => !truthy(request.all) || job.caller.can(`/vms/${vmid}`, "VM.Backup"));
  for (const vmid of allowed) if (job.cluster.guests.has(vmid)) job.caller.require(`/vms/${vmid}`, "VM.Backup");
  let failed = false;
  for (const vmid of allowed) {
    await dumpGuest(job, vmid, dump).catch((error) => {
      job.log(`ERROR: Backup of VM ${vmid} failed - ${errorText(error)}`);
      failed = true;
    });
  }
  job.log(`INFO: Backup job finished ${failed ? "with errors" : "successfully"}`);
  if (failed) fail("job errors");
}

const params = { ...DUMP_OPTIONS, "job-id": text({ maxLength: 50, pattern: /\S+/ }), stdout: flag };

const create = post(VZDUMP, { allow: anyUser, params }, (call) => {
  const { cluster, node, caller } = call;
  const request = { ...call.raw };
  const { storage = "local", lockwait = DEFAULTS.lockwait } = request;
  if (truthy(request.stdout)) badParams({ stdout: "option is only allowed on the command line interface." });
  authorize(call, request, storage);
  verify(request, true);
  if (request.dumpdir) throw new ApiError(501, "a backup to a dumpdir is not simulated\n");
  const vmids = selected(call, request);
  if (truthy(request.stop)) {
    caller.require(`/nodes/${node.name}`, "Sys.Modify");
    for (const task of cluster.tasks.running) if (task.type === "vzdump" && task.node === node) task.interrupt();
  }
  if (vmids.length === 0 && !truthy(request.all)) return "OK";
  caller.require(`/storage/${storage}`, "Datastore.AllocateSpace");
  return call.task("vzdump", vmids.length === 1 ? vmids.join() : "", (task) => {
    const dump = planDump(task, request, storage);
    const oneAtATime = fileLock(node.name, "/var/run/vzdump.lock");
    const timeout = Number(lockwait) * MINUTE_MS;
    return cluster.locks.hold(oneAtATime, () => dumpAll(task, vmids, request, dump), { timeout });
  });
});

const defaults = get(`${VZDUMP}/defaults`, { allow: anyUser, params: { storage: storageId } }, (call, input) => {
  const { storage: id = "local" } = input;
  call.caller.requireAny(`/storage/${id}`, "Datastore.Audit", "Datastore.AllocateSpace");
  const storage = backupStorage(call, id);
  const { ionice, ...open } = DEFAULTS;
  const dumpdir = storage.traits.files ? `${storage.options.path}/dump` : undefined;
  const ofNode = call.caller.can(`/nodes/${call.node.name}`, "Sys.Audit") ? { ionice, dumpdir } : {};
  return { ...open, ...ofNode, storage: id, "prune-backups": retentionOf(storage) ?? open["prune-backups"] };
});

const extractConfig = get(
  `${VZDUMP}/extractconfig`,
  { allow: anyUser, privileged: true, params: { volume: required(text()) } },
  (call, { volume }) => {
    checkVolumeAccess(call, undefined, volume, "backup");
    call.caller.require(`/vms/${locate(call, volume).owner}`, "VM.Backup");
    return configText(call, volume);
  },
);

export const dumpRoutes: readonly Route[] = [create, defaults, extractConfig];
