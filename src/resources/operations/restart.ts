/** Restarts guests that no state stands for here. Members of a group take turns, with each other and with other runs. */
import { readStatus, reread, unlocked } from "../../guest/cluster/observe.ts";
import { waitInRoll, waitUntilWell } from "../../guest/group/health.ts";
import { type Membership, membershipIn } from "../../guest/group/membership.ts";
import { inRoll } from "../../guest/group/roll.ts";
import { wasInterrupted } from "../../guest/group/unready.ts";
import { type Guest, isTemplate, label } from "../../guest/guest.ts";
import type { Wait } from "../../guest/intent.ts";
import { type Job, runOf, warnOnce } from "../../guest/job.ts";
import { DEFAULT_GRACE, reboot, start } from "../../guest/ops/power.ts";
import { tagsOf } from "../../guest/tags.ts";
import type { Connection } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { parseDuration } from "../../schema/duration.ts";
import { requireAgent } from "./shared.ts";

export interface RestartOptions {
  /** For each guest, from the start of its turn. */
  readonly timeout: string;
  /** A guest is well once this exits 0 in it. */
  readonly command?: readonly string[];
}

export function refuseTemplate(guest: Guest): void {
  if (isTemplate(guest)) throw new Problem(`${label(guest)} is a template`, "Templates do not run.", ["vm_id"]);
}

function jobWithoutState(api: Api, { client, shell }: Connection): Job {
  const error = (summary: string, detail?: string): never => {
    throw new Problem(summary, detail);
  };
  const report = { warn: api.caller.warn, error };
  return { api, shell, run: runOf(client), report, identity: {}, privateData: () => ({}), remember: () => {} };
}

async function fresh(api: Api, guest: Guest): Promise<Guest> {
  const now = await unlocked(api, await reread(api, guest));
  return { ...now, ...(await readStatus(api, now)) };
}

async function restartMember(job: Job, guest: Guest, group: Membership, wait: Wait): Promise<Guest> {
  if (group.wait && !wait.command) {
    const detail =
      "Only the configuration has it. A member counts as well once it has its address again, and min_ready has gone by. Give a command to wait for more.";
    warnOnce(job, `The wait_for of group ${group.name} is not applied`, detail);
  }
  return inRoll(job, group, guest.vmId, async (takeTurn) => {
    const turn = await takeTurn(guest, { wait, shutdown: DEFAULT_GRACE });
    const own = { ...job, api: job.api.within(wait.milliseconds) };
    const now = await fresh(own.api, guest);
    const strict = await waitInRoll(own, now, wait);
    turn.down();
    const back = await (now.running ? reboot(own.api, now, DEFAULT_GRACE) : start(own.api, now));
    await waitUntilWell(own, back, strict?.required ? strict : undefined, group.minReadyMilliseconds);
    return back;
  });
}

async function restartOne(job: Job, guest: Guest, { timeout, command }: RestartOptions): Promise<Guest | undefined> {
  // A member that a killed roll left off is still owed its start.
  if (!guest.running && !wasInterrupted(guest)) {
    job.report.warn(`${label(guest)} is stopped, and was left so`);
    return undefined;
  }
  const wait: Wait = { families: [], command, milliseconds: parseDuration(timeout) ?? 0, required: Boolean(command) };
  const group = membershipIn(tagsOf(guest));
  if (group) return restartMember(job, guest, group, wait);
  const own = { ...job, api: job.api.within(wait.milliseconds) };
  const back = await reboot(own.api, await unlocked(own.api, guest), DEFAULT_GRACE);
  if (command) await waitUntilWell(own, back, wait);
  return back;
}

export interface Restarts {
  readonly restarted: readonly Guest[];
  readonly failures: readonly unknown[];
}

/** Each is checked before the first goes down. A failure halts the rest of its group, and no other guest. */
export async function restartGuests(
  api: Api,
  connection: Connection,
  guests: readonly Guest[],
  options: RestartOptions,
): Promise<Restarts> {
  guests.forEach(refuseTemplate);
  if (options.command) guests.forEach(requireAgent);
  const job = jobWithoutState(api, connection);
  const distinct = [...new Map(guests.map((guest) => [guest.vmId, guest])).values()];
  const outcomes = await Promise.allSettled(distinct.map((guest) => restartOne(job, guest, options)));
  return {
    restarted: outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? (outcome.value ?? []) : [])),
    failures: outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : [])),
  };
}
