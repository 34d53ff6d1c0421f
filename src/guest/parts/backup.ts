import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { printProperties } from "../../pve/formats/property-string.ts";
import { splitList } from "../../schema/codecs.ts";
import { atApply } from "../../schema/planned.ts";
import { isUnknown, isValues, type KnownValues, mapValues, type Path } from "../../schema/values.ts";
import type { MissingObject } from "../cluster/preflight.ts";
import { earlierBackupNotices, missingForProtection, protectEarlierBackups } from "../earlier-backups.ts";
import { type BackupJob, type Location, label } from "../guest.ts";
import type { PrivateData } from "../private-data.ts";
import { type Setting, satisfied, textOfSetting } from "../wishes.ts";
import { lacking, nameFor, type Part } from "./part.ts";

/** The settings of a guest's job, by the server's keys. */
export type BackupWish = Readonly<Record<"storage" | "schedule" | "prune-backups", Setting>>;

type Named = Pick<Location, "kind" | "vmId">;

export const JOBS = "/cluster/backup";

/** The keys of a job that follow from the attribute. */
export const MANAGED_KEYS = ["vmid", "enabled", "storage", "schedule", "prune-backups"];
const PATH: Path = ["backup"];

/** What the web interface gives a new job. A node's own defaults may be to stop the guest, and not to compress. */
export const WHEN_NEW = {
  mode: "snapshot",
  compress: "zstd",
  "notes-template": "{{guestname}}",
  comment: "Kept by Drover for the guest's backup attribute",
};

export const KEEP_ALL = "keep-all=1";

/** Where the wanted job may prune. Without a retention of its own it follows the storage's, which can change unseen. */
export function prunedStorage(want: BackupWish | undefined): string | undefined {
  return want && want["prune-backups"].value !== KEEP_ALL ? textOfSetting(want.storage) : undefined;
}

function jobsOf(rows: readonly KnownValues[], at: Named): BackupJob[] {
  const isFor = ({ id, vmid }: KnownValues): boolean =>
    id === nameFor(at) || splitList(String(vmid ?? "")).join() === String(at.vmId);
  return rows.filter(isFor).map((row) => {
    const held = MANAGED_KEYS.flatMap((key) => {
      const value = row[key] ?? null;
      if (value === null) return [];
      return [[key, isValues(value) ? printProperties(mapValues(value, String)) : String(value)]];
    });
    return { id: String(row.id), settings: Object.fromEntries(held) };
  });
}

/** The job that the attribute stands for. An imported guest may have brought one under another name. */
export function ownJob(
  jobs: readonly BackupJob[],
  at: Named,
  { imported, inheritsJob }: PrivateData,
): BackupJob | undefined {
  return (
    jobs.find(({ id }) => id === nameFor(at)) ?? ((imported || inheritsJob) && jobs.length === 1 ? jobs[0] : undefined)
  );
}

/** The backup jobs that are for one guest alone. One list serves all guests. */
export const backup: Part<BackupWish, readonly BackupJob[]> = {
  async read(api, at) {
    const rows = await unless(api.shared<KnownValues[]>(JOBS), "forbidden");
    return rows && jobsOf(rows, at);
  },
  settings: (want) => Object.values(want),
  claims: () => [],
  diff(want, have = [], { guest, data, fresh }) {
    const job = ownJob(have, guest, data);
    const foreign = (deed: string) =>
      job && job.id !== nameFor(guest)
        ? [
            {
              summary: `The backup job ${job.id} will be ${deed}`,
              detail: `It is for ${label(guest)} alone.`,
              path: PATH,
            },
          ]
        : [];
    if (!want) return job && { warnings: foreign("deleted"), perform: (api, _shell, at) => removeJob(api, at, job.id) };
    const wanted: Record<string, Setting> = {
      ...want,
      vmid: { value: String(guest.vmId) },
      enabled: { value: "1", fallback: "1" },
    };
    if (job && Object.entries(wanted).every(([key, setting]) => satisfied(setting, job.settings[key])))
      return undefined;
    const storage = textOfSetting(want.storage);
    // Once the job prunes there, a protection that someone has cleared stays so.
    const prunesThere = !fresh && job?.settings.storage === storage && job?.settings["prune-backups"] !== KEEP_ALL;
    const pruning = storage && prunedStorage(want) && !prunesThere ? { guest, fresh, storage } : undefined;
    return {
      uncertain: Object.values(want).some(({ value }) => isUnknown(value)),
      path: PATH,
      needs: storage ? [{ type: "storage", id: storage, content: "backup", path: want.storage.path }] : [],
      warnings: foreign("changed"),
      missing: async (api) => [
        ...(await lackingForJob(api, storage)),
        ...(pruning ? await missingForProtection(api, pruning) : []),
      ],
      notices: pruning && ((api) => earlierBackupNotices(api, pruning)),
      async perform(api, _shell, at) {
        if (pruning) await protectEarlierBackups(api, pruning);
        return writeJob(api, at, job?.id ?? nameFor(at), wanted);
      },
    };
  },
  async afterDestroy(api, gone) {
    if ((await readJobs(api, gone)).some(({ id }) => id === nameFor(gone))) await removeJob(api, gone, nameFor(gone));
  },
};

async function lackingForJob(api: Api, storage: string | undefined): Promise<MissingObject[]> {
  const path = [...PATH, "schedule"];
  const onStorage = storage ? await lacking(api, path, `/storage/${storage}`, "Datastore.Allocate") : [];
  return [...(await lacking(api, path, "/", "Sys.Modify", "Sys.Audit")), ...onStorage];
}

const readJobs = async (api: Api, at: Named): Promise<BackupJob[]> => jobsOf(await api.get<KnownValues[]>(JOBS), at);

/** A guest that was destroyed without a purge has left its job to the next one with its VMID. */
async function writeJob(api: Api, at: Named, id: string, wanted: Record<string, Setting>): Promise<BackupJob[]> {
  const params = mapValues(wanted, ({ value }) => atApply(value) ?? undefined);
  const happened = async (): Promise<boolean> => (await readJobs(api, at)).some((job) => job.id === id);
  if (await happened()) {
    const unset = Object.keys(params).filter((key) => params[key] === undefined);
    const all = { ...params, delete: unset.join(",") || undefined };
    await api.write("PUT", JOBS + apiPath`/${id}`, all, { idempotent: true });
  } else await api.write("POST", JOBS, { id, ...WHEN_NEW, ...params }, { happened });
  return readJobs(api, at);
}

export async function removeJob(api: Api, at: Named, id: string): Promise<BackupJob[]> {
  const happened = async (): Promise<boolean> => !(await readJobs(api, at)).some((job) => job.id === id);
  await api.write("DELETE", JOBS + apiPath`/${id}`, {}, { happened });
  // Another job for this guest alone does not become ours by being the only one left.
  return [];
}
