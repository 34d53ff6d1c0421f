/** Replication copies a guest's own volumes on ZFS. It skips another VMID's in silence, and fails on any other. */
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Notice } from "../diff/steps.ts";
import { drivesOf, type Guest, isForeign, label, optionsOf } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { allStorages } from "./inventory.ts";

interface JobRow {
  readonly id: string;
  readonly target: string;
  readonly remove_job?: string;
}

/** The nodes that the guest is replicated to. */
export async function replicationTargets(api: Api, { vmId }: Pick<Guest, "vmId">): Promise<string[]> {
  const jobs = (await unless(api.shared<JobRow[]>("/cluster/replication"), "forbidden")) ?? [];
  return jobs.filter(({ id, remove_job }) => id.startsWith(`${vmId}-`) && !remove_job).map(({ target }) => target);
}

export function waivesReplication(options: Readonly<Record<string, string>>): boolean {
  return /^(0|no|off|false)$/i.test(options.replicate ?? "");
}

/** By slot, the storage or the volume of each disk that a fail-over would not find, unless it says `replicate=0`. */
async function leftOut(api: Api, guest: Guest): Promise<Map<string, { what: string; why: string }>> {
  const storages = await allStorages(api);
  const found = new Map<string, { what: string; why: string }>();
  for (const [key, drive] of drivesOf(guest)) {
    const storage = storages.find(({ id }) => id === drive.storage);
    if (drive.media !== "disk" || drive.volume === "none" || waivesReplication(optionsOf(guest, key))) continue;
    if (drive.storage === undefined) found.set(key, { what: drive.volume, why: "is no volume of a storage" });
    else if (!storage || storage.shared) continue;
    else if (isForeign(guest, drive)) found.set(key, { what: drive.volume, why: `belongs to VMID ${drive.owner}` });
    else if (storage.type !== "zfspool") found.set(key, { what: storage.id, why: "is no ZFS storage" });
  }
  return found;
}

/** Refuses a change after which a replicated guest would look protected, and have a disk that is not. */
export async function replicationRefusals(api: Api, guest: Guest, future: Guest, desired?: Desired): Promise<Notice[]> {
  const [before, after] = await Promise.all([leftOut(api, guest), leftOut(api, future)]);
  const gaps = [...after].filter(([key, { what }]) => before.get(key)?.what !== what);
  const targets = gaps.length > 0 ? await replicationTargets(api, guest) : [];
  if (targets.length === 0) return [];
  return gaps.map(([key, { what, why }]) => ({
    summary: `${key} of ${label(guest)} would not be replicated`,
    detail:
      `The guest is replicated to ${targets.join(" and ")}, but ${what} ${why}, so a fail-over would not find that data. ` +
      `Use an ordinary disk on ZFS or shared storage, or set replicate = false on ${key} to accept that.`,
    path: desired?.keys[key]?.path,
  }));
}
