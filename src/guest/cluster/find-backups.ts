import type { Api } from "../../pve/api.ts";
import { ifHidden } from "../../pve/privileges.ts";
import { type Backup, listBackups } from "../ops/backup.ts";
import { inventory, isOffline, type Storage, storagesOn } from "./inventory.ts";

export interface FoundBackup extends Backup {
  /** The one node that has it; undefined on a shared storage. */
  readonly node?: string;
  /** The online nodes that can read it. */
  readonly readOn: readonly string[];
}

/** What a storage holds, as far as it can be seen. */
export interface BackupSurvey {
  /** Undefined if no node has it. */
  readonly storage?: Storage;
  /** Newest first. */
  readonly backups: readonly FoundBackup[];
  /** The offline nodes, whose own copy of the storage may hold others. */
  readonly unseen: readonly string[];
}

/** The backups on a storage. One that is not shared is another folder on each node, and all of them are asked. */
export async function findBackups(api: Api, id: string, vmId?: number, only?: string): Promise<BackupSurvey> {
  const cluster = await inventory(api);
  const names = [...cluster.nodes.keys()].filter((node) => node === (only ?? node)).sort();
  const having = await Promise.all(
    names.map(async (node) =>
      (await storagesOn(api, node)).flatMap((each) => (each.id === id ? [{ node, each }] : [])),
    ),
  );
  const storage = having.flat()[0]?.each;
  if (!storage?.content.includes("backup")) return { storage, backups: [], unseen: [] };
  const nodes = having.flat().map(({ node }) => node);
  const online = nodes.filter((node) => !isOffline(cluster, node));
  const lists = (storage.shared ? online.slice(0, 1) : online).map(async (node) =>
    (await listBackups(api, node, id, vmId)).map((backup) => ({
      ...backup,
      ...(storage.shared ? { readOn: online } : { node, readOn: [node] }),
    })),
  );
  const backups = (await Promise.all(lists)).flat().sort((a, b) => b.time - a.time);
  const unseen = storage.shared && online.length > 0 ? [] : nodes.filter((node) => !online.includes(node));
  return { storage, backups, unseen };
}

/** Says that a newer backup may be out of sight. */
export function warnOfUnseen(api: Api, id: string, { unseen }: BackupSurvey): void {
  if (unseen.length === 0) return;
  const detail = `These nodes are offline, and what they have on it cannot be listed: ${unseen.join(", ")}.`;
  api.caller.warn(`Storage ${JSON.stringify(id)} may hold other backups`, detail);
}

/** A line about the privilege without which the server leaves backups out of its list, if the login lacks one; else "". */
export async function whyBackupsHidden(api: Api, id: string, vmId?: number): Promise<string> {
  const storage = `/storage/${id}`;
  if (!(await ifHidden(api, storage, "Datastore.Allocate"))) return "";
  const guest = vmId === undefined ? "/vms" : `/vms/${vmId}`;
  return (await ifHidden(api, storage, "Datastore.AllocateSpace")) || ifHidden(api, guest, "VM.Backup");
}
