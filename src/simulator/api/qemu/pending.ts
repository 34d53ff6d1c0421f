/** Putting pending changes into force: all of them on a stopped VM, those that can be hot-plugged on a running one. */

import { badParams, errorText, fail, failAt } from "../../core/errors.ts";
import type { Options } from "../../core/properties.ts";
import { sortedEntries, truthy } from "../../core/text.ts";
import { type GuestConfig, tidyPending } from "../../guests/config.ts";
import type { Guest } from "../../guests/guest.ts";
import { hasBridge } from "../../model/cluster.ts";
import type { Job } from "../../model/tasks.ts";
import { buildImage, noteCloudInitChange } from "./cloud-init.ts";
import { deallocate, detach, dropAttachedUnused } from "./disks.ts";
import { bootDisks, isCloudInit, isDrive, parseDrive } from "./drives.ts";
import { assertMtu, inModules, STATIC_MEMORY } from "./hardware.ts";
import { agent, card, cloudInitKeys, hotplugFeatures, isCard, maxCpus, memoryMiB } from "./keys.ts";
import { hasMachineVersion } from "./machine.ts";

const IMMEDIATE =
  /^(description|hookscript|lock|migrate_\w+|name|onboot|protection|shares|startup|tags|vmstatestorage)$/;
const COLD_DRIVE_OPTIONS = "aio discard iothread queues product cache ssd vendor ro".split(" ");
const PLUG_MS = 20;
const UNPLUG_TIMEOUT_MS = 5000;

type Errors = Record<string, string>;

const isImmediate = (key: string): boolean => IMMEDIATE.test(key) || Object.hasOwn(cloudInitKeys, key);
const differ = (a: Options, b: Options, names: readonly string[]): boolean => names.some((name) => a[name] !== b[name]);

/** Makes `value` the key's value in force; undefined removes the key. */
function commit(config: GuestConfig, key: string, value: string | undefined): void {
  if (value === undefined || value === "") delete config.values[key];
  else config.values[key] = value;
  delete (value === undefined ? config.deletions : config.pending)[key];
}

function removeDrive(job: Job, guest: Guest, key: string): Promise<void> {
  const { values, deletions } = guest.config;
  if (!deletions[key]) return detach(job, guest, key, values[key]);
  job.caller.require(`/vms/${guest.vmid}`, "VM.Config.Disk");
  return deallocate(job, guest, key, values[key]);
}

/** The deletions, then the new values. */
function changes({ deletions, pending }: GuestConfig): [key: string, value: string | undefined][] {
  return [...sortedEntries(deletions).map(([key]): [string, undefined] => [key, undefined]), ...sortedEntries(pending)];
}

export async function applyPending(job: Job, guest: Guest): Promise<Errors> {
  const { config } = guest;
  const errors: Errors = {};
  let newImage = false;
  tidyPending(config);
  for (const [key, value] of changes(config)) {
    try {
      if (isDrive(key) && config.values[key])
        await (value === undefined ? removeDrive(job, guest, key) : detach(job, guest, key, config.values[key]));
      commit(config, key, value);
      newImage ||= isDrive(key) && isCloudInit(parseDrive(key, value));
    } catch (error) {
      errors[key] = `unable to apply pending change ${key} : ${errorText(error)}`;
      job.log(errors[key]);
    }
  }
  dropAttachedUnused(config);
  if (newImage) buildImage(job, guest);
  return errors;
}

async function unplug(job: Job, { config, run }: Guest, key: string): Promise<void> {
  if (config.values[key] === undefined) return;
  if (bootDisks(config.values).includes(key)) fail(`can't unplug bootdisk '${key}'`);
  if (/^(ide|sata)/.test(key)) fail(`can't unplug device '${key}'`);
  await job.sleep(run?.behaviour.deaf ? UNPLUG_TIMEOUT_MS : PLUG_MS);
  if (run?.behaviour.deaf) fail(`error on hot-unplugging device '${key}' - still busy in guest?`);
}

async function plugCard(job: Job, guest: Guest, key: string, value: string, allowed: boolean): Promise<boolean> {
  const [before, after] = [card.parse(guest.config.values[key]), card.parse(value)];
  const live = before.bridge && after.bridge && !differ(before, after, ["model", "macaddr", "queues", "mtu"]);
  if (!live && !allowed) return false;
  if (!live) await unplug(job, guest, key).then(() => assertMtu(job, key, value));
  if (!after.bridge || hasBridge(job.node, after.bridge)) return true;
  if (live) fail(`bridge '${after.bridge}' does not exist`);
  return fail(
    `VM ${guest.vmid} qmp command 'netdev_add' failed - network script /usr/libexec/qemu-server/pve-bridge-hotplug failed with status 512`,
  );
}

