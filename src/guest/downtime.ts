import { glanceAtNics, type Nic } from "./addresses.ts";
import { waitFor } from "./apply/waits.ts";
import { reread } from "./cluster/observe.ts";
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
  /** Called after the boot, if there is one, and before the wait for the guest. */
  finish(guest: Guest, booted: boolean): Promise<void>;
}

/**
 * The one scope in which a guest that is to run can be down: from its first stop, through the change and at most one
 * boot, to the end of the wait. `nics` is given only after a boot.
 */
export async function withDowntime(
  job: Job,
  before: Guest,
  policy: Pick<Policy, "shutdown" | "wait">,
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
  let guest: Guest;
  try {
    guest = await work.change(down);
  } catch (error) {
    if (paused) await resume(job, before);
    throw error;
  }
  const booted = (paused || boots) && !isTemplate(guest);
  if (booted) {
    owe(job, "start");
    guest = await reread(api, await (guest.running ? reboot(api, guest, policy.shutdown) : start(api, guest)));
    settleDebts(job, "start", "restart", "addresses");
  }
  await work.finish(guest, booted);
  if (!booted) return { guest, booted };
  return { guest, booted, nics: await (policy.wait ? waitFor(job, guest, policy.wait) : glanceAtNics(job, guest)) };
}

/** A guest that we stopped for a change that then failed should not stay down. */
async function resume(job: Job, guest: Guest): Promise<void> {
  const api = job.api.aftermath();
  try {
    await start(api, await reread(api, guest));
  } catch (error) {
    job.report.warn(`${label(guest)} was stopped for the change, and could not be started again`, String(error));
  }
}
