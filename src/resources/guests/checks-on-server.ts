import { bestOf, type Candidate, withOtherNodes } from "../../guest/assess.ts";
import { allStorages } from "../../guest/cluster/inventory.ts";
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
  const all = await allStorages(job.api);
  for (const { key, volume } of borrowed) {
    if (all.find(({ id }) => id === storageOf(volume))?.shared !== false) continue;
    const detail = `${volume} is on local storage, so the guest can run only on the node that has it, and cannot migrate.`;
    job.report.warn(`${key} pins the ${noun(intent.kind)} to one node`, detail, intent.desired.keys[key]?.path);
  }
}

export function warn(report: Reporter, notices: readonly Notice[]): void {
  for (const { summary, detail, path } of notices) report.warn(summary, detail, path);
}

/** Refuses what cannot work. What is merely missing may be made by this very run, and so is only warned of. */
export function reportCandidates(job: Job, candidates: readonly Candidate[], said: readonly Notice[] = []): void {
  const best = bestOf(candidates);
  if (!best) return;
  const isNew = ({ summary }: Notice): boolean => !said.some((each) => each.summary === summary);
  const refusals = [...best.refusals.filter(isNew), ...best.missing.filter(({ unfit }) => unfit)];
  refuseAtPlan(job.report, withOtherNodes(refusals, candidates, best));
  const isOpen = ({ id }: { readonly id?: string }): boolean => !id || !isPlanned(job.run, id);
  const missing = best.missing.filter((each) => !each.unfit && isOpen(each)).map(laterOrNever);
  warn(job.report, refusals.length > 0 ? missing : withOtherNodes(missing, candidates, best));
  if (refusals.length === 0) warn(job.report, best.doubts.filter(isOpen));
}

const WAY_TO_DESTROY = "If this stops a destroy, which Terraform and OpenTofu begin with a plan, add -refresh=false.";

/** Reports refusals that depend on the server's state, and so can come up in a configuration that nobody has edited. */
export function refuseAtPlan(report: Reporter, refusals: readonly Notice[]): void {
  for (const [index, { summary, detail, path }] of refusals.entries()) {
    report.error(summary, index === refusals.length - 1 ? `${detail}\n${WAY_TO_DESTROY}` : detail, path);
  }
}

export function laterOrNever({ summary, detail, path }: Notice): Notice {
  return {
    summary,
    detail: `${detail}\nUnless this run creates it first, or mends it, the apply will fail before it changes anything.`,
    path,
  };
}
