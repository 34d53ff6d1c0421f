/** Making a container from a backup, or putting one in an existing container's place. */
import { errorText, fail, withPrefix } from "../../core/errors.ts";
import type { Call } from "../../core/route.ts";
import { GiB, parseSize, truthy } from "../../core/text.ts";
import { assertUnprotected, newConfig, type Settings } from "../../guests/config.ts";
import {
  assertVmidFree,
  claimForRestore,
  findGuest,
  type Guest,
  joinPool,
  lockGuest,
  randomMac,
  requireAllocation,
} from "../../guests/guest.ts";
import { configureHa } from "../../guests/ha-requests.ts";
import { spawnStart } from "../../guests/power.ts";
import { checkBridgeAccess } from "../../guests/rules.ts";
import type { Archive } from "../../model/archive.ts";
import type { Job } from "../../model/tasks.ts";
import { checkVolumeAccess, discardVolumes, existingVolume, makeBaseVolume } from "../../model/volumes.ts";
import { changeConfig } from "./changes.ts";
import { card, isCard, isMount, isUnused, mountPoint } from "./keys.ts";
import { container } from "./kind.ts";
import { freeOwnVolume, mountsIn, printMount } from "./mounts.ts";
import { createMounts, plannedMounts } from "./new-mounts.ts";
import { checkChange } from "./permissions.ts";

const RESTORE_MS = 300;

export interface Restore {
  readonly vmid: number;
  /** The backup. */
  readonly ostemplate: string;
  /** They replace the backup's. Any mount among them replaces its whole layout. */
  readonly settings: Settings;
  readonly storage?: string;
  readonly pool?: string;
  readonly unprivileged?: boolean;
  readonly force?: boolean;
  readonly unique?: boolean;
  readonly start?: boolean;
  readonly "ha-managed"?: boolean;
}

/** A request that has passed its checks. */
interface Plan extends Restore {
  readonly values: Settings;
  readonly mounts: Settings | undefined;
  readonly overwrites: boolean;
}

/** The backup's mounts, each as a new volume of its old size. One that was not backed up comes back empty. */
function archivedMounts({ caller }: Job, { values }: Archive, storage = "local"): Settings {
  const mounts = mountsIn(values).map(([key, { type, options }]) => {
    if (type !== "volume" && key === "rootfs")
      fail(`restoring rootfs to ${type} mount is only possible by specifying -rootfs manually!`);
    if (type !== "volume" && !caller.isRoot) fail(`restoring '${key}' to ${type} mount is only possible for root`);
    if (type !== "volume") return [key, values[key]];
    const size = parseSize(options.size) ?? fail(`unable to detect disk size - please specify ${key} (size)`);
    return [key, mountPoint.print({ ...options, volume: `${storage}:${size / GiB}`, size: undefined })];
  });
  return Object.fromEntries(mounts);
}

/** With `unique`, the backup's card wins over one that was sent, and gets a new address. */
function merged(job: Job, archive: Archive, { values: given, unique }: Plan, unprivileged: boolean): Settings {
  const values: Settings = { ...given, ...(unprivileged && { unprivileged: "1" }) };
  const restricted = !job.caller.isRoot;
  for (const [key, value] of Object.entries(archive.values)) {
    if (isMount(key) || isUnused(key) || key === "unprivileged") continue;
    if (restricted && key === "features" && !unprivileged && archive.values.unprivileged) {
      job.log("changing from unprivileged to privileged, skipping features");
    } else if (restricted && key === "lxc") {
      const lines = (JSON.parse(value) as string[][]).map((line) => line.join(": "));
      job.warn(["skipping custom lxc options, restore manually as root:", ...lines].join("\n"));
    } else if (unique && isCard(key))
      values[key] = card.print({ ...card.parse(value), hwaddr: randomMac(job.cluster) });
    else values[key] ??= value;
  }
  return values;
}

