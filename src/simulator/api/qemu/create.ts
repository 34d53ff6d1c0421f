import { randomUUID } from "node:crypto";
import { withPrefix } from "../../core/errors.ts";
import { poolId, storageId, vmid } from "../../core/formats.ts";
import { flag, integer, only, required, text, type Values } from "../../core/params.ts";
import { anyUser, type Call, post } from "../../core/route.ts";
import { percentDecode } from "../../core/text.ts";
import { newConfig, type Settings } from "../../guests/config.ts";
import { claimVmid, findGuest, type Guest, joinPool, lockGuest, requireAllocation } from "../../guests/guest.ts";
import { configureHa } from "../../guests/ha-requests.ts";
import { spawnStart } from "../../guests/power.ts";
import { checkTagChange, normalTags } from "../../guests/rules.ts";
import { assertSshKeys } from "../../guests/ssh-keys.ts";
import type { Job } from "../../model/tasks.ts";
import { discardVolumes } from "../../model/volumes.ts";
import { addMacs } from "./config.ts";
import { assertCpuDefined } from "./cpu.ts";
import { createDisks, normalizeDrives } from "./disks.ts";
import { drivesIn, firstDrive, parseDrive, printBootOrder } from "./drives.ts";
import { assertClipboard, foldSmp } from "./hardware.ts";
import { cardKeys, configKeys, settingsIn, stored } from "./keys.ts";
import { vm } from "./kind.ts";
import { pinnedMachine, QEMU_VERSION } from "./machine.ts";
import { checkBridges, checkCpuModel, checkDevice, checkKeys, checkStorageAccess } from "./permissions.ts";
import { checkArchive, startRestore } from "./restore.ts";

const WRITE_MS = 20;

const createParams = {
  vmid: required(vmid),
  pool: poolId,
  storage: storageId,
  "import-working-storage": storageId,
  start: flag,
  "ha-managed": only(9, flag),
  archive: text({ maxLength: 255 }),
  force: { ...flag, requires: "archive" },
  unique: { ...flag, requires: "archive" },
  "live-restore": flag,
  bwlimit: integer(0),
};

function authorize(call: Call, input: Values<typeof createParams>, settings: Settings): void {
  const { caller, cluster } = call;
  const { vmid: id, pool, storage } = input;
  caller.requirePool(pool);
  if (storage) caller.require(`/storage/${storage}`, "Datastore.AllocateSpace");
  if (input["ha-managed"]) caller.require("/", "Sys.Console");
  if (input.start && cluster.pve === 9) caller.requireOnGuest(id, pool, "VM.PowerMgmt");
  requireAllocation(call, id, pool, input.force && findGuest(call, vm, id) !== undefined);
  if (input.archive) checkArchive(call, id, input.archive, settings);
  checkStorageAccess(call, id, settings, input["import-working-storage"]);
  checkKeys(call, input, Object.keys(settings));
  for (const [key, value] of Object.entries(settings)) checkDevice(call, input, key, value, "set");
  checkBridges(call, settings);
  checkCpuModel(call, settings.cpu);
}

/** The values to store, with the keys that Proxmox adds by itself. */
function completed(job: Job, id: number, given: Settings): Settings {
  const { cluster } = job;
  const values: Settings = { ...given };
  values.meta = `creation-qemu=${QEMU_VERSION[cluster.pve]},ctime=${cluster.clock.epoch()}`;
  const devices = [firstDrive(values, false), firstDrive(values, true), cardKeys(values)[0]];
  values.boot ||= printBootOrder(devices.filter((key) => key !== undefined));
  assertClipboard(values.vga);
  values.smbios1 ||= `uuid=${randomUUID()}`;
  if ((values.vmgenid ?? "1") === "1" && values.arch !== "aarch64") values.vmgenid = randomUUID();
  const machine = pinnedMachine(job, values);
  if (machine) values.machine = machine;
  if (values.tags !== undefined && cluster.pve === 9) {
    checkTagChange(job, id, undefined, values.tags);
    values.tags = normalTags(cluster, values.tags);
  }
  foldSmp(values);
  if (values.sshkeys === "") delete values.sshkeys;
  const entries = Object.entries(values).map(([key, value]) => [key, stored(key, value)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== ""));
}

async function build(job: Job, guest: Guest, settings: Settings, working: string | undefined): Promise<void> {
  await job.sleep(WRITE_MS);
  const disks = await createDisks(job, { vmid: guest.vmid, config: newConfig(settings), working }, settings);
  try {
    guest.config = newConfig(completed(job, guest.vmid, { ...settings, ...disks }));
  } catch (error) {
    const made = drivesIn(disks).filter(([key, { file }]) => file !== parseDrive(key, settings[key]).file);
    discardVolumes(
      job,
      made.map(([, { file }]) => file),
    );
    throw error;
  }
}

export const create = post(
  "/nodes/{node}/qemu",
  { allow: anyUser, params: { ...configKeys, ...createParams } },
  async (call, input) => {
    const { cluster } = call;
    const { vmid: id } = input;

    const settings = settingsIn(call.raw);
    assertCpuDefined(call, settings.cpu);
    if (settings.sshkeys !== undefined) assertSshKeys(percentDecode(settings.sshkeys));
    cluster.assertQuorum();
    authorize(call, input, settings);
    normalizeDrives(call, settings);
    addMacs(call, settings);
    if (input.archive) return startRestore(call, { ...input, archive: input.archive, settings });
    const failure = `unable to create VM ${id} - `;
    const guest = await withPrefix(failure, () => claimVmid(call, vm, id));
    const work = async (task: Job): Promise<void> => {
      try {
        await lockGuest(task, vm, id, () =>
          withPrefix(failure, () => build(task, guest, settings, input["import-working-storage"])),
        );
        await joinPool(cluster, id, input.pool);
      } catch (error) {
        cluster.guests.delete(id);
        throw error;
      }
      if (input["ha-managed"]) configureHa(cluster, guest, { state: input.start ? "started" : "stopped" });
      else if (input.start) spawnStart(task, guest);
    };
    return call.task("qmcreate", id, work);
  },
);
