import { diagnose, Problem } from "../schema/diagnostics.ts";
import type { Nic } from "./addresses.ts";
import { readStatus, reread } from "./cluster/observe.ts";
import { waitUntilWell } from "./group/health.ts";
import { type Guest, isTemplate, label } from "./guest.ts";
import type { Policy } from "./intent.ts";
import { type Job, owe, settleDebts } from "./job.ts";
import { reboot, shutDown, start } from "./ops/power.ts";

/** What a change may ask of the guest's power. */
export interface Downtime {
  /** Shuts it down for good. */
  shutDown(guest: Guest): Promise<Guest>;
  /** Shuts it down for work that needs that. It is started again afterwards, also if the work fails. */
  pause(guest: Guest): Promise<Guest>;
  /** Has it started, or rebooted, once the change is made. */
  boot(): void;
}

export interface Work {
  change(down: Downtime): Promise<Guest>;
  /** Called after the boot, if there is one. Where a failed wait is rolled back, it is called only after the wait. */
  finish(guest: Guest, booted: boolean): Promise<void>;
  /** Undoes the change and starts the guest. It gives a sentence that says what was put back. */
  rollBack(job: Job, guest: Guest): Promise<string>;
}

/**
 * The one scope in which a guest that is to run can be down: from its first stop, through the change and at most one
 * boot, to the end of the wait. `nics` is given only after a boot.
 */
export async function withDowntime(
  job: Job,
  before: Guest,
  policy: Policy,
  work: Work,
): Promise<{ guest: Guest; booted: boolean; nics?: Nic[] }> {
  const { api } = job;
  let [paused, boots] = [false, false];
  const stop = async (guest: Guest): Promise<Guest> => reread(api, await shutDown(api, guest, policy.shutdown));
  const down: Downtime = {
    shutDown: stop,
    pause: (guest) => {
      owe(job, "start");
      paused = true;
      return stop(guest);
    },
    boot: () => {
      boots = true;
    },
  };
  const failed = (stage: Stage) => (error: unknown) => recover(job, before, policy, work, stage, error);
  let guest = await work
    .change(down)
    .catch((error: unknown) => (paused ? failed("change")(error) : Promise.reject(error)));
  if (!(paused || boots) || isTemplate(guest)) {
    await work.finish(guest, false);
    return { guest, booted: false };
  }
  owe(job, "start");
  guest = await (guest.running ? reboot(api, guest, policy.shutdown) : start(api, guest)).catch(failed("boot"));
  guest = await reread(api, guest);
  settleDebts(job, "start", "restart", "addresses");
  if (!policy.rollBack) await work.finish(guest, true);
  const nics = await waitUntilWell(job, guest, policy.wait, policy.group?.minReadyMilliseconds).catch(failed("wait"));
  if (policy.rollBack) await work.finish(guest, true);
  return { guest, booted: true, nics };
}

type Stage = "change" | "boot" | "wait";

/** Sees that a failure leaves the guest running, with its old settings if need be, and throws it with the outcome. */
async function recover(
  job: Job,
  before: Guest,
  policy: Policy,
  work: Work,
  stage: Stage,
  error: unknown,
): Promise<never> {
  const interrupted = job.api.caller.signal.aborted;
  if (stage === "change" && (interrupted || !policy.rollBack)) {
    const obstacle = await resume(job, before);
    if (obstacle === undefined) throw error;
    if (interrupted)
      job.report.warn(`${label(before)} was stopped for the change, and could not be started again`, obstacle);
  }
  const wanted = policy.rollBack || (stage !== "wait" && before.running);
  if (interrupted || !wanted) throw error;
  // The failure may have been the deadline itself.
  const fresh = { ...job, api: job.api.within(policy.timeoutMilliseconds) };
  const outcome = await undo(fresh, before, work, stage).catch((failure: unknown) => {
    const { summary, detail } = diagnose(failure);
    return `Drover tried to roll ${label(before)} back, and that failed too: ${summary}\n${detail}`.trim();
  });
  if (outcome === undefined) throw error;
  const { summary, detail, path } = diagnose(error);
  throw new Problem(summary, `${detail}\n\n${outcome}`.trim(), path, { cause: error });
}

async function undo(job: Job, before: Guest, work: Work, stage: Stage): Promise<string | undefined> {
  const read = await reread(job.api, before);
  const guest = { ...read, ...(await readStatus(job.api, read)) };
  // One that would not shut down has never been down.
  return guest.running && stage !== "wait" ? undefined : work.rollBack(job, guest);
}

/** Starts a guest that we stopped for a change that then failed, also after Ctrl-C. Gives the reason if it cannot. */
export async function resume(job: Job, guest: Guest): Promise<string | undefined> {
  const api = job.api.aftermath();
  try {
    await start(api, await reread(api, guest));
    return undefined;
  } catch (error) {
    return String(error);
  }
}
