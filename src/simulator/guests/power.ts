/** What powering a guest involves, whichever its kind. */
import { fail } from "../core/errors.ts";
import type { Job } from "../model/tasks.ts";
import { locate } from "../model/volumes.ts";
import type { Guest, GuestKind, Run } from "./guest.ts";
import { loadGuest, lockGuest } from "./guest.ts";

export function hasBooted({ cluster }: Pick<Job, "cluster">, run: Run, extraMs = 0): boolean {
  return cluster.clock.now() - run.startedAt >= run.behaviour.bootMs + extraMs;
}

/** Asks the guest's system to shut down, waits up to `seconds`, and resolves to whether it did. */
export async function askToShutDown(job: Job, run: Run, seconds: number): Promise<boolean> {
  const { deaf, shutdownMs } = run.behaviour;
  const obeys = !deaf && hasBooted(job, run) && shutdownMs < seconds * 1000;
  await job.sleep(obeys ? shutdownMs : seconds * 1000);
  return obeys;
}

/** `overrule-shutdown`: interrupts the shutdown tasks that the caller may stop. */
export function overruleShutdowns(job: Job, kind: GuestKind, vmid: number): void {
  const { cluster, node, caller } = job;
  const type = `${kind.taskPrefix}shutdown`;
  const mayStop = (starter: Job["caller"]): boolean =>
    [starter.id, starter.userid].includes(caller.id) || caller.can(`/nodes/${node.name}`, "Sys.Modify");
  const overruled = [...cluster.tasks.running].filter(
    (task) => task.type === type && task.id === String(vmid) && mayStop(task.caller),
  );
  for (const task of overruled) task.interrupt();
  if (overruled.length > 0) job.log(`overruled ${type} tasks: ${overruled.map((task) => task.upid).join(", ")}`);
}

/** Starts a guest in a task of its own, whose failure the job that asked for it does not share. */
export function spawnStart(job: Pick<Job, "cluster" | "node" | "caller">, { kind, vmid }: Guest): void {
  job.cluster.tasks.start(job, `${kind.taskPrefix}start`, vmid, (task) =>
    lockGuest(task, kind, vmid, () => kind.start(task, loadGuest(task, kind, vmid))),
  );
}

export function checkHookscript(job: Job, volid: string): void {
  const { content, volume } = locate(job, volid);
  if (content !== "snippets") fail(`'${volid}' is not in the snippets directory`);
  if (!volume) fail(`script '${volid}' does not exist`);
}
