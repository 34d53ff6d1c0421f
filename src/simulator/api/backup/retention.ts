/** Which backups a storage keeps. */
import { fail } from "../../core/errors.ts";
import { vmid } from "../../core/formats.ts";
import { oneOf, type Values } from "../../core/params.ts";
import type { Options } from "../../core/properties.ts";
import { anyUser, del, get, type Route } from "../../core/route.ts";
import { activeStorage } from "../../model/activation.ts";
import type { Storage, Volume } from "../../model/storage.ts";
import { backupSubtype, backupTime } from "../../model/storage-types.ts";
import type { Job } from "../../model/tasks.ts";
import { maySee, pruneBackups } from "../storage/options.ts";

type Mark = "keep" | "remove" | "protected" | "renamed";

const DAY_SECONDS = 86_400;
const DEFAULT_PROTECTED = 5;

const datePart = (length: number) => (time: number) => new Date(time * 1000).toISOString().slice(0, length);

/** In the order in which they apply, each with the period that a time falls in. Weeks start on Monday. */
const PERIODS: Readonly<Record<string, (time: number) => string | number>> = {
  "keep-last": (time) => time,
  "keep-hourly": datePart(13),
  "keep-daily": datePart(10),
  "keep-weekly": (time) => Math.floor((time / DAY_SECONDS + 3) / 7),
  "keep-monthly": datePart(7),
  "keep-yearly": datePart(4),
};

/** The most backups that a retention keeps; 0 if it keeps all. */
export function limitOf(keep: Options): number {
  return keep["keep-all"] === "1" ? 0 : Object.keys(PERIODS).reduce((sum, key) => sum + Number(keep[key] ?? 0), 0);
}

export function retentionOf({ options }: Storage): string | undefined {
  return options["prune-backups"] ?? (options.maxfiles && `keep-last=${options.maxfiles}`);
}

export function backupsOf({ node }: Job, storage: Storage, owner: number | undefined, type: string): Volume[] {
  const isBackup = (volume: Volume): boolean => volume.content === "backup" && backupSubtype(volume) === type;
  return storage.volumes(node.name).filter((volume) => volume.owner === owner && isBackup(volume));
}

/** The backups of the same VMID and kind, which need not be of the same guest. */
export function backupGroup(job: Job, storage: Storage, volume: Volume): Volume[] {
  return backupsOf(job, storage, volume.owner, backupSubtype(volume));
}

export function assertMayProtect({ caller }: Job, storage: Storage, group: readonly Volume[]): void {
  const usual = caller.can(`/storage/${storage.id}`, "Datastore.Allocate") ? -1 : DEFAULT_PROTECTED;
  const limit = Number(storage.options["max-protected-backups"] ?? usual);
  if (limit > -1 && group.filter((volume) => volume.protected).length >= limit)
    fail(`The number of protected backups per guest is limited to ${limit} on storage '${storage.id}'`);
}

function marksOf(group: readonly Volume[], keep: Options): Map<Volume, Mark> {
  const marks = new Map<Volume, Mark>();
  for (const volume of group) {
    if (volume.protected) marks.set(volume, "protected");
    else if (backupTime(volume.name) === undefined) marks.set(volume, "renamed");
    else if (limitOf(keep) === 0) marks.set(volume, "keep");
  }
  const newestFirst = group.toSorted((a, b) => b.ctime - a.ctime);
  for (const [key, periodOf] of Object.entries(PERIODS)) {
    const covered = new Set(group.filter((each) => marks.get(each) === "keep").map(({ ctime }) => periodOf(ctime)));
    const added = new Set<string | number>();
    for (const volume of newestFirst) {
      const period = periodOf(volume.ctime);
      if (marks.has(volume) || covered.has(period)) continue;
      if (!added.has(period) && added.size >= Number(keep[key] ?? 0)) break;
      marks.set(volume, added.has(period) ? "remove" : "keep");
      added.add(period);
    }
  }
  return new Map(group.map((volume) => [volume, marks.get(volume) ?? "remove"]));
}

/** Removes what the retention does not cover, and returns how many that were. */
export function prune(job: Job, storage: Storage, group: readonly Volume[], keep: Options): number {
  const doomed = [...marksOf(group, keep)].filter(([, mark]) => mark === "remove");
  for (const [{ volid, name }] of doomed) {
    job.log(`INFO: removing backup '${volid}'`);
    storage.remove(job.node.name, name);
  }
  return doomed.length;
}

const PRUNE = "/nodes/{node}/storage/{storage}/prunebackups";
const params = { "prune-backups": pruneBackups, type: oneOf("qemu lxc"), vmid };

function selection(job: Job, input: Values<typeof params> & { storage: string }) {
  const storage = activeStorage(job.cluster, input.storage, job.node.name);
  const retention = input["prune-backups"] ?? retentionOf(storage);
  if (!retention) fail(`no prune-backups options configured for storage '${storage.id}'`);
  const groups = new Map<string, Volume[]>();
  for (const volume of storage.volumes(job.node.name).filter(({ content }) => content === "backup")) {
    const type = backupSubtype(volume);
    const isWanted = (input.type ?? type) === type && (input.vmid ?? volume.owner) === volume.owner;
    if (isWanted) groups.set(`${type}/${volume.owner}`, backupGroup(job, storage, volume));
  }
  return { storage, keep: pruneBackups.parse(retention), groups: [...groups.values()] };
}

export const pruneRoutes: readonly Route[] = [
  get(PRUNE, { allow: maySee, privileged: true, params }, (call, input) => {
    const { keep, groups } = selection(call, input);
    return groups
      .flatMap((group) => [...marksOf(group, keep)])
      .map(([volume, mark]) => {
        const { volid, ctime, owner } = volume;
        return { volid, ctime, vmid: owner, type: backupSubtype(volume), mark };
      });
  }),
  del(PRUNE, { allow: anyUser, params }, (call, input) => {
    const isOfOne = input.vmid !== undefined;
    call.caller.require(`/storage/${input.storage}`, isOfOne ? "Datastore.AllocateSpace" : "Datastore.Allocate");
    if (isOfOne) call.caller.require(`/vms/${input.vmid}`, "VM.Backup");
    return call.task("prunebackups", isOfOne ? `${input.vmid}@${input.storage}` : input.storage, async (task) => {
      await task.sleep(0);
      const { storage, keep, groups } = selection(task, input);
      for (const group of groups) prune(task, storage, group, keep);
    });
  }),
];
