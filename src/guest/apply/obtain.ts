import { randomUUID } from "node:crypto";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { parseOptions, printOptions } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { atApply } from "../../schema/planned.ts";
import type { Candidate } from "../assess.ts";
import { isAllShared } from "../cluster/clone-source.ts";
import { isShared, storagesOn } from "../cluster/inventory.ts";
import { readConfig } from "../cluster/observe.ts";
import { nextVmId } from "../cluster/vm-ids.ts";
import { DEFAULT_ROOT_GIB } from "../diff/drives.ts";
import { drivesOf, type Guest, guestPath, type Location, label } from "../guest.ts";
import { type CloneSource, type Intent, nameKey, wishedText } from "../intent.ts";
import type { Job } from "../job.ts";
import { blame } from "./converge.ts";
import { isoImageOf } from "./over-ssh.ts";
import { isLeftoverCloudInit } from "./write.ts";

/** The one call that makes a guest. */
interface Birth {
  readonly path: string;
  readonly params: Params;
  readonly idParameter: "vmid" | "newid";
  /** The node that runs the task, and the node that the guest is on afterwards. */
  readonly from: string;
  readonly to: string;
  /** The VMID that the task is filed under, if not the new guest's. */
  readonly sourceId?: number;
  /** Clones that lock their source take turns. */
  readonly queue?: string;
}

/** Create stores a password unhashed and, before 9.1, tags unsorted, so these wait for the first update. */
const AFTER_CREATE = ["cipassword", "tags"];

function creation({ kind, source, pool }: Intent, { node, difference, input }: Candidate): Birth {
  const written = difference.steps.flatMap((step) => (step.type === "write" ? Object.entries(step.set) : []));
  const keys = Object.fromEntries(
    written.filter(([key, text]) => !AFTER_CREATE.includes(key) && !isoImageOf(key, text)),
  );
  // The server makes a UUID only when it is sent no SMBIOS data at all.
  if (keys.smbios1)
    keys.smbios1 = printOptions(kind, "smbios1", {
      uuid: randomUUID(),
      ...parseOptions(kind, "smbios1", keys.smbios1),
    });
  const archive =
    source.type === "archive"
      ? { ostemplate: source.volume, password: source.password, "ssh-public-keys": source.sshKeys, ...source.params }
      : {};
  // The server makes a root disk unasked only for a container with no mount points.
  const rootfs = `${atApply(input.defaultStorage)}:${DEFAULT_ROOT_GIB}`;
  const defaults = source.type === "archive" ? { unprivileged: source.unprivileged, rootfs } : {};
  const params = { ...defaults, ...keys, ...archive, pool: wishedText(pool) };
  return { path: apiPath`/nodes/${node}/${kind}`, params, idParameter: "vmid", from: node, to: node };
}

/** The storage to clone straight onto: the one named, or the one that every disk is to end up on. */
function cloneStorage(intent: Intent, source: CloneSource, from: Guest): string | undefined {
  const disks = drivesOf(from).filter(([, { media }]) => media === "disk");
  const wanted = new Set(disks.map(([key]) => wishedText(intent.keys[key], "@storage")));
  return source.linked ? undefined : (source.storage ?? (wanted.size === 1 ? [...wanted][0] : undefined));
}

/** A clone crosses nodes only on shared storage. Otherwise it is made beside its source, and migrated. */
async function cloning({ api }: Job, intent: Intent, source: CloneSource, from: Guest, node: string): Promise<Birth> {
  const storages = await storagesOn(api, from.node);
  const wanted = cloneStorage(intent, source, from);
  const storage = from.node === node || storages.some(({ id }) => id === wanted) ? wanted : undefined;
  const direct =
    from.node !== node && (storage === undefined || isShared(storages, storage)) && (await isAllShared(api, from));
  const name = nameKey(intent.kind);
  const params = {
    [name]: wishedText(intent.keys[name]),
    full: !source.linked,
    storage,
    format: source.linked ? undefined : source.format,
    snapname: source.snapshot,
    bwlimit: source.bandwidth,
    pool: wishedText(intent.pool),
    target: direct ? node : undefined,
  };
  const queue = from.kind === "lxc" || from.running ? `clone ${from.vmId}` : undefined;
  const route = { from: from.node, to: direct ? node : from.node, sourceId: from.vmId };
  return { path: guestPath(from, "/clone"), params, idParameter: "newid", queue, ...route };
}

/**
 * Creates or clones the guest, under another VMID if an automatic one is lost to someone else. `exists` is called once
 * the guest is provably ours, also when the call then fails or is cancelled.
 */
