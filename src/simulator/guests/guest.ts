/** What VMs and containers have in common: identity, locks and whether they run. */

import { randomBytes } from "node:crypto";
import { fail, forbidden } from "../core/errors.ts";
import type { Cluster, ClusterNode } from "../model/cluster.ts";
import { fileLock, type LockName, type LockOptions } from "../model/locks.ts";
import type { Job } from "../model/tasks.ts";
import type { Behaviour } from "./behaviour.ts";
import { type GuestConfig, newConfig, type Settings } from "./config.ts";
import type { Migration } from "./migration.ts";

/** The figures that lists show of a guest. Sizes are bytes. */
export interface Summary {
  readonly name: string;
  readonly cpus: number;
  readonly maxmem: number;
  readonly maxdisk: number;
}

/** A key of a configuration that names a volume or a host path. */
export interface VolumeUse {
  readonly key: string;
  readonly volid: string;
  /** Media that the guest reads and does not own, such as an ISO image. */
  readonly removable?: boolean;
}

/** What shared code needs to know of VMs, or of containers. */
export interface GuestKind {
  readonly type: "qemu" | "lxc";
  readonly label: "VM" | "CT";
  /** Of task types: `qmstart`, `vzstart`. */
  readonly taskPrefix: "qm" | "vz";
  summary(guest: Guest, node: ClusterNode): Summary;
  /** Every volume in `settings`, unused ones included. */
  volumes(settings: Settings): VolumeUse[];
  /** The value of `key`, pointing at another volume. */
  withVolume(key: string, value: string, volid: string, details?: { size?: number; format?: string }): string;
  /** Throws if something other than a volume ties the guest to its node. */
  assertMovable(job: Job, guest: Guest, migration: Migration): void;
  /** Throws if the running guest cannot be taken up on the target, which shows only once the migration is under way. */
  assertStartsOn?(job: Job, guest: Guest, target: string): void;
  /** These two do what the power tasks do, and expect the guest's lock to be held. */
  start(job: Job, guest: Guest): Promise<void>;
  stop(job: Job, guest: Guest): Promise<void>;
}

/** One life of a guest, from start to stop. */
export interface Run {
  readonly pid: number;
  /** On the simulated clock. */
  startedAt: number;
  /** Decided at the start. */
  readonly behaviour: Behaviour;
  /** The settings that it was started with. */
  readonly settings: Settings;
  paused: boolean;
  /** Lets the system inside act on a change of its behaviour. */
  onBehaviour?: () => void;
}

export interface Guest {
  readonly kind: GuestKind;
  readonly vmid: number;
  node: string;
  config: GuestConfig;
  run?: Run;
}

type Place = Pick<Job, "cluster" | "node">;

export function configPath(kind: GuestKind, node: string, vmid: number): string {
  return `nodes/${node}/${kind.type === "qemu" ? "qemu-server" : "lxc"}/${vmid}.conf`;
}

/** The guest, if it is of this kind and on this node. */
export function findGuest({ cluster, node }: Place, kind: GuestKind, vmid: number): Guest | undefined {
  const guest = cluster.guests.get(vmid);
  return guest?.kind === kind && guest.node === node.name ? guest : undefined;
}

export function loadGuest(place: Place, kind: GuestKind, vmid: number): Guest {
  return (
    findGuest(place, kind, vmid) ??
    fail(`Configuration file '${configPath(kind, place.node.name, vmid)}' does not exist`)
  );
}

export function guestsOn({ cluster, node }: Place, kind: GuestKind): Guest[] {
  return [...cluster.guests.values()].filter((guest) => guest.kind === kind && guest.node === node.name);
}

export function guestLock(type: GuestKind["type"], node: string, vmid: number): LockName {
  return fileLock(
    node,
    type === "qemu" ? `/var/lock/qemu-server/lock-${vmid}.conf` : `/run/lock/lxc/pve-config-${vmid}.lock`,
  );
}

/** Runs `work` under the guest's file lock. Every change to a guest belongs here: it is how the statistics hear of it. */
export async function lockGuest<T>(
  { cluster, node }: Place,
  kind: GuestKind,
  vmid: number,
  work: () => T | Promise<T>,
  options?: LockOptions,
): Promise<T> {
  try {
    return await cluster.locks.hold(guestLock(kind.type, node.name, vmid), work, options);
  } finally {
    cluster.statistics.touch(vmid);
  }
}

/** Refuses a guest whose configuration has a `lock` key. */
export function assertUnlocked({ kind, config }: Guest): void {
  if (config.values.lock) fail(`${kind.label} is locked (${config.values.lock})`);
}

