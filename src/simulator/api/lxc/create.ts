import { errorText, fail, withPrefix } from "../../core/errors.ts";
import { poolId, storageId, vmid } from "../../core/formats.ts";
import { decimal, flag, only, required, text, type Values } from "../../core/params.ts";
import { anyUser, type Call, post } from "../../core/route.ts";
import { truthy } from "../../core/text.ts";
import { type GuestConfig, newConfig, type Settings } from "../../guests/config.ts";
import { assertVmidFree, claimVmid, type Guest, joinPool, lockGuest, requireAllocation } from "../../guests/guest.ts";
import { configureHa } from "../../guests/ha-requests.ts";
import { spawnStart } from "../../guests/power.ts";
import { assertSshKeys } from "../../guests/ssh-keys.ts";
import type { Volume } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { checkVolumeAccess, discardVolumes, existingVolume, splitVolid } from "../../model/volumes.ts";
import { hasMember } from "../storage/payload.ts";
import { changeConfig } from "./changes.ts";
import { card, configKeys, isCard, isMount, isUnused, OS_TYPES, settingsIn } from "./keys.ts";
import { container } from "./kind.ts";
import { createMounts, plannedMounts } from "./new-mounts.ts";
import { checkChange } from "./permissions.ts";
import { startRestore } from "./restore.ts";

const EXTRACT_MS = 150;

const createParams = {
  vmid: required(vmid),
  ostemplate: required(text({ maxLength: 255 })),
  password: text({ minLength: 5 }),
  "ssh-public-keys": text(),
  storage: storageId,
  pool: poolId,
  unprivileged: flag,
  start: flag,
  "ha-managed": only(9, flag),
  force: flag,
  restore: flag,
  unique: { ...flag, requires: "restore" },
  "ignore-unpack-errors": flag,
  bwlimit: decimal(0),
};
type Input = Values<typeof createParams>;

function authorize(call: Call, input: Input, settings: Settings, values: Settings): void {
  const { caller, cluster } = call;
  const { vmid: id, pool } = input;
  if (cluster.pve === 9 && !values.unprivileged) caller.require("/", "Sys.Modify");
  if (input["ha-managed"]) caller.require("/", "Sys.Console");
  assertVmidFree(cluster, id);
  if (input["ssh-public-keys"] !== undefined) assertSshKeys(input["ssh-public-keys"]);
  caller.requirePool(pool);
  requireAllocation(call, id, pool);
  for (const [key, value] of Object.entries(settings)) checkChange(call, { vmid: id, pool, values }, key, value);
  checkVolumeAccess(call, id, input.ostemplate, "vztmpl");
}

/** Proxmox looks inside the archive. The simulator goes by its name, and takes an unknown one for Alpine. */
function detectSystem({ file }: Volume): Settings {
  const named = OS_TYPES.split(" ").find((type) => file.includes(type));
  const ostype = named ?? (/rocky|alma/.test(file) ? "centos" : "alpine");
  return { ostype, arch: /arm64|armhf|i386|riscv64/.exec(file)?.[0] ?? "amd64" };
}

function isOciImage({ cluster }: Job, { file, data }: Volume): boolean {
  return cluster.pve === 9 && file.endsWith(".tar") && (!data || hasMember(data, /^oci-layout$/));
}

/** An application image brings its own command and environment, which replace any that were sent. */
function adoptOciImage(job: Job, values: Settings): void {
  job.log("Detected OCI archive");
  for (const key of Object.keys(values).filter(isCard))
    values[key] = card.print({ "host-managed": "1", ...card.parse(values[key]) });
  values.entrypoint = "/bin/sh";
  values.cmode = "console";
  values.env = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  values.lxc = JSON.stringify([["lxc.signal.halt", "SIGTERM"]]);
}

async function install(job: Job, guest: Guest, config: GuestConfig, mounts: Settings, template: string): Promise<void> {
  const { values } = config;
  const made: string[] = [];
  try {
    Object.assign(values, await createMounts(job, guest.vmid, mounts, made));
    if (!splitVolid(template)) fail(`can't find file '${template}'`);
    const archive = existingVolume(job, template);
    await job.sleep(EXTRACT_MS);
    if (isOciImage(job, archive)) adoptOciImage(job, values);
    else job.log(`extracting archive '${template}'`);
    const defaults = { ...detectSystem(archive), hostname: `CT${guest.vmid}`, memory: "512", swap: "512" };
    guest.config = { ...config, values: { ...defaults, ...values } };
  } catch (error) {
    discardVolumes(job, made);
    fail(`unable to create CT ${guest.vmid} - ${errorText(error).trimEnd()}`);
  }
}

export const create = post(
  "/nodes/{node}/lxc",
  { allow: anyUser, params: { ...configKeys, ...createParams } },
  async (call, input) => {
    const { cluster } = call;
    const { vmid: id, unprivileged = cluster.pve === 9 } = input;

    cluster.assertQuorum();
    const { unprivileged: _unprivileged, ...settings } = settingsIn(call.raw);
    if (input.restore) return startRestore(call, { ...input, settings });
    const config = newConfig(unprivileged ? { unprivileged: "1" } : {});
    authorize(call, input, settings, config.values);
    const mounts = plannedMounts(call, settings, input.storage);
    const plain = Object.entries(settings).filter(([key]) => !isMount(key) && !isUnused(key));
    await changeConfig(call, { vmid: id, config }, Object.fromEntries(plain));
    const guest = await withPrefix(`unable to create CT ${id} - `, () => claimVmid(call, container, id));
    const build = async (task: Job): Promise<void> => {
      await lockGuest(task, container, id, () => install(task, guest, config, mounts, input.ostemplate)).catch(
        (error) => {
          cluster.guests.delete(id);
          throw error;
        },
      );
      await joinPool(cluster, id, input.pool);
      if (input.start && !truthy(config.values.template)) spawnStart(task, guest);
      if (input["ha-managed"]) configureHa(cluster, guest, { state: input.start ? "started" : "stopped" });
    };
    return call.task("vzcreate", id, build);
  },
);
