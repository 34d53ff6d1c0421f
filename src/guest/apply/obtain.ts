import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, isAmbiguous, PveError, unless } from "../../pve/errors.ts";
import type { Config } from "../../pve/formats/guest-config.ts";
import { succeeded, type TaskRow } from "../../pve/formats/task.ts";
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { isFree, readConfig } from "../cluster/observe.ts";
import { nextVmId } from "../cluster/vm-ids.ts";
import { guestPath, type Location, label } from "../guest.ts";
import { type Creation, type Intent, nameKey } from "../intent.ts";
import type { Job } from "../job.ts";
import { describedWith, splitNote } from "../note.ts";
import type { CreateCall } from "../sources/source.ts";
import type { CreationNote } from "../unfinished.ts";
import { wishedText } from "../wishes.ts";
import { blame } from "./converge.ts";
import { mayNotNote } from "./notes.ts";
import { isLeftoverCloudInit } from "./write.ts";

/** The call that makes a guest, and the note that it is to bear until it is finished. */
export interface NotedCall {
  readonly call: CreateCall;
  readonly note: CreationNote;
  /** What the guest would get without the note. */
  readonly description: string | undefined;
}

/**
 * Creates or clones the guest, under another VMID if an automatic one is lost to someone else. `exists` is called once
 * the guest is provably ours, also when the call then fails or is cancelled.
 */
export async function obtain(
  job: Job,
  intent: Intent,
  { call, note, description }: NotedCall,
  exists: (at: Location) => void,
): Promise<Location> {
  const { kind, desired, creation } = intent;
  const name = wishedText(desired.keys[nameKey(kind)]);
  let noting = true;
  const attempt = async (): Promise<Location> => {
    for (;;) {
      const at = { kind, vmId: creation.vmId ?? (await nextVmId(job, intent)), node: call.node };
      job.run.vmIds.add(at.vmId);
      job.api.caller.progress(call.progress(label(at)));
      const noted = noting ? describedWith(description, note, at.vmId) : undefined;
      const params = { ...call.params, ...(noted && { description: noted }) };
      try {
        await claim(job, name, { ...call, params }, at, () => {
          if (noted)
            job.identity.current = { unique: [], since: Math.floor(Date.now() / 1000), creating: note.creating };
          exists(at);
        });
        return at;
      } catch (error) {
        if (noted && mayNotNote(error)) {
          noting = false;
          continue;
        }
        if (isLeftoverCloudInit(error)) {
          if (creation.vmId === undefined) continue;
          throw leftoverProblem(at, creation, error);
        }
        if (!isCollision(error)) throw blame(desired.keys, error);
        if (creation.vmId !== undefined) throw await taken(job.api, at, creation, error);
      }
    }
  };
  return call.queue ? job.api.queue(call.queue, attempt) : attempt();
}

/** Drover cannot tell whose the volume is, since another cluster may share the storage. */
function leftoverProblem({ vmId, node }: Location, { vmIdPath }: Creation, error: unknown): Problem {
  const cause = "Proxmox leaves a guest's volumes behind if their storage is away while it is destroyed.";
  const remedy = `If no other cluster uses it, remove the volume vm-${vmId}-cloudinit on ${node} with \`pvesm free\`, or choose another VMID.`;
  const detail = `${diagnose(error).summary}\n${cause} ${remedy}`;
  return new Problem(`An old cloud-init volume blocks VMID ${vmId}`, detail, vmIdPath, { cause: error });
}

function isCollision(error: unknown): error is PveError {
  const text = error instanceof PveError ? (error.facts.reason ?? error.message) : "";
  return /\d+ already exists|config file already exists|atomic file .*File exists/.test(text);
}

async function taken(api: Api, at: Location, { vmId, vmIdPath }: Creation, error: PveError): Promise<Problem> {
  if (isHusk((await unless(readConfig(api, at), "absent", "forbidden"))?.config)) {
    const cause = `The server was too busy to start the task that creates it ("got no worker upid"), and left an empty config that only root may unlock.`;
    const detail = `${cause} ${huskRemedy(at)} Then apply again, with a lower -parallelism.`;
    return new Problem(`VMID ${vmId} is held by a creation that never began`, detail, vmIdPath);
  }
  const detail = `${error.facts.reason ?? error.message}\nChoose another, leave it out to get a free one, or import ${vmId} to manage that guest.`;
  return new Problem(`VMID ${vmId} is in use`, detail, vmIdPath);
}

