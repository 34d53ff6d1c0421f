/** Says which guest a state means, also where it holds no identity, or its guest has been restored with a new one. */
import { noteBorrowed } from "../../guest/disk-history.ts";
import type { Guest } from "../../guest/guest.ts";
import { hasIdentity, type Identity, RESTORED, strangerProblem } from "../../guest/identity.ts";
import { type Desired, nameKey } from "../../guest/intent.ts";
import type { Job } from "../../guest/job.ts";
import { wishedText } from "../../guest/wishes.ts";
import type { Connection } from "../../objects/connection.ts";
import { splitList } from "../../schema/codecs.ts";
import type { KnownValues } from "../../schema/values.ts";
import type { GuestDialect } from "./dialect.ts";

/** A peer's state has no identity, but it has the name and the MAC addresses that the guest last had. */
export function guessIdentity(dialect: GuestDialect, job: Job, state: KnownValues): void {
  if (job.identity.current || dialect.partial) return;
  const macs = JSON.stringify(state).match(/(?<=")(?:[\da-f]{2}:){5}[\da-f]{2}(?=")/gi) ?? [];
  if (macs.length === 0) return;
  const { keys } = dialect.intent(state, { prior: state, data: job.privateData() }).desired;
  const name = wishedText(keys[nameKey(dialect.kind)]);
  const guess: Identity["guess"] = { macs: macs.map((mac) => mac.toUpperCase()), name };
  job.identity.current = { unique: [], since: Math.floor(Date.now() / 1000), guess };
}

/** What a refresh makes of the guest that has the VMID. A stranger is an error. */
export async function recognize(job: Job, { env }: Connection, guest: Guest): Promise<"ours" | "unborn" | "gone"> {
  if (await hasIdentity(job.api, guest, job.identity.current)) return "ours";
  if (job.identity.current?.creating && guest.config.lock) return "unborn";
  if (splitList(env[RESTORED] ?? "").includes(String(guest.vmId))) {
    job.identity.current = undefined;
    return "ours";
  }
  // A replacement was killed before the engine had stored that the old guest is gone.
  if (guest.note?.creating) return "gone";
  throw strangerProblem(guest);
}

/**
 * Keeps track of the volumes that the configuration only attaches. The peers' forms also name a guest's own disks in
 * that way, so there only one that was not in `before` counts.
 */
export function trackBorrowed(dialect: GuestDialect, job: Job, desired: Desired, before: Guest | undefined): void {
  const { seen } = job.privateData();
  if (seen) noteBorrowed(job, desired, seen, dialect.onlyAttachesVolumes ? undefined : before);
}
