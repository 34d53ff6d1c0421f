import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, isAmbiguous } from "../../pve/errors.ts";
import { bootOrder, storageOf } from "../../pve/formats/guest-config.ts";
import { isDevice, isDrive } from "../../pve/formats/keys.ts";
import { readConfig, reread } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import type { Job } from "../job.ts";
import { keepingNote, mayNotNote } from "./notes.ts";

export interface Write {
  readonly set?: Readonly<Record<string, string>>;
  readonly unset?: readonly string[];
  /** Frees the disks among `unset`. Only a VM's API can. */
  readonly force?: boolean;
  readonly keepBoot?: boolean;
}

/** A plain write is one request. What may allocate or hot-plug can outlast the proxy's 30 s, and so goes as a task. */
async function send(api: Api, guest: Guest, keys: readonly string[], params: Params): Promise<void> {
  const slow = keys.some((key) => (guest.running ? isDevice(key) : isDrive(key)));
  const path = guestPath(guest, "/config");
  await (guest.kind === "qemu" && slow ? api.task("POST", path, params) : api.write("PUT", path, params));
}

/**
 * Changes config keys and reads the guest again. The digest makes the write safe to repeat after a lost reply:
 * had the first one happened, the second is refused, so no disk is allocated twice.
 */
export async function writeConfig(
  job: Job,
  guest: Guest,
  { set = {}, unset = [], force, keepBoot }: Write,
): Promise<Guest> {
  const { api } = job;
  // A container's pending value survives the deletion of its key, and one call cannot both revert and delete a key.
  const staged = guest.kind === "lxc" ? unset.filter((key) => key in guest.pending && key in guest.config) : [];
  if (staged.length > 0) {
    await api.write("PUT", guestPath(guest, "/config"), { revert: staged.join(","), digest: guest.digest });
    return writeConfig(job, await reread(api, guest), { set, unset, force, keepBoot });
  }
  const noted = keepingNote(job, guest, { set, unset });
  const params = {
    ...noted.set,
    delete: noted.unset.join(",") || undefined,
    force: force || undefined,
    digest: guest.digest,
  };
  try {
    await send(api, guest, [...Object.keys(set), ...unset], params);
  } catch (error) {
    if (job.notesDevices && noted.set !== set && mayNotNote(error))
      return writeConfig({ ...job, notesDevices: false }, guest, { set, unset, force, keepBoot });
    if (!isAmbiguous(error) && unset.length > 0) await withdrawDeletes(job, guest, unset);
    const reused = isLeftoverCloudInit(error) && (await leftoverCloudInit(api, guest, set));
    if (reused) return writeConfig(job, await reread(api, guest), { set: { ...set, ...reused }, unset, keepBoot });
    throw error;
  }
  const now = await reread(api, guest);
  const { boot } = guest.config;
  if (!keepBoot || "boot" in set || unset.includes("boot") || boot === undefined || now.config.boot === boot)
    return now;
  // A guest can be created with a missing device in its boot order, but not given one.
  const order = boot.includes("order=") ? bootOrder({ boot }).filter((key) => key in now.config) : undefined;
  if (order?.length === 0) return now;
  return writeConfig(job, now, { set: { boot: order ? `order=${order.join(";")}` : boot } });
}

/** A cloud-init volume has a fixed name, so one that the server once failed to free blocks a new one. */
export function isLeftoverCloudInit(error: unknown): boolean {
  return hasCode(error, "conflict") && hasCause(error, "cloudInitDriveExists");
}

/** The leftover in place of the new drive. It is rebuilt at each start, so it will do. */
async function leftoverCloudInit(
  api: Api,
  { node, vmId }: Guest,
  set: Readonly<Record<string, string>>,
): Promise<Record<string, string> | undefined> {
  const [key, text = ""] = Object.entries(set).find(([, value]) => /^[^:]+:cloudinit\b/.test(value)) ?? [];
  if (!key) return undefined;
  const path = apiPath`/nodes/${node}/storage/${storageOf(text) ?? ""}/content`;
  const volumes = await api.get<{ volid: string }[]>(path, { vmid: vmId });
  const found = volumes.find(({ volid }) => volid.includes(`vm-${vmId}-cloudinit`));
  return found && { [key]: `${found.volid},media=cdrom` };
}

/** A failed update leaves its deletes pending, even on a stopped VM, for whoever writes next to apply unawares. */
async function withdrawDeletes(job: Job, before: Guest, unset: readonly string[]): Promise<void> {
  const api = job.api.aftermath();
  try {
    const { config, pending } = await readConfig(api, before);
    const left = unset.filter((key) => key in pending && !(key in config) && key in before.config);
    if (left.length === 0) return;
    const revert = "boot" in pending && !("boot" in before.pending) ? [...left, "boot"] : left;
    await api.write("PUT", guestPath(before, "/config"), { revert: revert.join(",") }, { idempotent: true });
  } catch (error) {
    const detail = `The removal of ${unset.join(", ")} may be pending, and would then happen at its next change or start.`;
    job.report.warn(
      `${label(before)} may have removals pending`,
      `${detail}\n${error instanceof Error ? error.message : error}`,
    );
  }
}
