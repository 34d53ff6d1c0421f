import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { drivesOf, type Guest, type Location, label, optionsOf } from "../guest.ts";

export interface Backup {
  /** Its volume ID, such as `pbs:backup/vm/100/2026-01-31T01:00:00Z`. */
  readonly id: string;
  /** Undefined for an archive that was renamed by hand. */
  readonly kind?: GuestKind;
  readonly vmId?: number;
  /** In seconds since the epoch. */
  readonly time: number;
  /** In bytes. */
  readonly size: number;
  /** Their first line. */
  readonly notes?: string;
  readonly protected: boolean;
}

interface BackupRow {
  readonly volid: string;
  readonly vmid?: number | string;
  readonly ctime?: number | string;
  readonly size?: number | string;
  readonly notes?: string;
  readonly protected?: number | boolean;
}

/** The archive is named before any data is copied, so early in the task's log. */
const LOG_LINES = 1000;

/** The kind of guest that an archive holds, as its name tells. */
export function kindOfBackup(id: string): GuestKind | undefined {
  if (/:backup\/(?:vzdump-qemu-|vm\/)/.test(id)) return "qemu";
  return /:backup\/(?:vzdump-(?:lxc|openvz)-|ct\/)/.test(id) ? "lxc" : undefined;
}

/** The slots whose data no backup holds. */
export function leftOutOfBackups(guest: Guest): string[] {
  const isLeftOut = (slot: string, volume: string): boolean => {
    const { backup } = optionsOf(guest, slot);
    if (guest.kind === "qemu") return /^(?:0|no|off|false)$/i.test(backup ?? "");
    return slot !== "rootfs" && (volume.startsWith("/") || !/^(?:1|yes|on|true)$/i.test(backup ?? ""));
  };
  const disks = drivesOf(guest).filter(([slot, { media, volume }]) => media === "disk" && isLeftOut(slot, volume));
  const unused = Object.keys(guest.config).filter((key) => keyPrefix(key) === "unused");
  return [...new Set([...disks.map(([slot]) => slot), ...unused])];
}

/**
 * A storage's backups as one node sees them, newest first. Those of an earlier guest with the same VMID are among them.
 * The server leaves out, unsaid, those that the login may not restore.
 */
export async function listBackups(api: Api, node: string, storage: string, vmId?: number): Promise<Backup[]> {
  const path = apiPath`/nodes/${node}/storage/${storage}/content`;
  const rows = await api.get<BackupRow[]>(path, { content: "backup", vmid: vmId });
  const backups = rows.map((row) => ({
    id: row.volid,
    kind: kindOfBackup(row.volid),
    vmId: Number(row.vmid) || undefined,
    time: Number(row.ctime ?? 0),
    size: Number(row.size ?? 0),
    notes: row.notes,
    protected: Boolean(Number(row.protected ?? 0)),
  }));
  return backups.sort((a, b) => b.time - a.time || b.id.localeCompare(a.id));
}

/**
 * Backs a guest up without stopping it, and gives the backup's volume ID. No other backup is pruned, whatever the
 * storage's retention says. `notes` may hold Proxmox's variables, such as `{{guestname}}`.
 */
export async function makeBackup(api: Api, guest: Location, storage: string, notes = "{{guestname}}"): Promise<string> {
  api.caller.progress(`Backing up ${label(guest)} to ${storage}`);
  const dump = (params: Params): Promise<string> =>
    runDump(api, guest, storage, {
      "notes-template": notes.replaceAll("\\", "\\\\").replace(/\r?\n/g, "\\n"),
      ...params,
    });
  try {
    return await dump({ "prune-backups": "keep-all=1" });
  } catch (error) {
    // Only a login with Datastore.Allocate may set the retention aside.
    if (!hasCode(error, "forbidden")) throw error;
  }
  try {
    return await dump({});
  } catch (error) {
    if (!hasCode(error, "failed") || !hasCause(error, "backupLimit")) throw error;
  }
  // A protected backup does not count against the storage's limit.
  const id = await dump({ protected: true });
  await unprotect(api, guest.node, storage, id);
  return id;
}

async function runDump(api: Api, guest: Location, storage: string, params: Params): Promise<string> {
  let upid: string | undefined;
  const started = (task: string): void => {
    upid = task;
  };
  // The mode is stated because a node's own default may be to stop the guest.
  const all = { vmid: guest.vmId, storage, mode: "snapshot", compress: "zstd", remove: false, ...params };
  await api.task("POST", apiPath`/nodes/${guest.node}/vzdump`, all, { started, idempotent: true });
  if (upid === undefined) {
    throw new Problem(`${label(guest)} was not backed up`, `It is no longer on ${guest.node}. Try again.`);
  }
  const log = await api.get<{ t: string }[]>(apiPath`/nodes/${guest.node}/tasks/${upid}/log`, { limit: LOG_LINES });
  const text = log.map(({ t }) => t).join("\n");
  const name =
    /creating Proxmox Backup Server archive '([^']+)'/.exec(text)?.[1] ??
    /creating vzdump archive '.*\/([^/']+)'/.exec(text)?.[1];
  if (name === undefined) {
    throw new Problem(
      `${label(guest)} was not backed up`,
      `The task ended well, but its log names no archive: ${upid}`,
    );
  }
  return `${storage}:backup/${name}`;
}

async function unprotect(api: Api, node: string, storage: string, id: string): Promise<void> {
  const path = apiPath`/nodes/${node}/storage/${storage}/content/${id}`;
  try {
    await api.write("PUT", path, { protected: false }, { idempotent: true });
  } catch (error) {
    if (!hasCode(error, "forbidden", "failed", "invalid")) throw error;
    const detail = `${storage} held as many backups as it keeps, so this was the only way to prune none.\n${error.message}`;
    api.caller.warn(`The backup ${id} is protected`, detail);
  }
}
