import type { Api } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { readStatus, reread } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import type { Job } from "../job.ts";

/** How long the server is given to start a VM again after a reboot has shut it down. */
const REBOOT_START_MS = 30_000;

async function reached(api: Api, guest: Guest, running: boolean): Promise<Guest> {
  let now = guest;
  await api.until(`${label(guest)} to ${running ? "start" : "stop"}`, async () => {
    const status = await unless(readStatus(api, now), "absent");
    // The HA manager may start a guest on another node.
    if (!status) now = await reread(api, now);
    return status?.running === running || undefined;
  });
  return { ...now, running };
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

export function start({ api }: Job, guest: Guest): Promise<Guest> {
  api.caller.progress(`Starting ${label(guest)}`);
  return request(api, guest, "start", true);
}

export function hardStop({ api }: Job, guest: Guest): Promise<Guest> {
  api.caller.progress(`Stopping ${label(guest)}`);
  return request(api, guest, "stop", false);
}

/** Asks the guest to shut down, and stops it if it has not within the grace period. */
export async function shutDown(job: Job, guest: Guest, graceSeconds: number): Promise<Guest> {
  job.api.caller.progress(`Shutting down ${label(guest)}, for at most ${graceSeconds} s`);
  const params = { timeout: graceSeconds, forceStop: true };
  // A paused VM refuses to be shut down.
  return (await unless(request(job.api, guest, "shutdown", false, params), "failed")) ?? hardStop(job, guest);
}

/**
 * Restarts through the server's own reboot, which applies pending changes. A start of ours straight after a shutdown
 * would have the VM locked for 30 s (qemu-server 9.1.13), so that is left for a guest that ignores the request.
 */
export async function restart(job: Job, guest: Guest, graceSeconds: number): Promise<Guest> {
  const { api } = job;
  api.caller.progress(`Restarting ${label(guest)}`);
  const params = { timeout: graceSeconds };
  try {
    await api.task("POST", guestPath(guest, "/status/reboot"), params);
  } catch (error) {
    if (!(error instanceof PveError) || !(error.facts.ambiguous || error.code === "failed")) throw error;
    if (error.facts.ambiguous) return start(job, await shutDown(job, guest, graceSeconds));
    const detail = `It did not shut down within ${graceSeconds} s, so it was stopped and started.\n${error.message}`;
    job.report.warn(`${label(guest)} ignored the request to restart`, detail);
    return start(job, await hardStop(job, guest));
  }
  // That start is a task of its own, so its failure shows only when we try ourselves.
  return (await unless(reached(api.within(REBOOT_START_MS), guest, true), "timeout")) ?? start(job, guest);
}
