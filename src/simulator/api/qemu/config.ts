import { encrypt } from "unixcrypt";
/** Reading and changing a VM's configuration. */

import { randomBytes, randomUUID } from "node:crypto";
import { badParams, blameParam, fail } from "../../core/errors.ts";
import { configId, listOf, storageId } from "../../core/formats.ts";
import { declared, flag, integer, oneOf, required, text } from "../../core/params.ts";
import { type Call, get, needsAny, post, put, type Route } from "../../core/route.ts";
import { percentDecode, sortedEntries, splitList } from "../../core/text.ts";
import {
  assertDigest,
  assertUnprotected,
  digestOf,
  pendingRows,
  type Settings,
  tidyPending,
  withPending,
} from "../../guests/config.ts";
import { assertUnlocked, assertWritable, type Guest, loadGuest, randomMac } from "../../guests/guest.ts";
import { checkHookscript } from "../../guests/power.ts";
import { assertReplicable } from "../../guests/replication.ts";
import { checkTagChange, normalTags, rootOnlyParams } from "../../guests/rules.ts";
import { snapshotName, snapshotOf } from "../../guests/snapshots.ts";
import { assertSshKeys } from "../../guests/ssh-keys.ts";
import { type Job, succeeded } from "../../model/tasks.ts";
import { buildImage, cloudInitRows, dump } from "./cloud-init.ts";
import { assertCpuDefined } from "./cpu.ts";
import { createDisks, deallocate, detach, dropAttachedUnused, normalizeDrives } from "./disks.ts";
import { bootOrder, drivesIn, isDrive, isMedium, isUnused, parseDrive, printBootOrder } from "./drives.ts";
import { assertClipboard, foldSmp } from "./hardware.ts";
import {
  card,
  cardKeys,
  configKeys,
  INTERNAL_KEYS,
  isCard,
  isWindows,
  memoryMiB,
  present,
  presentValue,
  settingsIn,
  stored,
} from "./keys.ts";
import { underLock, vm } from "./kind.ts";
import { assertMachine, pinnedMachine } from "./machine.ts";
import { applyPending, hotplugPending } from "./pending.ts";
import {
  checkBridges,
  checkCpuModel,
  checkDevice,
  checkDrive,
  checkKeys,
  checkStorageAccess,
  onVm,
  VM,
} from "./permissions.ts";
import { RUNNING_KEYS } from "./state.ts";

export const guestDigest = text({ maxLength: 40 });

interface Change {
  readonly settings: Settings;
  readonly remove: readonly string[];
  readonly revert: readonly string[];
  readonly force?: boolean;
  readonly skiplock?: boolean;
  readonly digest?: string;
  /** `import-working-storage`. */
  readonly working?: string;
}

/** The state of an update as it goes through the keys. */
interface Progress {
  readonly job: Job;
  readonly guest: Guest;
  readonly change: Change;
  readonly touched: Set<string>;
  /** The boot order in force, as far as the update has edited it. */
  order: string[];
}

export function addMacs({ cluster }: Job, settings: Settings): void {
  for (const key of cardKeys(settings))
    settings[key] = card.print({ macaddr: randomMac(cluster), ...card.parse(settings[key]) });
}

function keyLists({ cluster }: Job, raw: Readonly<Settings>, settings: Settings): Pick<Change, "remove" | "revert"> {
  const exists = (key: string): boolean => INTERNAL_KEYS.test(key) || !!declared(configKeys, key, cluster.pve);
  const revert = splitList(raw.revert);
  const remove = splitList(raw.delete).map((key) => (key === "cdrom" ? "ide2" : key));
  for (const key of revert) {
    if (!exists(key)) badParams({ revert: `unknown option '${key}'` });
    if (key in settings) badParams({ delete: `you can't use '-${key}' and -revert ${key}' at the same time` });
  }
  for (const key of remove) {
    if (!exists(key)) badParams({ delete: `unknown option '${key}'` });
    if (key in settings) badParams({ delete: `you can't use '-${key}' and -delete ${key}' at the same time` });
    if (revert.includes(key))
      badParams({ revert: `you can't use '-delete ${key}' and -revert ${key}' at the same time` });
  }
  return { remove, revert };
}