async function claim(
  job: Job,
  name: string | undefined,
  call: CreateCall,
  at: Location,
  exists: (at: Location) => void,
): Promise<void> {
  let upid: string | undefined;
  const started = (task: string): void => {
    upid = task;
    job.run.tasks.add(task);
  };
  const happened = (): Promise<boolean> => madeByUs(job, job.api, name, call, at);
  try {
    await job.api.task("POST", call.path, { ...call.params, [call.idParameter]: at.vmId }, { started, happened });
  } catch (error) {
    const interrupted =
      job.api.caller.signal.aborted || hasCode(error, "timeout", "unreachable") || isUnfollowed(error);
    if (interrupted && (await outlivesUs(job, name, call, at, upid))) exists(at);
    else if (call.leavesRemains && upid !== undefined && !(await clearRemains(job, at))) exists(at);
    throw error;
  }
  exists(at);
}

/** The task was started, and its status could not be read. */
function isUnfollowed(error: unknown): boolean {
  return isAmbiguous(error) && error.facts.upid !== undefined;
}

/** Whether a call that we stopped waiting for has made the guest, or is still making it. */
async function outlivesUs(
  job: Job,
  name: string | undefined,
  call: CreateCall,
  at: Location,
  upid: string | undefined,
): Promise<boolean> {
  const api = job.api.aftermath();
  try {
    if (upid === undefined) return await madeByUs(job, api, name, call, at);
    await api.waitForTask(upid);
    return true;
  } catch (error) {
    if (!hasCode(error, "timeout", "unreachable") && !isUnfollowed(error)) return false;
    if (upid !== undefined) return true;
    const detail = `The server did not say whether it did. If ${label(at)} exists, import ${at.vmId} or delete it before you apply again.`;
    job.report.warn(`${label(at)} may have been created`, detail);
    return false;
  }
}

/**
 * After a lost reply: whether the guest under the VMID is the one that we asked for. Our own login must have a finished
 * task of the right kind that no other guest of this run accounts for, and the guest our note, or for lack of one our name.
 */
async function madeByUs(
  job: Job,
  api: Api,
  name: string | undefined,
  call: CreateCall,
  at: Location,
): Promise<boolean> {
  const type = `${at.kind === "qemu" ? "qm" : "vz"}${call.task.type}`;
  const filter = { vmid: call.task.vmId ?? at.vmId, typefilter: type, source: "all" };
  const tasks = await api.until(`the task that makes ${label(at)}`, async () => {
    const rows = await api.get<TaskRow[]>(apiPath`/nodes/${call.task.node}/tasks`, filter);
    const ours = rows.filter(({ upid }) => upid.endsWith(`:${api.user}:`) && !job.run.tasks.has(upid));
    return ours.some(({ endtime }) => !endtime) ? undefined : ours;
  });
  const { config, note } = (await unless(readConfig(api, at), "absent", "forbidden")) ?? {};
  if (isHusk(config)) return clearHusk(job, api, at);
  const finished = tasks.some(({ status }) => succeeded(status));
  if (call.leavesRemains && config && tasks.length > 0 && Object.keys(config).length === 0) {
    await clearRemains(job, at);
    return false;
  }
  if (!config || config.lock || !finished) return false;
  const sent = splitNote({ description: String(call.params.description ?? "") }, at.vmId).note;
  return sent ? note?.creating === sent.creating : name === undefined || config[nameKey(at.kind)] === name;
}

function isHusk(config: Config | undefined): boolean {
  return config?.lock === "create" && Object.keys(config).length === 1;
}

function huskRemedy({ kind, vmId, node }: Location): string {
  const tool = kind === "qemu" ? "qm" : "pct";
  return `Remove it on ${node} with \`${tool} unlock ${vmId} && ${tool} destroy ${vmId}\`.`;
}

/** `got no worker upid` leaves an empty config that holds the VMID under a lock, which only root may break. */
async function clearHusk(job: Job, api: Api, at: Location): Promise<false> {
  if (api.user === "root@pam" && at.kind === "qemu") await api.task("DELETE", guestPath(at), { skiplock: true });
  else {
    const detail = `The server failed to start the task that creates it. It has no disks. ${huskRemedy(at)}`;
    job.report.warn(`An empty, locked ${label(at)} was left behind`, detail);
  }
  return false;
}

/** Removes what our own failed task has left under the VMID, and tells whether that is free again. */
async function clearRemains(job: Job, at: Location): Promise<boolean> {
  const api = job.api.aftermath();
  await unless(api.task("DELETE", guestPath(at)), "absent", "forbidden", "failed", "locked", "unreachable", "timeout");
  return (await unless(isFree(api, at.vmId), "unreachable", "timeout")) ?? false;
}
