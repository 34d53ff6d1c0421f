/** The backup that is made before a guest's disks are destroyed. */

import { type Api, apiPath } from "../pve/api.ts";
import { succeeded, type TaskRow } from "../pve/formats/task.ts";
import { diagnose, Problem } from "../schema/diagnostics.ts";
import { atApply } from "../schema/planned.ts";
import { findMissing, type MissingObject } from "./cluster/preflight.ts";
import { resume } from "./downtime.ts";
import { driveAt, type Guest, label } from "./guest.ts";
import type { LastBackup, Policy } from "./intent.ts";
import type { Job, Run } from "./job.ts";
import { isMissing } from "./missing-volumes.ts";
import { listBackups, makeBackup } from "./ops/backup.ts";
import { shutDown } from "./ops/power.ts";
import { lacking } from "./parts/part.ts";

const NOTES = "before its disks were destroyed";

/** What keeps the storage from taking a backup from the guest's node. */
export async function missingForBackup(
  api: Api,
  { storage, path }: LastBackup,
  guest: Guest,
): Promise<MissingObject[]> {
  if (typeof storage !== "string") return [];
  return findMissing(api, guest.node, [{ type: "storage", id: storage, content: "backup", path }]);
}

const askedBySuccessors = new WeakMap<Run, Map<number, LastBackup | undefined>>();

/** A delete is given only the old state. In a replacement, what the new configuration says of the last backup wins. */
export function noteSuccessorsBackup({ run }: Job, vmId: number, last: LastBackup | undefined): void {
  const asked = askedBySuccessors.get(run) ?? new Map<number, LastBackup | undefined>();
  askedBySuccessors.set(run, asked.set(vmId, last));
}

function lastBackupOf(job: Job, policy: Pick<Policy, "lastBackup">, guest: Guest): LastBackup | undefined {
  return askedBySuccessors.get(job.run)?.get(guest.vmId) ?? policy.lastBackup;
}

function kept(guest: Guest, { path }: LastBackup, cause: string, error?: unknown): Problem {
  return new Problem(
    `${label(guest)} stays, because its last backup failed`,
    `${cause}\nMend that and try again. To go on without a backup, set backup.before_destroy = false and apply.`,
    path,
    { cause: error },
  );
}

/** The storage or the privilege that the guest's last backup would fail for lack of. */
export async function missingForLastBackup(
  job: Job,
  policy: Pick<Policy, "lastBackup">,
  guest: Guest,
): Promise<MissingObject[]> {
  const lastBackup = lastBackupOf(job, policy, guest);
  if (!lastBackup?.storage) return [];
  return [
    ...(await missingForBackup(job.api, lastBackup, guest)),
    ...(await lacking(job.api, ["backup", "before_destroy"], `/vms/${guest.vmId}`, "VM.Backup")),
  ];
}

/** Refuses a destroy whose last backup cannot be made. It makes no write. */
export async function requireLastBackup(job: Job, policy: Pick<Policy, "lastBackup">, guest: Guest): Promise<void> {
  const lastBackup = lastBackupOf(job, policy, guest);
  const [missing] = await missingForLastBackup(job, policy, guest);
  if (lastBackup && missing) throw kept(guest, lastBackup, `${missing.summary}. ${missing.detail}`);
}

/**
 * Makes the last backup, if the policy asks for one, and gives the guest as it then is. A running guest is shut down
 * first, so that nothing is written after the backup. If that fails this throws, and the guest is started again.
 */
export async function makeLastBackup(
  job: Job,
  policy: Pick<Policy, "lastBackup" | "shutdown">,
  found: Guest,
): Promise<Guest> {
  const lastBackup = lastBackupOf(job, policy, found);
  if (!lastBackup?.storage) return found;
  const storage = atApply(lastBackup.storage);
  const { api } = job;
  const guest = found.running ? await shutDown(api, found, policy.shutdown) : found;
  try {
    const id = await makeBackup(api, guest, storage, `{{guestname}}, ${NOTES}`).catch(async (error: unknown) => {
      const earlier = await backupOfFailedDestroy(api, guest, storage).catch(() => undefined);
      return earlier ?? Promise.reject(error);
    });
    job.report.warn(`${label(guest)} was backed up first`, `To bring it back, write restore = { archive = "${id}" }.`);
    return guest;
  } catch (error) {
    const obstacle = found.running ? await resume(job, guest) : undefined;
    const { summary, detail } = diagnose(error);
    const down = obstacle && `It could not be started again: ${obstacle}`;
    throw kept(found, lastBackup, [summary, detail, down].filter(Boolean).join("\n"), error);
  }
}

/**
 * A container's destroy can fail after it has freed the root disk, and then no new backup can be made. The one that came
 * right before that destroy will do, as long as no other task has succeeded on the guest since.
 */
async function backupOfFailedDestroy(api: Api, guest: Guest, storage: string): Promise<string | undefined> {
  const { node, vmId } = guest;
  const root = driveAt(guest, "rootfs");
  if (!root || !(await isMissing(api, guest, root.volume))) return undefined;
  const tasks = await api.get<TaskRow[]>(apiPath`/nodes/${node}/tasks`, { vmid: vmId });
  const lastSuccess = tasks.findIndex(({ type, status }) => succeeded(status) && !type.startsWith("ha"));
  const dump = tasks[lastSuccess];
  if (dump?.type !== "vzdump" || !tasks.slice(0, lastSuccess).some(({ type }) => type === "vzdestroy"))
    return undefined;
  const backups = await listBackups(api, node, storage, vmId);
  return backups.find(({ time, notes }) => time >= dump.starttime && notes?.endsWith(NOTES))?.id;
}
