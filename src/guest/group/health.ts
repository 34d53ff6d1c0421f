/** Whether a member is well. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { addressesByCard, glanceAtNics, type Nic } from "../addresses.ts";
import { waitForCommand } from "../apply/wait-for-command.ts";
import { waitFor } from "../apply/waits.ts";
import { readStatus } from "../cluster/observe.ts";
import { type Guest, type Location, label } from "../guest.ts";
import type { Wait } from "../intent.ts";
import type { Job } from "../job.ts";
import { CannotRun, commandProbe } from "../ops/exec.ts";

/** The most that one look at a member may take. */
const LOOK_MS = 60_000;

/** A member that must stay well is looked at ten times, but no more often than this. */
const LEAST_PAUSE_MS = 500;

/** Whether the wait's command, if it has one, exits 0 the first time that it runs. */
export async function passesCommand(api: Api, guest: Location, wait: Wait | undefined): Promise<boolean> {
  if (!wait?.command) return true;
  const brief = api.within(Math.min(LOOK_MS, wait.milliseconds));
  try {
    const exit = await unless(brief.until("a command", commandProbe(brief, guest, wait.command)), "timeout");
    return exit?.exitCode === 0;
  } catch (error) {
    if (error instanceof CannotRun) return false;
    throw error;
  }
}

/** Waits for a guest that has just booted, and then until it has been well for that long on end. Gives its interfaces. */
export async function waitUntilWell(
  job: Job,
  guest: Guest,
  wait: Wait | undefined,
  minReadyMilliseconds: number = 0,
): Promise<Nic[] | undefined> {
  const giveUp = performance.now() + (wait?.milliseconds ?? 0);
  const nics = await (wait ? waitFor(job, guest, wait) : glanceAtNics(job, guest));
  if (minReadyMilliseconds === 0) return nics;
  const { api } = job;
  const { signal } = api.caller;
  const span = `${minReadyMilliseconds / 1000} s`;
  const relapse = (detail: string): Problem =>
    new Problem(`${label(guest)} did not stay well for ${span}`, detail, ["group", "min_ready"]);
  api.caller.progress(`Watching that ${label(guest)} stays well for ${span}`);
  const step = Math.max(LEAST_PAUSE_MS, minReadyMilliseconds / 10);
  for (let end = performance.now() + minReadyMilliseconds; ; ) {
    const pause = Math.max(0, Math.min(step, end - performance.now()));
    await sleep(pause, undefined, { signal }).catch(() => signal.throwIfAborted());
    const isLast = pause < step;
    if (!(await readStatus(api.within(LOOK_MS), guest)).running) throw relapse("It stopped.");
    if (wait?.command && !(await passesCommand(api, guest, wait))) {
      const left = giveUp - performance.now();
      if (left <= 0) throw relapse(`${wait.command[0]} succeeded, and then failed again.`);
      await waitForCommand(api.within(left), guest, wait.command, wait);
      end = performance.now() + minReadyMilliseconds;
    } else if (isLast) return nics;
  }
}

/** The default wait only warns. A member that reports an address now must do so again, or a roll would go on past it. */
export async function waitInRoll(job: Job, guest: Guest, wait: Wait | undefined): Promise<Wait | undefined> {
  if (!wait || wait.required) return wait;
  const cards = addressesByCard(guest, (await glanceAtNics(job, guest)) ?? []);
  const addressed = cards.some(({ ipv4, ipv6 }) => ipv4.length + ipv6.length > 0);
  return addressed ? { ...wait, families: ["any"], hoped: undefined, required: true } : wait;
}