/** The checks that need no configuration. */
function prepare(job: Job, vmid: number, raw: Readonly<Settings>): Change {
  const settings = settingsIn(raw);
  const skiplock = raw.skiplock === "1";
  assertCpuDefined(job, settings.cpu);
  rootOnlyParams(job, { skiplock });
  if (settings.sshkeys !== undefined) assertSshKeys(percentDecode(settings.sshkeys));
  if (!raw.delete && !raw.revert && Object.keys(settings).length === 0) fail("no options specified");
  const lists = keyLists(job, raw, settings);
  normalizeDrives(job, settings);
  for (const [, { file, media, replicate }] of drivesIn(settings)) {
    if (media !== "cdrom" && replicate !== "0" && !file.endsWith(":cloudinit")) assertReplicable(job, vm, vmid, file);
  }
  addMacs(job, settings);
  if (settings.vmgenid === "1") settings.vmgenid = randomUUID();
  const { hookscript } = settings;
  if (hookscript) blameParam("hookscript", () => checkHookscript(job, hookscript));
  checkKeys(job, { vmid }, [...lists.remove, ...Object.keys(settings)]);
  const working = raw["import-working-storage"];
  checkStorageAccess(job, vmid, settings, working);
  checkBridges(job, settings);
  return { settings, ...lists, skiplock, force: raw.force === "1", digest: raw.digest, working };
}

/** Checks a change against the configuration, and spells its reverts out as writes and deletions. */
function resolve(job: Job, guest: Guest, change: Change): Change {
  const { values, pending } = guest.config;
  const [settings, remove] = [{ ...change.settings }, [...change.remove]];
  assertDigest(guest.config, change.digest);
  checkCpuModel(job, settings.cpu, values.cpu);
  const dropsState = remove.includes("vmstate");
  if (dropsState && values.lock === "suspended") remove.push("lock");
  else if (!change.skiplock) assertUnlocked(guest);
  if (dropsState) remove.push(...RUNNING_KEYS.filter((key) => values[key]));
  for (const key of change.revert) {
    if (values[key] !== undefined) settings[key] = values[key];
    else if (pending[key] !== undefined) remove.push(key);
  }
  if (settings.memory || settings.balloon !== undefined) {
    const { memory, balloon } = { ...values, ...pending, ...settings };
    if (Number(balloon) > memoryMiB(memory)) fail("balloon value too large (must be smaller than assigned memory)");
  }
  return { ...change, settings, remove };
}

function reorder(progress: Progress, order: string[]): void {
  progress.order = order;
  progress.guest.config.pending.boot = printBootOrder(order);
  progress.touched.add("boot");
}

async function removeKey(progress: Progress, key: string): Promise<void> {
  const { job, guest, change, order } = progress;
  const { vmid, config } = guest;
  const { values, pending } = config;
  const value = values[key] ?? pending[key];
  if (value === undefined) return job.log(`cannot delete '${key}' - not set in current configuration!`);
  if (isUnused(key) || key === "vmstate") {
    assertUnprotected(config, `can't remove ${isUnused(key) ? "unused disk" : "vmstate"} '${value}'`);
    job.caller.require(`/vms/${vmid}`, "VM.Config.Disk");
    await deallocate(job, guest, key, value);
    delete values[key];
  } else if (key === "tags") {
    checkTagChange(job, vmid, value, "");
    delete values[key];
  } else {
    if (isDrive(key)) {
      assertUnprotected(config, `can't remove drive '${key}'`);
      checkDrive(job, vmid, parseDrive(key, value));
      if (pending[key] !== undefined) await detach(job, guest, key, value);
    }
    checkDevice(job, { vmid }, key, value, "delete");
    if (isCard(key) && values[key]) checkBridges(job, { [key]: value });
    config.deletions[key] = change.force === true;
  }
  delete pending[key];
  progress.touched.add(key);
  if (order.includes(key))
    reorder(
      progress,
      order.filter((device) => device !== key),
    );
}

