/** The snapshot endpoints, which are the same for VMs and containers. */

import { fail } from "../core/errors.ts";
import { configId } from "../core/formats.ts";
import { flag, required, text } from "../core/params.ts";
import { type Call, del, get, needs, needsAny, post, put, type Route } from "../core/route.ts";
import { bit, truthy } from "../core/text.ts";
import type { Volume } from "../model/storage.ts";
import type { Job } from "../model/tasks.ts";
import { canSnapshot, freeVolume, locate, splitVolid } from "../model/volumes.ts";
import { addUnused, digestOf, type Settings } from "./config.ts";
import {
  assertUnlocked,
  assertWritable,
  type Guest,
  type GuestKind,
  loadGuest,
  lockGuest,
  type VolumeUse,
} from "./guest.ts";
import { spawnStart } from "./power.ts";

const SNAPSHOT_MS = 80;
const OWN_KEYS = /^(snaptime|vmstate|lock|description|unused\d+|running.+)$/;

export const snapshotName = { ...configId, maxLength: 40 };

export interface SnapshotRules {
  /** Gives a snapshot's settings their JSON types. */
  readonly present: (settings: Settings) => Record<string, unknown>;
  /** Adjusts a guest that has just been rolled back. */
  readonly rolledBack?: (guest: Guest) => void;
  /** Of a kind whose memory can be part of a snapshot. `save` returns the keys that record it. */
  readonly memory?: {
    assertSavable(guest: Guest): void;
    save(job: Job, guest: Guest, name: string): Promise<Settings>;
  };
}

const pick = (settings: Settings, wanted: (key: string) => boolean): Settings =>
  Object.fromEntries(Object.entries(settings).filter(([key]) => wanted(key)));

export function snapshotOf({ config }: Guest, name: string): Settings {
  return (
    (Object.hasOwn(config.snapshots, name) ? config.snapshots[name] : undefined) ??
    fail(`snapshot '${name}' does not exist`)
  );
}

/** Whether a snapshot, or a key other than `exceptKey`, refers to the volume. */
export function isVolumeInUse({ kind, config }: Guest, volid: string, exceptKey: string): boolean {
  const attached = kind.volumes(config.values).filter(({ key }) => key !== exceptKey && !key.startsWith("unused"));
  return [...attached, ...Object.values(config.snapshots).flatMap((snapshot) => kind.volumes(snapshot))].some(
    (use) => use.volid === volid,
  );
}

function disks(kind: GuestKind, settings: Settings): VolumeUse[] {
  return kind
    .volumes(settings)
    .filter(({ key, volid, removable }) => !removable && !OWN_KEYS.test(key) && !volid.includes("cloudinit"));
}

function volumesOf(job: Job, kind: GuestKind, settings: Settings): Volume[] {
  return disks(kind, settings).flatMap(({ volid }) => (splitVolid(volid) && locate(job, volid).volume) || []);
}

function canTakeSnapshot(job: Job, { kind, config }: Guest): boolean {
  return disks(kind, config.values).every(({ volid }) => canSnapshot(job, volid));
}

/** Spends the operation's time with the `lock` key set. */
async function whileLocked(job: Job, guest: Guest, lock: string): Promise<void> {
  assertUnlocked(guest);
  assertWritable(job, guest);
  guest.config.values.lock = lock;
  try {
    await job.sleep(SNAPSHOT_MS);
  } finally {
    delete guest.config.values.lock;
  }
}

async function take(
  job: Job,
  guest: Guest,
  name: string,
  description: string | undefined,
  memory: SnapshotRules["memory"],
): Promise<void> {
  const { values, snapshots } = guest.config;
  if (truthy(values.template)) fail("you can't take a snapshot if it's a template");
  assertUnlocked(guest);
  if (Object.hasOwn(snapshots, name)) fail(`snapshot name '${name}' already used`);
  if (!canTakeSnapshot(job, guest)) fail("snapshot feature is not available");
  await whileLocked(job, guest, "snapshot");
  const snapshot: Settings = {
    ...pick(values, (key) => !OWN_KEYS.test(key)),
    snaptime: String(job.cluster.clock.epoch()),
  };
  if (description) snapshot.description = described(guest, description);
  if (memory && guest.run) Object.assign(snapshot, await memory.save(job, guest, name));
  for (const volume of volumesOf(job, guest.kind, snapshot)) {
    volume.snapshots = new Map(volume.snapshots).set(name, { size: volume.size, contents: volume.contents });
  }
  snapshots[name] = snapshot;
  values.parent = name;
}

function described({ kind }: Guest, description: string): string {
  return kind.type === "qemu" ? description.trimEnd() : description.replace(/\n*$/, "\n");
}

/** Lists the disks of `former` as unused, but for those that `kept` has too. */
function keepAsUnused({ kind, config }: Guest, former: Settings, kept: readonly Settings[]): void {
  const attached = kept.flatMap((settings) => disks(kind, settings)).map(({ volid }) => volid);
  for (const { volid } of disks(kind, former))
    if (splitVolid(volid) && !attached.includes(volid)) addUnused(config, volid);
}

/** ZFS and volume chains go back only to a volume's newest snapshot. */
function assertReachable(job: Job, { kind, config }: Guest, name: string, snapshot: Settings): void {
  const names = Object.keys(config.snapshots);
  const later = Object.values(config.snapshots).slice(names.indexOf(name) + 1);
  for (const { volid } of disks(kind, snapshot)) {
    const overtaken = later.some((settings) => disks(kind, settings).some((use) => use.volid === volid));
    const { traits, hasVolumeChains } = locate(job, volid).storage;
    if (overtaken && (traits.noun === "zfs" || hasVolumeChains))
      fail(`can't rollback, '${name}' is not most recent snapshot on '${volid}'`);
  }
}