async function plugDrive(job: Job, guest: Guest, key: string, value: string, allowed: boolean): Promise<boolean> {
  const current = guest.config.values[key];
  const [before, after] = [parseDrive(key, current), parseDrive(key, value)];
  if (isCloudInit(after)) buildImage(job, guest);
  if (current) {
    if ((before.media ?? "disk") !== (after.media ?? "disk")) fail("unable to change media type");
    if (before.media === "cdrom") {
      if (after.file === "none" && isCloudInit(before)) await detach(job, guest, key, current);
      return true;
    }
    if (before.file === after.file) return !differ(before, after, COLD_DRIVE_OPTIONS);
    if (!allowed) return false;
    await unplug(job, guest, key);
    await detach(job, guest, key, current);
  }
  return allowed && !/^(ide|sata)/.test(key);
}

function plugCpus({ config: { values }, run }: Guest, value: string | undefined): void {
  const most = maxCpus(values);
  const [before, after] = [Number(values.vcpus ?? most), Number(value ?? most)];
  if (after > most) fail("you can't add more vcpus than maxcpus");
  if (after < before && run?.behaviour.deaf) badParams({ vcpus: `error unplugging cpu${before}` });
}

/** Memory comes and goes in whole modules, so the result may differ from what was asked for. */
function plugMemory({ config, run }: Guest, value: string | undefined): void {
  const [before, after] = [memoryMiB(config.values.memory), memoryMiB(value)];
  if (after === before) return;
  if (after < STATIC_MEMORY) failAt(`memory can't be lower than ${STATIC_MEMORY} MB`, "QemuServer/Memory", 219);
  if (after < before && run?.behaviour.deaf)
    badParams({ [`dimm${inModules(before).count - 1}`]: "error unplug memory module" });
  const { total, module } = inModules(after);
  config.pending.memory = String(after < before && total > after ? total - module : total);
}

/** Resolves to whether the running VM took the change. An undefined value is a deletion. */
async function plug(job: Job, guest: Guest, key: string, value: string | undefined, features: string[]) {
  const { values } = guest.config;
  const has = (feature: string): boolean => features.includes(feature);
  if (isImmediate(key) || key === "cpuunits" || key === "cpulimit") return true;
  if (key === "hotplug") return !/cpu|memory/.test(`${value} ${values.hotplug}`);
  if (key === "tablet") return has("usb");
  if (/^usb\d/.test(key))
    return has("usb") && /^(l26|win(8|10|11))$/.test(values.ostype ?? "") && hasMachineVersion(job, values, "7.1");
  if (key === "balloon") return (values.balloon === "0") === (value === "0");
  if (key === "agent" && value !== undefined && truthy(values.agent)) {
    const [before, after] = [agent.parse(values.agent), agent.parse(value)];
    const names = Object.keys({ ...before, ...after }).filter((name) => name !== "fstrim_cloned_disks");
    return !differ(before, after, names);
  }
  if (key === "vcpus" && has("cpu")) plugCpus(guest, value);
  else if (key === "memory" && has("memory")) plugMemory(guest, value);
  else if (isCard(key) && value !== undefined) return plugCard(job, guest, key, value, has("network"));
  else if (isCard(key) && has("network")) await unplug(job, guest, key);
  else if (!isDrive(key) || /^(efidisk|tpmstate)/.test(key)) return false;
  else if (value !== undefined) return plugDrive(job, guest, key, value, has("disk"));
  else if (!has("disk") || /^(ide|sata)/.test(key)) return false;
  else await unplug(job, guest, key).then(() => removeDrive(job, guest, key));
  return true;
}

/** Tries the keys that a request touched. One that fails stays pending. */
export async function hotplugPending(job: Job, guest: Guest, touched: ReadonlySet<string>): Promise<Errors> {
  const { config } = guest;
  const features = hotplugFeatures(config.values.hotplug);
  const errors: Errors = {};
  for (const [key, value] of changes(config)) {
    if (!touched.has(key) && !(value !== undefined && isImmediate(key))) continue;
    try {
      if (!(await plug(job, guest, key, value, features))) continue;
      noteCloudInitChange(config, key, value);
      commit(config, key, value === undefined ? undefined : config.pending[key]);
    } catch (error) {
      errors[key] = `hotplug problem - ${errorText(error)}`;
    }
  }
  dropAttachedUnused(config);
  if (features.includes("cloudinit") && Object.keys(config.cloudinit).length > 0) buildImage(job, guest);
  return errors;
}
