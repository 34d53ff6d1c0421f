/**
 * Gives a guest that is replaced under its VMID what Proxmox drops with the old one, whether other resources or people
 * made it. Backup jobs and HA rules stay by themselves: the old guest is destroyed without a purge, so they keep the VMID.
 */
import { type Api, apiPath } from "../../pve/api.ts";
import { diagnose } from "../../schema/diagnostics.ts";
import { isFree } from "../cluster/observe.ts";
import { type Guest, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job, Run } from "../job.ts";
import { type Ownership, ownershipOf } from "../private-data.ts";
import { grants, pool } from "./access.ts";
import { ha, replication } from "./availability.ts";
import { backupJob } from "./backup-job.ts";
import type { Carried, Carrier, Heir, Managed } from "./carried.ts";
import { firewall } from "./firewall.ts";

/** In the order in which they are restored. A grant may take rights from the login itself, and HA may start the guest. */
const CARRIERS: readonly Carrier[] = [firewall, backupJob, pool, replication, ha, grants];

interface Succession {
  /** What the old configuration managed, and what the new one asks for. */
  readonly owned: Ownership;
  readonly desired: Desired;
  carried: readonly Carried[];
}

const byRun = new WeakMap<Run, Map<number, Succession>>();

function successions({ run }: Job): Map<number, Succession> {
  const known = byRun.get(run) ?? new Map<number, Succession>();
  byRun.set(run, known);
  return known;
}

/** Tells the destroy that follows that another guest will get the VMID. */
export function expectSuccessor(job: Job, vmId: number, owned: Ownership, desired: Desired): void {
  successions(job).set(vmId, { owned, desired, carried: [] });
}

/**
 * Runs the destroy of a guest, and keeps what its successor is to have, if it has one. `destroy` is told whether it has.
 * If the guest stays after all, it gets back what was taken off it.
 */
export async function keepingForSuccessor(
  job: Job,
  old: Guest,
  destroy: (guest: Guest, replaced: boolean) => Promise<void>,
): Promise<void> {
  const succession = successions(job).get(old.vmId);
  if (!succession) return destroy(old, false);
  const { owned, desired } = succession;
  const wanted = ownershipOf(desired);
  const manages = (part: string): Managed => ({
    before: part in owned,
    after: part in wanted,
    claims: [...(owned[part] ?? []), ...(wanted[part] ?? [])],
  });
  const carried: Carried[] = [];
  try {
    for (const carrier of CARRIERS) carried.push(...(await carrier(job, old, manages)));
    for (const each of carried) await each.release?.(job);
    await destroy({ ...old, ha: false }, true);
    succession.carried = carried.filter(({ onlyForOld }) => !onlyForOld);
  } catch (error) {
    const gone = await hasGone(job.api.aftermath(), old);
    succession.carried = carried.filter(({ release, onlyForOld }) => (gone ? !onlyForOld : release || onlyForOld));
    await salvage(job, old.vmId, gone ? undefined : { guest: old, desired });
    throw error;
  }
}

/** A destroy that was begun goes on after a cancellation, and is waited for. */
async function hasGone(api: Api, old: Guest): Promise<boolean> {
  const filter = { vmid: old.vmId, typefilter: old.kind === "qemu" ? "qmdestroy" : "vzdestroy", source: "active" };
  const ended = async (): Promise<true | undefined> =>
    (await api.get<unknown[]>(apiPath`/nodes/${old.node}/tasks`, filter)).length === 0 || undefined;
  await api.until(`the destroy of ${label(old)} to end`, ended).catch(() => {});
  return isFree(api, old.vmId).catch(() => false);
}

/** Gives a new guest what its predecessor had: with `early`, only what needs none of its own settings. */
export async function restoreCarried(job: Job, { guest, desired }: Heir, stage: "early" | "all"): Promise<Guest> {
  const succession = successions(job).get(guest.vmId);
  if (!succession) return guest;
  let now = guest;
  for (const each of succession.carried.filter(({ early }) => early || stage === "all")) {
    try {
      now = (await each.restore?.(job, { guest: now, desired })) ?? now;
    } catch (error) {
      if (each.vital || job.api.caller.signal.aborted) throw error;
      warnOfLoss(job, guest.vmId, each, error);
    }
    succession.carried = succession.carried.filter((other) => other !== each);
  }
  if (stage === "all") successions(job).delete(guest.vmId);
  return now;
}

/**
 * After a failure, puts what is left on the guest that has the VMID, from which the next replacement takes it. No later
 * run knows of what cannot be put anywhere, so the user is told.
 */
export async function salvage(job: Job, vmId: number | undefined, heir: Heir | undefined): Promise<void> {
  if (vmId === undefined) return;
  const { carried = [] } = successions(job).get(vmId) ?? {};
  successions(job).delete(vmId);
  for (const each of carried) {
    const restored = heir && each.restore?.({ ...job, api: job.api.aftermath() }, heir);
    if (restored) await restored.catch((error: unknown) => warnOfLoss(job, vmId, each, error));
    else if (each.restore) warnOfLoss(job, vmId, each);
  }
}

function warnOfLoss(job: Job, vmId: number, { what, settings }: Carried, error?: unknown): void {
  const { summary = "", detail = "" } = error ? diagnose(error) : {};
  job.report.warn(
    `Guest ${vmId} had ${what}, which could not be carried over`,
    `The next apply restores what the configuration declares. Make the rest again: ${JSON.stringify(settings)}\n${summary}\n${detail}`.trim(),
  );
}