/** Without a quorum the cluster file system is read-only. */
export function assertWritable({ cluster }: Place, { kind, node, vmid }: Guest): void {
  if (cluster.quorate) return;
  fail(`unable to open file '/etc/pve/${configPath(kind, node, vmid)}.tmp.${cluster.nextPid()}' - Permission denied`);
}

export function assertVmidFree(cluster: Cluster, vmid: number): void {
  const holder = cluster.guests.get(vmid);
  if (holder) fail(`${holder.kind.label} ${vmid} already exists on node '${holder.node}'`);
}

/** Takes a VMID by writing a configuration that holds only a lock. */
export function claimVmid(place: Place, kind: GuestKind, vmid: number, lock = "create"): Promise<Guest> {
  const claim = (): Guest => {
    assertVmidFree(place.cluster, vmid);
    const guest = { kind, vmid, node: place.node.name, config: newConfig({ lock }) };
    place.cluster.guests.set(vmid, guest);
    return guest;
  };
  return lockGuest(place, kind, vmid, claim, { timeout: 5000 });
}

/** The same for a restore with `force`, which takes a guest of its own kind on this node as it is. */
export async function claimForRestore(place: Place, kind: GuestKind, vmid: number): Promise<Guest> {
  const guest = findGuest(place, kind, vmid);
  if (!guest && place.cluster.guests.has(vmid))
    fail(`close (rename) atomic file '/etc/pve/${configPath(kind, place.node.name, vmid)}' failed: File exists`);
  if (!guest) return claimVmid(place, kind, vmid);
  return lockGuest(place, kind, vmid, () => {
    assertUnlocked(guest);
    guest.config.values.lock = "create";
    return guest;
  });
}

/** Throws unless the caller may make the guest or, with `overwrites`, restore over it. */
export function requireAllocation({ caller }: Job, vmid: number, pool: string | undefined, overwrites = false): void {
  const mayAllocate = caller.can(`/vms/${vmid}`, "VM.Allocate") || (pool && caller.can(`/pool/${pool}`, "VM.Allocate"));
  if (!mayAllocate && !(overwrites && caller.can(`/vms/${vmid}`, "VM.Backup"))) forbidden();
}

export function joinPool(cluster: Cluster, vmid: number, pool: string | undefined): Promise<unknown> {
  if (pool === undefined) return Promise.resolve();
  return cluster.locked(
    "file-user_cfg",
    () => cluster.access.pools.get(pool)?.vms.add(vmid),
    `can't add VM ${vmid} to pool '${pool}'`,
  );
}

/** The end of a destroy task: the guest's ACLs, pool membership, traces in other areas and configuration go. */
export async function forgetGuest(job: Job, guest: Guest, purge: boolean): Promise<void> {
  const { cluster } = job;
  const { access } = cluster;
  const dropAccess = (): void => {
    access.acl = access.acl.filter((entry) => entry.path !== `/vms/${guest.vmid}`);
    for (const pool of access.pools.values()) pool.vms.delete(guest.vmid);
  };
  await cluster.locked("file-user_cfg", dropAccess, `access permissions cleanup for VM ${guest.vmid} failed`);
  if (purge) job.log(`purging ${guest.kind.label} ${guest.vmid} from related configurations..`);
  for (const hooks of cluster.hooks) hooks.guestDestroyed?.(job, guest, purge);
  cluster.guests.delete(guest.vmid);
}

export function markRunning(cluster: Cluster, guest: Guest): Run {
  const { values } = guest.config;
  const behaviour = cluster.behaviours.of(guest.vmid, values.name ?? values.hostname);
  guest.run = {
    pid: cluster.nextPid(),
    startedAt: cluster.clock.now(),
    behaviour,
    settings: { ...values },
    paused: false,
  };
  cluster.statistics.touch(guest.vmid);
  return guest.run;
}

export function markStopped(cluster: Cluster, guest: Guest): void {
  guest.run = undefined;
  cluster.statistics.touch(guest.vmid);
}

/** Whole seconds since the guest started; 0 if it is stopped. */
export function uptimeOf(cluster: Cluster, { run }: Guest): number {
  return run ? Math.floor((cluster.clock.now() - run.startedAt) / 1000) : 0;
}

export function randomMac(cluster: Cluster): string {
  const prefix = (cluster.options.mac_prefix ?? "BC:24:11").split(":").filter(Boolean);
  const random = [...randomBytes(6 - prefix.length)].map((byte) => byte.toString(16).padStart(2, "0"));
  return [...prefix, ...random].join(":").toUpperCase();
}
