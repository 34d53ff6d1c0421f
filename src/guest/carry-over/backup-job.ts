import { mapValues } from "../../schema/values.ts";
import { backup, ownJob, removeJob, writeJob } from "../parts/backup.ts";
import { nameFor } from "../parts/part.ts";
import type { Carried, Carrier } from "./carried.ts";

/**
 * The job that an imported guest brought stays through a replacement, and `backup` must not make a second beside it.
 * Drover's own job goes before the guest, since no later run would know of it, and a successor makes its own.
 */
export const backupJob: Carrier = async (job, old, manages) => {
  const { before, after } = manages("backup");
  const jobs = await backup.read(job.api, old, undefined);
  const own = ownJob(jobs ?? [], old, job.privateData());
  if (!own) return [];
  if (own.id === nameFor(old)) {
    // A tainted guest has only its state to go by, and that shows no schedule for a job that is switched off.
    if (!before && own.settings.enabled !== "0") return [];
    const release: Carried["release"] = async ({ api }) => void (await removeJob(api, old, own.id));
    const putBack: Carried["restore"] = async ({ api }, { guest }) => {
      const settings = mapValues(own.settings, (value) => ({ value }));
      if (guest === old) await writeJob(api, old, own.id, settings);
      return undefined;
    };
    return [{ what: "a backup job", settings: own, release, restore: after ? putBack : undefined }];
  }
  const restore: Carried["restore"] = async (heirJob, { guest }) => {
    heirJob.remember({ inheritsJob: true });
    return { ...guest, parts: { ...guest.parts, backup: jobs } };
  };
  return before && after ? [{ what: "a backup job", settings: own, early: true, restore }] : [];
};
