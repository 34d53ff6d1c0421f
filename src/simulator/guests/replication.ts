/** Replication jobs, as far as guests' own calls meet them. No data is copied. */

import { fail } from "../core/errors.ts";
import { type Cluster, slice } from "../model/cluster.ts";
import { storageOf } from "../model/storage.ts";
import type { Job } from "../model/tasks.ts";
import { splitVolid } from "../model/volumes.ts";
import type { GuestKind } from "./guest.ts";

/** The keys of each job as text, by `<VMID>-<number>`. */
export const replicationJobs = slice(() => new Map<string, Record<string, string>>());

export function jobsOfGuest(cluster: Cluster, vmid: number): [string, Record<string, string>][] {
  return [...replicationJobs(cluster)].filter(([id]) => id.startsWith(`${vmid}-`));
}

export function isReplicatedTo(cluster: Cluster, vmid: number, node: string): boolean {
  return jobsOfGuest(cluster, vmid).some(([, job]) => job.target === node);
}

export function assertNotReplicated(cluster: Cluster, vmid: number): void {
  const [id] = jobsOfGuest(cluster, vmid)[0] ?? [];
  if (id) fail(`There is a replication job '${id}' for guest '${vmid}' - Please remove that first.`);
}

/** A replicated guest takes a further volume only on ZFS or on shared storage. */
export function assertReplicable({ cluster }: Job, { type }: GuestKind, vmid: number, volid: string): void {
  if (jobsOfGuest(cluster, vmid).length === 0) return;
  const [id] = splitVolid(volid) ?? [];
  if (!id && type === "qemu") fail("cannot add non-managed/pass-through volume to a replicated VM");
  const storage = id === undefined ? undefined : storageOf(cluster, id);
  if (storage?.type !== "zfspool" && !storage?.shared) fail("cannot add non-replicatable volume to a replicated VM");
}

/** After a migration, a job that copied to the guest's new node copies to its old one. */
export function followMigration(cluster: Cluster, vmid: number, from: string, to: string): void {
  for (const [, job] of jobsOfGuest(cluster, vmid)) {
    if (job.target === to) job.target = from;
    job.source = to;
  }
}