async function stageDrive(progress: Progress, key: string, value: string): Promise<string> {
  const { job, guest, order } = progress;
  const { values, pending } = guest.config;
  const [before, after] = [parseDrive(key, values[key]), parseDrive(key, value)];
  if (values[key]) checkDrive(job, guest.vmid, before);
  if (key === "tpmstate0" && before.file === after.file && (before.version ?? "v1.2") !== (after.version ?? "v1.2"))
    fail("cannot change TPM state version after creation");
  checkDrive(job, guest.vmid, after);
  if (pending[key] !== undefined) await detach(job, guest, key, pending[key]);
  const created = await createDisks(job, { ...guest, working: progress.change.working }, { [key]: value });
  if (order.length > 0 && isMedium(after) && !order.includes(key)) reorder(progress, [...order, key]);
  return created[key] ?? value;
}

function stageBoot({ guest: { config }, change }: Progress, value: string): string {
  const devices = bootOrder(value);
  if (devices.length === 0) return value;
  for (const device of devices) {
    if (!(config.values[device] ?? config.pending[device] ?? change.settings[device]) || change.remove.includes(device))
      fail(`invalid bootorder: device '${device}' does not exist'`);
  }
  if (config.values.bootdisk) config.deletions.bootdisk = false;
  return printBootOrder(devices);
}

/** The SHA-256 form of crypt(3), salted anew each time. */
function hashed(password: string): string {
  if (/^\$([156]|2[ay])(\$.+){2}/.test(password)) return password;
  return encrypt(password, `$5$${randomBytes(6).toString("base64").replaceAll("+", ".")}`);
}

async function stageKey(progress: Progress, key: string, sent: string): Promise<void> {
  const { job, guest, touched, change } = progress;
  const { vmid, config } = guest;
  const { values, pending } = config;
  let value = sent;
  touched.add(key);
  if (pending[key] === value) return;
  for (const each of [values[key], value]) if (each !== undefined) checkDevice(job, { vmid }, key, each, "modify");
  if (isDrive(key)) value = await stageDrive(progress, key, value);
  else if (key === "boot") value = stageBoot(progress, value);
  else if (key === "vga") assertClipboard(value);
  else if (key === "machine") assertMachine(value);
  else if (isCard(key) && values[key]) checkBridges(job, { [key]: values[key] });
  else if (key === "tags") {
    checkTagChange(job, vmid, values.tags, value);
    value = normalTags(job.cluster, value);
  } else if (key === "ostype" && !(change.settings.machine ?? pending.machine) && !touched.has("machine")) {
    const pinned = pinnedMachine(job, { ...values, ostype: value });
    if (pinned) pending.machine = pinned;
  }
  if (key === "cipassword") values[key] = stored(key, isWindows(values.ostype) ? value : hashed(value));
  // An empty list of keys does not read back, so the old one stays.
  else if (key !== "sshkeys" || value !== "") pending[key] = stored(key, value);
  delete config.deletions[key];
}

/** Not atomic: the keys that were staged before a failure stay pending. */
async function update(job: Job, guest: Guest, wanted: Change): Promise<void> {
  const change = resolve(job, guest, wanted);
  assertWritable(job, guest);
  const { config } = guest;
  const progress = { job, guest, change, touched: new Set<string>(), order: bootOrder(config.values.boot) };
  try {
    for (const key of change.remove) await removeKey(progress, key);
    for (const [key, value] of sortedEntries(change.settings)) await stageKey(progress, key, value);
  } finally {
    dropAttachedUnused(config);
  }
  tidyPending(config);
  const errors = await (guest.run ? hotplugPending(job, guest, progress.touched) : applyPending(job, guest));
  foldSmp(config.values);
  if (Object.keys(errors).length > 0) badParams(errors);
}

/** For a job that holds the VM's lock already. */
export function updateLocked(job: Job, guest: Guest, raw: Readonly<Settings>): Promise<void> {
  return update(job, guest, prepare(job, guest.vmid, raw));
}