async function remove(job: Job, guest: Guest, name: string): Promise<void> {
  const { values, snapshots } = guest.config;
  const snapshot = snapshotOf(guest, name);
  const { parent, vmstate } = snapshot;
  await whileLocked(job, guest, "snapshot-delete");
  if (vmstate) await freeVolume(job, vmstate);
  delete snapshots[name];
  keepAsUnused(guest, snapshot, [values, guest.config.pending]);
  for (const child of [values, ...Object.values(snapshots)].filter((settings) => settings.parent === name)) {
    if (parent) child.parent = parent;
    else delete child.parent;
  }
}

async function rollBack(job: Job, guest: Guest, name: string, rules: SnapshotRules): Promise<void> {
  const { kind, config } = guest;
  if (truthy(config.values.template)) fail("you can't rollback if vm is a template");
  const snapshot = snapshotOf(guest, name);
  assertReachable(job, guest, name, snapshot);
  assertUnlocked(guest);
  if (guest.run) await kind.stop(job, guest);
  await whileLocked(job, guest, "rollback");
  for (const volume of volumesOf(job, kind, snapshot)) Object.assign(volume, volume.snapshots?.get(name));
  const restored = disks(kind, snapshot).map(({ volid }) => volid);
  keepAsUnused(guest, config.values, [snapshot]);
  const seed = kind.volumes(config.values).find(({ volid }) => /vm-\d+-cloudinit/.test(volid));
  if (seed && !kind.volumes(snapshot).some(({ volid }) => volid === seed.volid)) await freeVolume(job, seed.volid);
  const kept = pick(
    config.values,
    (key) => /^(description|unused\d+)$/.test(key) && !restored.includes(config.values[key] ?? ""),
  );
  guest.config = {
    ...config,
    values: { ...kept, ...pick(snapshot, (key) => !OWN_KEYS.test(key)), parent: name },
    pending: {},
    deletions: {},
  };
  rules.rolledBack?.(guest);
  if (snapshot.vmstate) await kind.start(job, guest);
}

function list(guest: Guest): unknown[] {
  const { kind, config, run } = guest;
  const rows = Object.entries(config.snapshots).map(([name, { snaptime, description = "", parent, vmstate }]) => ({
    name,
    description,
    parent,
    snaptime: Number(snaptime),
    vmstate: kind.type === "qemu" ? bit(vmstate) : undefined,
  }));
  return [
    ...rows,
    {
      name: "current",
      description: "You are here!",
      digest: digestOf(config),
      running: bit(run),
      parent: config.values.parent,
    },
  ];
}

export function snapshotRoutes(kind: GuestKind, rules: SnapshotRules): Route[] {
  const base = `/nodes/{node}/${kind.type}/{vmid}/snapshot` as const;
  const allow = needs("/vms/{vmid}", "VM.Snapshot");
  const snapname = required(snapshotName);
  const description = text();
  const inTask = (call: Call, type: string, vmid: number, work: (job: Job, guest: Guest) => Promise<void>): string =>
    call.task(kind.taskPrefix + type, vmid, (task) =>
      lockGuest(task, kind, vmid, () => work(task, loadGuest(task, kind, vmid))),
    );
  const creation = { snapname, description, ...(kind.type === "qemu" ? { vmstate: flag } : undefined) };
  return [
    get(base, { allow: needs("/vms/{vmid}", "VM.Audit"), privileged: true }, (call, { vmid }) =>
      list(loadGuest(call, kind, vmid)),
    ),
    post(base, { allow, params: creation }, (call, input) => {
      const lower = input.snapname.toLowerCase();
      const reserved = ["current", kind.type === "lxc" ? "vzdump" : ""].includes(input.snapname);
      if (reserved || (kind.type === "qemu" && lower === "pending"))
        fail(`unable to use snapshot name '${lower}' (reserved name)`);
      const guest = kind.type === "qemu" ? loadGuest(call, kind, input.vmid) : undefined;
      const memory = call.raw.vmstate === "1" ? rules.memory : undefined;
      if (guest) memory?.assertSavable(guest);
      return inTask(call, "snapshot", input.vmid, (job, current) =>
        take(job, current, input.snapname, input.description, memory),
      );
    }),
    del(`${base}/{snapname}`, { allow, params: { snapname, force: flag } }, (call, input) =>
      inTask(call, "delsnapshot", input.vmid, (job, guest) => remove(job, guest, input.snapname)),
    ),
    get(
      `${base}/{snapname}/config`,
      { allow: needsAny("/vms/{vmid}", "VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"), params: { snapname } },
      (call, input) => rules.present(snapshotOf(loadGuest(call, kind, input.vmid), input.snapname)),
    ),
    put(`${base}/{snapname}/config`, { allow, params: { snapname, description } }, (call, input) =>
      lockGuest(call, kind, input.vmid, () => {
        if (input.description === undefined) return;
        const guest = loadGuest(call, kind, input.vmid);
        assertUnlocked(guest);
        snapshotOf(guest, input.snapname).description = described(guest, input.description);
      }),
    ),
    post(
      `${base}/{snapname}/rollback`,
      { allow: needsAny("/vms/{vmid}", "VM.Snapshot", "VM.Snapshot.Rollback"), params: { snapname, start: flag } },
      (call, input) => {
        if (input.start) call.caller.require(`/vms/${input.vmid}`, "VM.PowerMgmt");
        return inTask(call, "rollback", input.vmid, async (job, guest) => {
          await rollBack(job, guest, input.snapname, rules);
          if (input.start && !guest.run) spawnStart(job, guest);
        });
      },
    ),
  ];
}
