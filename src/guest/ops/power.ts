import { type Api, apiPath } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, isAmbiguous, type PveError, unless } from "../../pve/errors.ts";
import { hasFailed, type TaskRow } from "../../pve/formats/task.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { formatPath, type Path } from "../../schema/values.ts";
import { readStatus, reread } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import { givenUp, readHaStatus } from "./ha.ts";

/** How a guest is given time to shut down. */
export interface Grace {
  readonly seconds: number;
  /** Its power is cut once the time is up. Otherwise that is an error, and it stays on. */
  readonly force: boolean;
  /** The attribute that sets the time. */
  readonly path?: Path;
}

/** What holds unless the user sets a time-out. */
export const DEFAULT_GRACE: Grace = { seconds: 180, force: false };

/** How long the server is given to start a VM again after a reboot has shut it down. */
const REBOOT_START_MS = 30_000;

/** Waits until the guest runs, or is off. With `hopeless` it may give the guest in the other state. */
async function reached(api: Api, guest: Guest, running: boolean, hopeless?: () => Promise<boolean>): Promise<Guest> {
  let now = guest;
  const outcome = await api.until(`${label(guest)} to ${running ? "start" : "stop"}`, async () => {
    const status = await unless(readHaStatus(api, now), "absent");
    // The HA manager may start a guest on another node.
    if (!status) now = await reread(api, now);
    if (status?.running === running) return running;
    if (status?.state === "error") throw await givenUp(api, now);
    return (await hopeless?.()) ? !running : undefined;
  });
  return { ...now, running: outcome };
}

/** Makes a power call, of which "it is so already" is success. An HA guest's task only queues the request. */
async function request(api: Api, guest: Guest, action: string, running: boolean, params = {}): Promise<Guest> {
  const done = async (): Promise<boolean> => (await readStatus(api, guest)).running === running;
  let queued = guest.ha;
  const started = (upid: string): void => {
    queued ||= /:ha(?:start|stop):/.test(upid);
  };
  try {
    await api.task("POST", guestPath(guest, `/status/${action}`), params, { happened: done, started });
  } catch (error) {
    if (!hasCode(error, "failed", "conflict", "invalid") || !(await done())) throw error;
  }
  return queued ? reached(api, guest, running) : { ...guest, running };
}

/** The start of an HA guest also sets the state of its entry. */
export async function start(api: Api, guest: Guest): Promise<Guest> {
  api.caller.progress(`Starting ${label(guest)}`);
  const now = await request(api, guest, "start", true);
  const { ha } = now.parts;
  return now.ha && ha ? { ...now, parts: { ...now.parts, ha: { ...ha, state: "started" } } } : now;
}

export function hardStop(api: Api, guest: Guest): Promise<Guest> {
  api.caller.progress(`Stopping ${label(guest)}`);
  return request(api, guest, "stop", false);
}

export async function shutDown(api: Api, guest: Guest, grace: Grace): Promise<Guest> {
  api.caller.progress(`Shutting down ${label(guest)}, for at most ${grace.seconds} s`);
  try {
    return await request(api, guest, "shutdown", false, { timeout: grace.seconds, forceStop: grace.force });
  } catch (error) {
    if (!hasCode(error, "failed")) throw error;
    if (grace.force) return hardStop(api, guest);
    throw isTooSlow(error) ? stillOn(guest, grace, error) : error;
  }
}

/**
 * Restarts through the server's own reboot, which applies pending changes. A start of ours straight after a shutdown
 * would have a VM locked for 30 s (qemu-server 9.1.13), so that is left for one that ignores the request.
 */
export async function reboot(api: Api, guest: Guest, grace: Grace): Promise<Guest> {
  // The server's reboot of a container always ends in a hard stop.
  if (guest.kind === "lxc" && !grace.force) return start(api, await shutDown(api, guest, grace));
  api.caller.progress(`Restarting ${label(guest)}`);
  let upid = "";
  const started = (task: string): void => {
    upid = task;
  };
  try {
    await api.task("POST", guestPath(guest, "/status/reboot"), { timeout: grace.seconds }, { started });
  } catch (error) {
    if (isAmbiguous(error)) return start(api, await shutDown(api, guest, grace));
    if (!isTooSlow(error)) throw error;
    if (!grace.force) throw stillOn(guest, grace, error);
    const detail = `It did not shut down within ${grace.seconds} s, so it was stopped and started.\n${error.message}`;
    api.caller.warn(`${label(guest)} ignored the request to restart`, detail);
    return start(api, await hardStop(api, guest));
  }
  // That start is a task of its own, so its failure shows only when we try ourselves.
  const back = await unless(
    reached(api.within(REBOOT_START_MS), guest, true, failedStartAfter(api, guest, upid)),
    "timeout",
  );
  return back?.running ? back : start(api, back ?? guest);
}

/** How long a start usually takes. Until then it is not worth a request to ask whether it has failed. */
const USUAL_START_MS = 1000;

/** Tells whether the start that follows a reboot task has failed. It is root's task, which not every login sees. */
function failedStartAfter(api: Api, guest: Guest, rebootTask: string): () => Promise<boolean> {
  const began = Date.now();
  const since = Number.parseInt(rebootTask.split(":")[4] ?? "", 16);
  return async () => {
    if (Number.isNaN(since) || Date.now() - began < USUAL_START_MS) return false;
    const filter = { vmid: guest.vmId, typefilter: "qmstart", since, source: "all", limit: 1 };
    const tasks = api.get<TaskRow[]>(apiPath`/nodes/${guest.node}/tasks`, filter);
    const [last] = (await unless(tasks, "forbidden")) ?? [];
    return hasFailed(last);
  };
}

function isTooSlow(error: unknown): error is PveError {
  return hasCode(error, "failed") && hasCause(error, "tooSlowToShutDown");
}

function stillOn(guest: Guest, { seconds, path }: Grace, cause: PveError): Problem {
  const remedy = path ? `, or set ${formatPath(path)} to have its power cut after that time` : "";
  return new Problem(
    `${label(guest)} did not shut down within ${seconds} s`,
    `Drover left it on. Shut it down yourself and apply again${remedy}.\n${cause.message}`,
    path,
    { cause },
  );
}