/** Reads the backup and checks it, which changes nothing. */
function prepare(job: Job, guest: Guest, plan: Plan): { archive: Archive; values: Settings; mounts: Settings } {
  job.log(`recovering backed-up configuration from '${plan.ostemplate}'`);
  const { archive } = existingVolume(job, plan.ostemplate);
  if (archive?.type !== "lxc") fail("ERROR: archive contains no configuration file");
  for (const [key, value] of Object.entries(archive.values))
    if (isCard(key) && !plan.values[key]) checkBridgeAccess(job, card.parse(value));
  const { unprivileged = truthy(archive.values.unprivileged) } = plan;
  const wasPrivileged = plan.overwrites && !truthy(guest.config.values.unprivileged);
  if (job.cluster.pve === 9 && !unprivileged && !wasPrivileged) job.caller.require("/", "Sys.Modify");
  const mounts = plan.mounts ?? archivedMounts(job, archive, plan.storage);
  return { archive, mounts, values: merged(job, archive, plan, unprivileged) };
}

async function restore(job: Job, guest: Guest, plan: Plan): Promise<void> {
  const { cluster, caller } = job;
  const { vmid } = guest;
  const made: string[] = [];
  let survives = plan.overwrites;
  try {
    const { archive, values, mounts } = prepare(job, guest, plan);
    survives = false;
    Object.assign(values, await createMounts(job, vmid, mounts, made));
    const old = [guest.config.values, guest.config.pending].flatMap((settings) => container.volumes(settings));
    for (const volid of new Set(old.map((use) => use.volid))) await freeOwnVolume(job, vmid, volid);
    job.log(`restoring '${plan.ostemplate}' now..`);
    await job.sleep(RESTORE_MS);
    const mayChangeFirewall = !plan.overwrites || caller.can(`/vms/${vmid}`, "VM.Allocate");
    for (const hooks of mayChangeFirewall ? cluster.hooks : []) hooks.guestRestored?.(job, guest, archive);
    for (const [key, mount] of truthy(values.template) ? mountsIn(values) : [])
      if (mount.type === "volume") values[key] = printMount(mount, await makeBaseVolume(job, mount.volume));
    guest.config = newConfig(values);
  } catch (error) {
    discardVolumes(job, made);
    if (survives) delete guest.config.values.lock;
    else cluster.guests.delete(vmid);
    fail(`unable to restore CT ${vmid} - ${errorText(error).trimEnd()}`);
  }
}

async function planRestore(call: Call, order: Restore): Promise<Plan> {
  const { caller, cluster } = call;
  const { vmid, pool, settings } = order;
  if (order["ha-managed"]) caller.require("/", "Sys.Console");
  const existing = order.force ? findGuest(call, container, vmid) : undefined;
  if (!existing) assertVmidFree(cluster, vmid);
  if (existing?.run) fail("can't overwrite running container");
  if (existing) assertUnprotected(existing.config, `unable to restore CT ${vmid}`);
  caller.requirePool(pool);
  requireAllocation(call, vmid, pool, existing !== undefined);
  const subject = { vmid, pool, values: { unprivileged: order.unprivileged ? "1" : "0" } };
  for (const [key, value] of Object.entries(settings)) checkChange(call, subject, key, value);
  checkVolumeAccess(call, vmid, order.ostemplate, "backup");
  const mounts = plannedMounts(call, settings, order.storage);
  const config = newConfig({});
  const plain = Object.entries(settings).filter(([key]) => !isMount(key) && !isUnused(key));
  await changeConfig(call, { vmid, config }, Object.fromEntries(plain));
  return { ...order, values: config.values, mounts: settings.rootfs ? mounts : undefined, overwrites: !!existing };
}

export async function startRestore(call: Call, order: Restore): Promise<string> {
  const { vmid } = order;
  const plan = await planRestore(call, order);
  const guest = await withPrefix(`unable to restore CT ${vmid} - `, () => claimForRestore(call, container, vmid));
  return call.task("vzrestore", vmid, async (task) => {
    await lockGuest(task, container, vmid, () => restore(task, guest, plan));
    await joinPool(task.cluster, vmid, order.pool);
    if (order.start) spawnStart(task, guest);
    if (order["ha-managed"]) configureHa(task.cluster, guest, { state: order.start ? "started" : "stopped" });
  });
}