export async function obtain(
  job: Job,
  intent: Intent,
  candidate: Candidate,
  exists: (at: Location) => void,
): Promise<Location> {
  const { source } = intent;
  const from = candidate.source;
  const birth =
    source.type === "clone" && from
      ? await cloning(job, intent, source, from, candidate.node)
      : creation(intent, candidate);
  const attempt = async (): Promise<Location> => {
    for (;;) {
      const at = { kind: intent.kind, vmId: intent.vmId ?? (await nextVmId(job, intent)), node: birth.to };
      job.run.vmIds.add(at.vmId);
      job.api.caller.progress(from ? `Cloning ${label(from)} to ${at.vmId}` : `Creating ${label(at)}`);
      try {
        await claim(job, intent, birth, at, exists);
        return at;
      } catch (error) {
        if (intent.vmId === undefined && isLeftoverCloudInit(error)) continue;
        if (!isCollision(error)) throw blame(intent, error);
        if (intent.vmId !== undefined) throw taken(intent, error);
      }
    }
  };
  return birth.queue ? job.api.queue(birth.queue, attempt) : attempt();
}

function isCollision(error: unknown): error is PveError {
  const text = error instanceof PveError ? (error.facts.reason ?? error.message) : "";
  return /\d+ already exists|config file already exists|atomic file .*File exists/.test(text);
}

function taken({ vmId, paths }: Intent, error: PveError): Problem {
  const detail = `${error.facts.reason ?? error.message}\nChoose another, leave it out to get a free one, or import ${vmId} to manage that guest.`;
  return new Problem(`VMID ${vmId} is in use`, detail, paths.vmId);
}

async function claim(
  job: Job,
  intent: Intent,
  birth: Birth,
  at: Location,
  exists: (at: Location) => void,
): Promise<void> {
  let upid: string | undefined;
  const started = (task: string): void => {
    upid = task;
    job.run.tasks.add(task);
  };
  const happened = (): Promise<boolean> => madeByUs(job, job.api, intent, birth, at);
  try {
    await job.api.task("POST", birth.path, { ...birth.params, [birth.idParameter]: at.vmId }, { started, happened });
  } catch (error) {
    const interrupted = job.api.caller.signal.aborted || hasCode(error, "timeout", "unreachable");
    if (interrupted && (await outlivesUs(job, intent, birth, at, upid))) exists(at);
    throw error;
  }
  exists(at);
}

/** Whether a call that we stopped waiting for has made the guest, or is still making it. */
async function outlivesUs(
  job: Job,
  intent: Intent,
  birth: Birth,
  at: Location,
  upid: string | undefined,
): Promise<boolean> {
  const api = job.api.aftermath();
  try {
    if (upid === undefined) return await madeByUs(job, api, intent, birth, at);
    await api.waitForTask(upid);
    return true;
  } catch (error) {
    if (!hasCode(error, "timeout", "unreachable")) return false;
    if (upid !== undefined) return true;
    const detail = `The server did not say whether it did. If ${label(at)} exists, import ${at.vmId} or delete it before you apply again.`;
    job.report.warn(`${label(at)} may have been created`, detail);
    return false;
  }
}

interface TaskRow {
  readonly upid: string;
  readonly type: string;
  readonly user: string;
  readonly tokenid?: string;
  readonly status?: string;
  readonly endtime?: number;
}

/**
 * After a lost reply: whether the guest under the VMID is the one that we asked for. It is if it has the name that we
 * gave, and our own login has a finished task of the right kind that no other guest of this run accounts for.
 */
async function madeByUs(job: Job, api: Api, intent: Intent, birth: Birth, at: Location): Promise<boolean> {
  const type = `${at.kind === "qemu" ? "qm" : "vz"}${birth.sourceId ? "clone" : "create"}`;
  const filter = { vmid: birth.sourceId ?? at.vmId, typefilter: type, source: "all" };
  const tasks = await api.until(`the task that makes ${label(at)}`, async () => {
    const rows = await api.get<TaskRow[]>(apiPath`/nodes/${birth.from}/tasks`, filter);
    const ours = rows.filter(({ upid }) => upid.endsWith(`:${api.user}:`) && !job.run.tasks.has(upid));
    return ours.some(({ endtime }) => !endtime) ? undefined : ours;
  });
  const config = (await unless(readConfig(api, at), "absent", "forbidden"))?.config;
  if (config?.lock === "create" && Object.keys(config).length === 1) return clearHusk(job, api, at);
  const name = wishedText(intent.keys[nameKey(at.kind)]);
  const succeeded = tasks.find(({ status }) => /^(?:OK|WARNINGS)/.test(status ?? ""));
  return !!config && !config.lock && !!succeeded && (name === undefined || config[nameKey(at.kind)] === name);
}

/** `got no worker upid` leaves an empty config that holds the VMID under a lock, which only root may break. */
async function clearHusk(job: Job, api: Api, at: Location): Promise<false> {
  if (api.user === "root@pam" && at.kind === "qemu") await api.task("DELETE", guestPath(at), { skiplock: true });
  else {
    const tool = at.kind === "qemu" ? "qm" : "pct";
    const detail = `The server failed to start the task that creates it. It has no disks. Remove it on ${at.node} with \`${tool} unlock ${at.vmId} && ${tool} destroy ${at.vmId}\`.`;
    job.report.warn(`An empty, locked ${label(at)} was left behind`, detail);
  }
  return false;
}
