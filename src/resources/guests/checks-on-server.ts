import { type Candidate, isViable } from "../../guest/assess.ts";
import { isShared, storagesOn } from "../../guest/cluster/inventory.ts";
import { allowedNodes } from "../../guest/cluster/placement.ts";
import type { Notice } from "../../guest/diff/steps.ts";
import { noun } from "../../guest/guest.ts";
import type { Intent } from "../../guest/intent.ts";
import type { Job } from "../../guest/job.ts";
import { isPlanned } from "../../guest/job.ts";
import { driveText } from "../../guest/wishes.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
/** Says what ties the guest to one node: a borrowed local volume. */
export async function warnOfPins(job: Job, intent: Intent, keys = Object.keys(intent.desired.keys)): Promise<void> {
  const borrowed = keys.flatMap((key) =>
    [driveText(intent.desired.keys[key], "volume") ?? []].flat().map((volume) => ({ key, volume })),
  );
  if (borrowed.length === 0) return;
  const storages = await storagesOn(job.api, (await allowedNodes(job, intent.desired))[0] ?? "");
  for (const { key, volume } of borrowed) {
    if (storageOf(volume) === undefined || isShared(storages, storageOf(volume))) continue;
    const detail = `${volume} is on local storage, so the guest can run only on the node that has it, and cannot migrate.`;
    job.report.warn(`${key} pins the ${noun(intent.kind)} to one node`, detail, intent.desired.keys[key]?.path);
  }
}

export function warn(report: Reporter, notices: readonly Notice[]): void {
  for (const { summary, detail, path } of notices) report.warn(summary, detail, path);
}

/** The candidate with the least against it. */
function bestOf<C extends Candidate>(candidates: readonly C[]): C | undefined {
  return candidates.find(isViable) ?? candidates.find(({ refusals }) => refusals.length === 0) ?? candidates[0];
}

/** Refuses what cannot work. What is merely missing may be made by this very run, and so is only warned of. */
export function reportCandidates(job: Job, candidates: readonly Candidate[], said: readonly Notice[] = []): void {
  const best = bestOf(candidates);
  if (!best) return;
  const isNew = ({ summary }: Notice): boolean => !said.some((each) => each.summary === summary);
  for (const { summary, detail, path } of [
    ...best.refusals.filter(isNew),
    ...best.missing.filter(({ unfit }) => unfit),
  ]) {
    job.report.error(summary, detail, path);
  }
  warn(job.report, best.missing.filter(({ id, unfit }) => !unfit && !isPlanned(job.run, id)).map(laterOrNever));
}

export function laterOrNever({ summary, detail, path }: Notice): Notice {
  return {
    summary,
    detail: `${detail}\nUnless this run creates it first, the apply will fail before it changes anything.`,
    path,
  };
}
