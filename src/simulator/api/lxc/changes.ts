/** How a change enters a container's configuration: it is staged as pending, then applied if the container allows. */

import { errorText, fail } from "../../core/errors.ts";
import { sortedEntries, splitList } from "../../core/text.ts";
import { addUnused, assertUnprotected, type GuestConfig, type Settings, tidyPending } from "../../guests/config.ts";
import { type Guest, randomMac } from "../../guests/guest.ts";
import { checkHookscript } from "../../guests/power.ts";
import { normalTags } from "../../guests/rules.ts";
import { hasBridge } from "../../model/cluster.ts";
import { isHostDevice } from "../../model/hardware.ts";
import { storageOf } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume, locate } from "../../model/volumes.ts";
import { card, device, isCard, isMount, isUnused } from "./keys.ts";
import {
  allocateFileSystem,
  assertIdMapValid,
  freeOwnVolume,
  mountsIn,
  parseMount,
  printMount,
  storageIdOf,
} from "./mounts.ts";

/** What a change works on. `config` may be a draft. */
export type Target = Pick<Guest, "vmid" | "config" | "run">;

const LIVE = /^(description|onboot|startup|protection|hostname|hookscript|cores|tags|lock|swap|cpulimit|cpuunits)$/;

/** Each line is stored as a comment, so a description reads back with exactly one final newline. */
export function storedDescription(text: string): string {
  return /^(0|\n*)$/.test(text) ? "" : text.replace(/\n*$/, "\n");
}

function checkCard(job: Job, key: string, value: string): void {
  const { mtu, bridge = "", ip6, link_down, "host-managed": managed } = card.parse(value);
  if (mtu) {
    if (!hasBridge(job.node, bridge)) fail(`bridge '${bridge}' does not exist`);
    const limit = job.node.bridgeMtus?.get(bridge) ?? 1500;
    if (Number(mtu) > limit) fail(`${key}: MTU size '${mtu}' is bigger than bridge MTU '${limit}'`);
  }
  if (managed === "1" && ip6 === "auto" && link_down !== "1") {
    fail(`${key}: SLAAC is not supported for host-managed network configuration.`);
  }
}

function checkValue(job: Job, { vmid, config }: Target, key: string, value: string): void {
  if (key === "unprivileged") fail(`unable to modify read-only option: '${key}'`);
  if (key === "hookscript") checkHookscript(job, value);
  if (isCard(key)) checkCard(job, key, value);
  if (/^dev\d+$/.test(key)) {
    const path = device.parse(value).path ?? fail("Path has to be defined");
    if (!isHostDevice(path)) fail(`Device ${path} does not exist`);
  }
  if (!isMount(key)) return;
  assertUnprotected(config, `can't update CT ${vmid} drive '${key}'`);
  const mount = parseMount(value);
  const storage = mount.type === "volume" ? storageOf(job.cluster, storageIdOf(mount)) : undefined;
  if (storage?.content.includes("rootdir") === false) {
    fail(`storage '${storage.id}' does not allow content type 'rootdir' (Container)`);
  }
  assertIdMapValid(mount);
}

/** The value as it reads back. An empty one does not unset its key, but reads as a space. */
function storedValue({ cluster }: Job, key: string, value: string): string {
  if (key === "description") return storedDescription(value);
  if (key === "env") return value;
  if (key === "cpuunits") return String(Math.min(Math.max(Number(value), 1), 10_000));
  if (key === "nameserver" || key === "searchdomain") return splitList(value).join(" ") || " ";
  if (value.includes("\n") && key !== "tags") fail(`detected invalid newline inside property '${key}'`);
  return (key === "tags" ? normalTags(cluster, value) : value.trim()) || " ";
}

function stageDeletion({ vmid, config }: Target, key: string): void {
  if (config.values[key] === undefined && config.pending[key] === undefined) return;
  if (/^(memory|rootfs|ostype)$/.test(key)) fail(`unable to delete required option '${key}'`);
  if (key === "unprivileged") fail(`unable to delete read-only option: '${key}'`);
  if (isMount(key) || isUnused(key)) assertUnprotected(config, `can't remove CT ${vmid} drive '${key}'`);
  // Unlike a VM's, a pending value survives the key's deletion, and is applied after it.
  config.deletions[key] = false;
}