async function updateNow(call: Call, vmid: number, raw: Readonly<Settings>): Promise<void> {
  const change = prepare(call, vmid, raw);
  if (call.cluster.pve === 9) resolve(call, loadGuest(call, vm, vmid), change);
  await underLock(call, vmid, (guest) => update(call, guest, change));
}

async function updateInTask(call: Call, vmid: number, delay: number | undefined): Promise<string | undefined> {
  const { cluster, raw } = call;
  const change = prepare(call, vmid, raw);
  if (cluster.pve === 8) await underLock(call, vmid, (guest) => resolve(call, guest, change));
  else resolve(call, loadGuest(call, vm, vmid), change);
  const sent = sortedEntries(raw).filter(([key]) => !/^(node|vmid|digest|background_delay|import-w.*)$/.test(key));
  const upid = call.task("qmconfig", vmid, (task) =>
    underLock(task, vmid, (guest) => {
      const shown = sent.map(([key, value]) => `-${key} ${key === "cipassword" ? "<hidden>" : value}`);
      task.log(`update VM ${vmid}: ${shown.join(" ")}`);
      return update(task, guest, change);
    }),
  );
  if (!delay) return upid;
  const status = await Promise.race([cluster.tasks.byUpid.get(upid)?.done, call.sleep(delay * 1000)]);
  if (typeof status !== "string") return upid;
  return succeeded(status) ? undefined : fail(`failed to update VM ${vmid}: ${status}`);
}

const mayConfigure = needsAny(
  "/vms/{vmid}",
  ..."Disk CDROM CPU Memory Network HWType Options Cloudinit".split(" ").map((part) => `VM.Config.${part}`),
);
const changeParams = {
  ...configKeys,
  delete: listOf(configId),
  revert: listOf(configId),
  force: { ...flag, requires: "delete" },
  skiplock: flag,
  digest: guestDigest,
};
const mayAudit = onVm("VM.Audit");

export const configRoutes: readonly Route[] = [
  get(
    `${VM}/config`,
    { allow: mayAudit, params: { current: flag, snapshot: snapshotName } },
    (call, { vmid, current, snapshot }) => {
      const clash = "cannot use 'snapshot' parameter with 'current'";
      if (snapshot && current) badParams({ snapshot: clash, current: clash });
      const guest = loadGuest(call, vm, vmid);
      const { config } = guest;
      const settings = snapshot ? snapshotOf(guest, snapshot) : current ? config.values : withPending(config);
      return { ...present(settings), digest: digestOf(config) };
    },
  ),
  get(`${VM}/pending`, { allow: mayAudit }, (call, { vmid }) =>
    pendingRows(loadGuest(call, vm, vmid).config, presentValue),
  ),
  put(`${VM}/config`, { allow: mayConfigure, params: changeParams }, (call, { vmid }) =>
    updateNow(call, vmid, call.raw),
  ),
  post(
    `${VM}/config`,
    {
      allow: mayConfigure,
      params: { ...changeParams, background_delay: integer(1, 30), "import-working-storage": storageId },
    },
    (call, input) => updateInTask(call, input.vmid, input.background_delay),
  ),
  put(
    `${VM}/unlink`,
    { allow: onVm("VM.Config.Disk"), params: { idlist: required(listOf(configId)), force: flag } },
    (call, { vmid, idlist, force }) => updateNow(call, vmid, { delete: idlist, force: force ? "1" : "0" }),
  ),
  get(`${VM}/cloudinit`, { allow: mayAudit }, (call, { vmid }) =>
    cloudInitRows(loadGuest(call, vm, vmid).config, presentValue),
  ),
  put(`${VM}/cloudinit`, { allow: onVm("VM.Config.Cloudinit") }, (call, { vmid }) =>
    underLock(call, vmid, (guest) => {
      assertUnlocked(guest);
      buildImage(call, guest);
    }),
  ),
  get(
    `${VM}/cloudinit/dump`,
    { allow: mayAudit, params: { type: required(oneOf("user network meta")) } },
    (call, { vmid, type }) => dump(call, loadGuest(call, vm, vmid), type),
  ),
];
