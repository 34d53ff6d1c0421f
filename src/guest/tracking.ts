import type { Nic } from "./addresses.ts";
import { type Address, observe, unlocked } from "./cluster/observe.ts";
import { followDisks } from "./disk-history.ts";
import type { Guest } from "./guest.ts";
import { hasIdentity, identityOf, strangerProblem } from "./identity.ts";
import { type Job, settleDebts } from "./job.ts";
import { noteSeeds } from "./seed/volumes.ts";
import { forKeeping } from "./withheld.ts";
/** A guest and its interfaces, which are undefined if they could not be learnt and the last known ones stand. */
export interface Observation {
  readonly guest: Guest;
  readonly nics?: readonly Nic[];
}

/** Keeps a reading of our guest for the next plan. */
export function noteGuest(job: Job, guest: Guest): void {
  job.run.managed.add(guest.vmId);
  noteSeeds(job, guest);
  // A guest that is off has no need of a restart, and one that runs none of a start.
  if (guest.running) settleDebts(job, "start");
  else settleDebts(job, "restart", "addresses");
  followDisks(job, job.privateData().seen, guest);
  job.identity.current = identityOf(guest, job.identity.current);
  job.remember({ mark: undefined, seen: forKeeping(guest, job.privateData()) });
}

/** Finds our guest for a change. Undefined if it is gone; a stranger under its VMID is an error. */
export async function findOurs(job: Job, address: Address): Promise<Guest | undefined> {
  const found = await observe(job.api, address, "change");
  // The note that tells a new guest shows only once its disks are made.
  const guest = found && job.identity.current?.creating ? await unlocked(job.api, found) : found;
  if (guest && !(await hasIdentity(job.api, guest, job.identity.current))) throw strangerProblem(guest);
  return guest && unlocked(job.api, guest);
}
