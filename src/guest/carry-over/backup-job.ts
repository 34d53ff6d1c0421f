import { backup, ownJob } from "../parts/backup.ts";
import { nameFor } from "../parts/part.ts";
import type { Carried, Carrier } from "./carried.ts";

/** The job that an imported guest brought stays through a replacement, and `backup` must not make a second beside it. */
export const backupJob: Carrier = async (job, old, manages) => {
  const { before, after } = manages("backup");
  const jobs = before && after ? await backup.read(job.api, old, undefined) : undefined;
  const brought = ownJob(jobs ?? [], old, job.privateData());
  if (!brought || brought.id === nameFor(old)) return [];
  const restore: Carried["restore"] = async (heirJob, { guest }) => {
    heirJob.remember({ inheritsJob: true });
    return { ...guest, parts: { ...guest.parts, backup: jobs } };
  };
  return [{ what: "a backup job", settings: brought, early: true, restore }];
};
