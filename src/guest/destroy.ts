import { hasCause } from "../pve/causes.ts";
import { hasCode, unless } from "../pve/errors.ts";
import { Problem } from "../schema/diagnostics.ts";
import { keepingForSuccessor } from "./carry-over/index.ts";
import { linkedClonesNotice } from "./cluster/linked-clones.ts";
import { type Address, isFree, observe, unlocked } from "./cluster/observe.ts";
import { requireDestroyable } from "./freed.ts";
import { type Guest, guestPath, label } from "./guest.ts";
import { hasIdentity } from "./identity.ts";
import type { Policy } from "./intent.ts";
import type { Job } from "./job.ts";
import { makeLastBackup, requireLastBackup } from "./last-backup.ts";
import { fillMissingVolumes } from "./missing-volumes.ts";
import { hardStop, shutDown } from "./ops/power.ts";
import { noteSeeds, sweepFiles } from "./seed/volumes.ts";
import { findOurs } from "./tracking.ts";

const ATTEMPTS = 4;

export function protectedProblem(guest: Guest): Problem {
  const detail = "Proxmox will not destroy it. Set protection to false and apply, then destroy it.";
  return new Problem(`${label(guest)} is protected`, detail, ["protection"]);
}

/** Checks protection, shuts down within the grace period, and deletes. Already stopped or gone is success. */
export async function destroyGuest(job: Job, policy: Policy, address: Address): Promise<void> {
  // A tainted guest whose note stayed can be the very one that its replacement has just finished.
  if (job.run.finished.has(address.vmId)) return;
  const guest = await findOurs(job, address);
  if (guest?.config.protection === "1") throw protectedProblem(guest);
  const inUse = guest && (await linkedClonesNotice(job.api, guest));
  if (inUse) throw new Problem(inUse.summary, inUse.detail);
  const freed = guest && (await requireDestroyable(job, policy, guest));
  if (guest) await requireLastBackup(job, policy, guest);
  if (guest) noteSeeds(job, guest);
  // Once the guest has gone, no later run will know of its seeds, so an interruption must not spare them.
  const deaf = (): Job => ({ ...job, api: job.api.aftermath() });
  let upid: string | undefined;
  try {
    if (guest)
      await keepingForSuccessor(job, guest, async (released, replaced) => {
        const shutdown = { ...policy.shutdown, force: true };
        const backedUp = await makeLastBackup(job, { ...policy, shutdown }, released);
        const destroy = {
          ...policy.destroy,
          unreferencedDisks: freed?.unreferenced,
          ...(replaced && { purge: false }),
        };
        return remove(job, { ...policy, destroy }, backedUp, address, (task) => {
          upid = task;
        });
      });
  } catch (error) {
    if (!job.privateData().seeds?.length || !(await wentAnyway(deaf(), address, upid))) throw error;
  }
  // With the same VMID a successor would look unchanged to the engine, which would not restore its firewall or HA entry.
  job.run.vmIds.add(address.vmId);
  const last = guest ?? job.privateData().seen;
  if (last) await sweepFiles(deaf(), last);
}

async function remove(
  job: Job,
  policy: Policy,
  found: Guest,
  address: Address,
  started: (upid: string) => void,
): Promise<void> {
  const { api } = job;
  const { hardStop: atOnce, purge = true, unreferencedDisks } = policy.destroy ?? {};
  const params = { purge, "destroy-unreferenced-disks": unreferencedDisks || undefined };
  let guest: Guest | undefined = found;
  for (let attempt = 1; guest; attempt++) {
    try {
      if (guest.running)
        guest = await (atOnce ? hardStop(api, guest) : shutDown(api, guest, { ...policy.shutdown, force: true }));
      api.caller.progress(`Destroying ${label(guest)}`);
      await api.task("DELETE", guestPath(guest), params, { started });
      guest = (await isFree(api, guest.vmId)) ? undefined : await remains(job, address);
    } catch (error) {
      const changed =
        hasCode(error, "absent", "conflict") ||
        (hasCode(error, "unreachable", "failed") && (error.facts.ambiguous || hasCause(error, "guestRunning")));
      // Only a task that has failed shows that the guest is still there.
      const taskFailed = !changed && hasCode(error, "failed") && error.facts.upid !== undefined;
      const mended = taskFailed && guest?.kind === "lxc" && !guest.running && (await fillMissingVolumes(api, guest));
      if (!(changed || mended) || attempt >= ATTEMPTS) throw error;
      guest = await remains(job, address);
    }
    if (guest && attempt >= ATTEMPTS)
      throw new Problem(`${label(guest)} is still there`, "The server reported that it was destroyed.");
  }
}

async function wentAnyway({ api }: Job, { vmId }: Address, upid: string | undefined): Promise<boolean> {
  if (upid) await api.waitForTask(upid).catch(() => {});
  return isFree(api, vmId).catch(() => false);
}

/** Our guest, if it is still there. Once it has gone, its VMID may be someone else's at any moment. */
async function remains(job: Job, address: Address): Promise<Guest | undefined> {
  const guest = await unless(observe(job.api, address, "change"), "forbidden");
  if (!guest || job.run.vmIds.has(guest.vmId) || !(await hasIdentity(job.api, guest, job.identity.current)))
    return undefined;
  return unless(unlocked(job.api, guest), "absent");
}
