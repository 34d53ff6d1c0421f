/** VMs, as the code shared with containers sees them, and what starting and stopping one involves. */

import { fail } from "../../core/errors.ts";
import { MiB, parseSize, truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import {
  assertUnlocked,
  configPath,
  findGuest,
  type Guest,
  type GuestKind,
  loadGuest,
  lockGuest,
  markRunning,
  markStopped,
} from "../../guests/guest.ts";
import { checkHookscript } from "../../guests/power.ts";
import { hasBridge } from "../../model/cluster.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume, freeVolume, locate, splitVolid } from "../../model/volumes.ts";
import { buildImage } from "./cloud-init.ts";
import { bootDisks, drivesIn, parseDrive, printDrive, volumesIn } from "./drives.ts";
import { assertStartable } from "./hardware.ts";
import { boot } from "./inside/boot.ts";
import { card, cardKeys, maxCpus, memoryMiB } from "./keys.ts";
import { assertMovable, assertStartsOn } from "./mobility.ts";
import { applyPending } from "./pending.ts";
import { RUNNING_KEYS } from "./state.ts";

const START_MS = 150;
const STOP_MS = 50;

export async function startVm(job: Job, guest: Guest, skiplock?: boolean): Promise<void> {
  const { values } = guest.config;
  if (truthy(values.template)) fail("you can't start a vm if it's a template");
  if (guest.run && values.lock === "backup") {
    guest.run.paused = false;
    return;
  }
  if (!skiplock && values.lock !== "suspended") assertUnlocked(guest);
  if (guest.run) fail(`VM ${guest.vmid} already running`);
  if (!values.vmstate) await applyPending(job, guest);
  buildImage(job, guest);
  if (values.hookscript) checkHookscript(job, values.hookscript);
  for (const [, { file }] of drivesIn(values).filter(([, drive]) => splitVolid(drive.file))) {
    const { content } = existingVolume(job, file);
    const { storage } = locate(job, file);
    if (!storage.content.includes(content)) fail(`storage '${storage.id}' does not support content-type '${content}'`);
  }
  assertStartable(job, values);
  await job.sleep(START_MS);
  for (const key of cardKeys(values)) {
    const { bridge, model, mtu } = card.parse(values[key]);
    if (!bridge || hasBridge(job.node, bridge)) continue;
    // The bridge's MTU is read before QEMU starts, where the card may take it.
    if (model === "virtio" && (mtu || job.cluster.pve === 9)) fail(`bridge '${bridge}' does not exist`);
    job.log(`bridge '${bridge}' does not exist`);
    fail("start failed: QEMU exited with code 1");
  }
  if (values.vmstate) {
    await freeVolume(job, values.vmstate);
    for (const key of ["lock", "vmstate", ...RUNNING_KEYS]) delete values[key];
  }
  markRunning(job.cluster, guest).paused = truthy(values.freeze);
  boot(job, guest);
}

/** Pending changes apply as the VM stops. */
async function stopVm(job: Job, guest: Guest): Promise<void> {
  await job.sleep(STOP_MS);
  markStopped(job.cluster, guest);
  await applyPending(job, guest);
}

function bootDiskSize(values: Readonly<Settings>): number {
  const drives = bootDisks(values).map((key) => parseDrive(key, values[key]));
  return parseSize(drives.find(({ file, media }) => file && media !== "cdrom")?.size) ?? 0;
}

export const vm: GuestKind = {
  type: "qemu",
  label: "VM",
  taskPrefix: "qm",
  summary: ({ vmid, config: { values } }, node) => ({
    name: values.name ?? `VM ${vmid}`,
    cpus: Number(values.vcpus) || Math.min(maxCpus(values), node.cpus),
    maxmem: memoryMiB(values.memory) * MiB,
    maxdisk: bootDiskSize(values),
  }),
  volumes: volumesIn,
  withVolume: (key, value, volid, { size, format } = {}) =>
    printDrive({ ...parseDrive(key, value), file: volid, format }, size),
  assertMovable,
  assertStartsOn,
  start: startVm,
  stop: stopVm,
};

/** The VM, or the complaint of the calls that first ask whether it runs. */
export function localVm(job: Job, vmid: number): Guest {
  return (
    findGuest(job, vm, vmid) ?? fail(`unable to find configuration file for VM ${vmid} on node '${job.node.name}'`)
  );
}

export function underLock(job: Job, vmid: number, work: (guest: Guest) => unknown): Promise<unknown> {
  return lockGuest(job, vm, vmid, () => work(loadGuest(job, vm, vmid)));
}

export function configFile(job: Job, vmid: number): string {
  return `/etc/pve/${configPath(vm, job.node.name, vmid)}`;
}