export function isMountedIn(sections: readonly Settings[], volid: string): boolean {
  return sections.some((settings) => mountsIn(settings).some(([, { volume }]) => volume === volid));
}

function keepAsUnused(config: GuestConfig, value: string | undefined): void {
  const { type, volume } = parseMount(value);
  if (value !== undefined && type === "volume") addUnused(config, volume);
}

async function applyDeletion(job: Job, { vmid, config }: Target, key: string): Promise<void> {
  const { values, pending, snapshots } = config;
  const value = values[key] ?? "";
  if (isMount(key)) keepAsUnused(config, value);
  if (isUnused(key) && !isMountedIn([values, pending, ...Object.values(snapshots)], value)) {
    await freeOwnVolume(job, vmid, value);
  }
  delete values[key];
  delete config.deletions[key];
}

/** A new volume is allocated; for an existing one, the size that was sent gives way to the measured one. */
async function resolveMount(job: Job, { vmid, run }: Target, value: string): Promise<string> {
  const mount = parseMount(value);
  const { wanted, volume, type } = mount;
  if (wanted)
    return printMount(mount, (await allocateFileSystem(job, vmid, wanted.storage, wanted.size)).volid, wanted.size);
  if (type !== "volume") return printMount(mount, volume);
  return printMount(mount, volume, (run ? existingVolume(job, volume) : locate(job, volume).volume)?.size);
}

function resolveCard({ cluster, node }: Job, { run }: Target, value: string): string {
  const options = card.parse(value);
  if (run && !hasBridge(node, options.bridge ?? "")) fail(`bridge '${options.bridge ?? ""}' does not exist`);
  return card.print({ hwaddr: randomMac(cluster), ...options, type: "veth" });
}

async function applyValue(job: Job, target: Target, key: string): Promise<void> {
  const { values, pending } = target.config;
  let value = pending[key] ?? "";
  if (isCard(key)) value = resolveCard(job, target, value);
  // Proxmox resolves mount points only: a new `rootfs` is stored as it was sent.
  if (isMount(key) && key !== "rootfs") {
    value = await resolveMount(job, target, value);
    keepAsUnused(target.config, values[key]);
  }
  if (value === "") delete values[key];
  else values[key] = value;
  delete pending[key];
}

function isLive({ values, deletions }: GuestConfig, key: string): boolean {
  if (LIVE.test(key)) return true;
  if (key in deletions) return /^(unused\d+|net\d)$/.test(key);
  return key === "memory" || isCard(key) || (/^(mp|dev)\d+$/.test(key) && values[key] === undefined);
}

/** Applies what it can of the pending changes, or of those in `only`. Returns the failures by key. */
export async function applyPending(
  job: Job,
  target: Target,
  only?: readonly string[],
): Promise<Record<string, string>> {
  const { config, run } = target;
  const errors: Record<string, string> = {};
  for (const key of [...Object.keys(config.deletions).sort(), ...Object.keys(config.pending).sort()]) {
    if (only?.includes(key) === false || (run && !isLive(config, key))) continue;
    try {
      await (key in config.deletions ? applyDeletion : applyValue)(job, target, key);
    } catch (error) {
      errors[key] =
        (run ? `unable to hotplug ${key}: ` : `unable to apply pending change ${key} : `) + errorText(error);
      job.log(errors[key]);
    }
  }
  for (const [key, value] of Object.entries(config.values)) {
    if (isUnused(key) && isMountedIn([config.values], value)) delete config.values[key];
  }
  return errors;
}

/** Stages and applies a change. Returns the keys that failed to apply, with the reasons. */
export function changeConfig(
  job: Job,
  target: Target,
  settings: Readonly<Settings>,
  deleted: readonly string[] = [],
): Promise<Record<string, string>> {
  const { config } = target;
  for (const key of deleted) stageDeletion(target, key);
  for (const [key, value] of sortedEntries(settings)) {
    checkValue(job, target, key, value);
    config.pending[key] = storedValue(job, key, value);
    delete config.deletions[key];
  }
  tidyPending(config);
  return applyPending(job, target, [...deleted, ...Object.keys(settings)]);
}
