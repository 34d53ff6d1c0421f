import { assessCreation, bestOf, type NewCandidate, refuse } from "../../guest/assess.ts";
import { expectSuccessor } from "../../guest/carry-over/index.ts";
import { type Age, allStorages, type Listed, listGuests } from "../../guest/cluster/inventory.ts";
import { isFree } from "../../guest/cluster/observe.ts";
import { isReserved } from "../../guest/cluster/vm-ids.ts";
import type { Notice } from "../../guest/diff/steps.ts";
import { label, noun } from "../../guest/guest.ts";
import { amend, type Intent, nameKey } from "../../guest/intent.ts";
import { isPlanned, type Job, notePlanned, runOf } from "../../guest/job.ts";
import { noteSuccessorsBackup } from "../../guest/last-backup.ts";
import { ownershipOf } from "../../guest/private-data.ts";
import { blankSource } from "../../guest/sources/blank.ts";
import { sourceFor } from "../../guest/sources/index.ts";
import { taggedId } from "../../guest/sources/newest-template.ts";
import { MissingSource } from "../../guest/sources/source.ts";
import { isAlike, isUnfinished } from "../../guest/unfinished.ts";
import { wishedText } from "../../guest/wishes.ts";
import type { Connection } from "../../objects/connection.ts";
import { splitList } from "../../schema/codecs.ts";
import { surely } from "../../schema/planned.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { isUnknown, type KnownValues } from "../../schema/values.ts";
import { laterOrNever, reportCandidates, warn, warnOfPins } from "./checks-on-server.ts";
import { lossNotices } from "./cloud-init-notices.ts";
import { addressOf, jobOf, versionFor, withJoiningNodes } from "./context.ts";
import type { GuestDialect } from "./dialect.ts";
import { warnOfCrowdedGroup } from "./group-notices.ts";
import { openInputs } from "./open-inputs.ts";
import { checkProtection, claimParts } from "./protection.ts";
import { withoutShared } from "./shared-attributes.ts";

type Planning = Operation<Connection | undefined>;

async function intentOf(dialect: GuestDialect, { planned, config }: Change, op: Planning): Promise<Intent> {
  const intent = dialect.intent(planned, { config, prior: null, data: {}, version: await versionFor(dialect, op) });
  const open = openInputs(dialect, config, intent.desired);
  return withJoiningNodes(amend(intent, { desired: { open } }), op.provider);
}

/** Checks a creation against the server. Gives what is missing or taken now, and that this run itself may see to. */
export async function planCreate(dialect: GuestDialect, change: Change, op: Planning): Promise<string[]> {
  const intent = await intentOf(dialect, change, op);
  const { vmId, vmIdPath } = intent.creation;
  if (vmId && isReserved(vmId, intent, op.provider && runOf(op.provider.client))) {
    op.error(`VMID ${vmId} is reserved`, "It owns the volumes that outlive their guests. Choose another.", vmIdPath);
  }
  if (!op.provider) return [];
  const job = jobOf(op, op.provider);
  // The checks would ask for these lists one after another. Whichever needs one also reports its failure.
  void Promise.allSettled([allStorages(job.api), listGuests(job.api, intent.kind, "earlier")]);
  const { candidates, source } = await survey(job, intent);
  if (source && !isPlanned(job.run, source.id)) warn(op, [laterOrNever(source)]);
  reportCandidates(job, candidates);
  if (vmId) claimParts(op.provider.client, intent, vmId, {});
  await checkProtection(job, intent, bestOf(candidates));
  const nodes = candidates.flatMap(({ node, refusals }) => (refusals.length === 0 ? [node] : []));
  await warnOfCrowdedGroup(job, intent, nodes);
  if (candidates[0]) warn(op, lossNotices(candidates[0].input, candidates[0].difference));
  await Promise.all([warnOfNamesake(job, intent), warnOfPins(job, intent)]);
  const missing = [...(source ? [source] : []), ...candidates.flatMap((candidate) => candidate.missing)];
  const expected = missing.map(({ id }) => id).filter((id) => isPlanned(job.run, id));
  const name = wishedText(intent.desired.keys[nameKey(intent.kind)]);
  const tags = surely(intent.desired.template, true) ? splitList(wishedText(intent.desired.keys.tags) ?? "") : [];
  notePlanned(job.run, vmId, name, ...tags.map(taggedId));
  return vmId && job.run.managed.has(vmId) ? [...expected, vmIdFreed(vmId)] : expected;
}

const vmIdFreed = (vmId: number): string => `free VMID ${vmId}`;

/** Asks again, before the old guest is destroyed, whether the new one can be made. */
export async function checkReplacement(
  dialect: GuestDialect,
  successor: Change,
  prior: KnownValues,
  op: Operation<Connection>,
): Promise<void> {
  const job = jobOf(op, op.provider);
  const old = addressOf(dialect, prior);
  const change = { ...successor, config: withoutShared(successor.config), planned: withoutShared(successor.planned) };
  // The plan has reported whatever this finds.
  await dialect.prepare?.(change, {}, { warn: () => {}, error: () => {} });
  const intent = await intentOf(dialect, change, op);
  if (!isUnknown(intent.policy.lastBackup?.storage)) noteSuccessorsBackup(job, old.vmId, intent.policy.lastBackup);
  const { candidates, source } = await survey(job, intent);
  const isExpected = (id: string): boolean => op.announced?.includes(id) ?? false;
  const obstaclesOf = ({ refusals, missing, preview }: NewCandidate): Notice[] => [
    ...refusals,
    ...missing.filter(({ id, space }) => !isExpected(id) && !space),
    ...(preview.original?.vmId === old.vmId
      ? [{ summary: "The new guest is to be a clone of the old one", detail: "Name another source." }]
      : []),
  ];
  const [fewest = []] = candidates.map(obstaclesOf).sort((a, b) => a.length - b.length);
  const obstacles = [...(source && !isExpected(source.id) ? [source] : []), ...fewest];
  const { vmId, vmIdPath, recycle } = intent.creation;
  const ours =
    vmId === undefined || vmId === old.vmId || recycle || job.run.vmIds.has(vmId) || isExpected(vmIdFreed(vmId));
  if (!ours && !(await isFree(job.api, vmId)))
    obstacles.push({ summary: `VMID ${vmId} is in use`, detail: "Choose another.", path: vmIdPath });
  const kept = `${label(old)} was not destroyed, because its replacement could not be made.`;
  refuse(
    job,
    obstacles.map(({ summary, detail, path }) => ({ summary, detail: `${detail}\n${kept}`, path })),
  );
  if (vmId !== old.vmId) return;
  const data = job.privateData();
  const owned = data.owned ?? ownershipOf(dialect.intent(prior, { prior, data }).desired);
  expectSuccessor(job, vmId, owned, intent.desired);
}

/** How the creation would fare on each node. Without its source, only what needs none is checked. */
async function survey(job: Job, intent: Intent): Promise<{ candidates: NewCandidate[]; source?: MissingSource }> {
  const { source } = intent.creation;
  try {
    if (isUnknown(source)) return { candidates: await assessWithoutSource(job, intent) };
    return { candidates: await assessCreation(job, intent, sourceFor(job, source, intent.desired)) };
  } catch (error) {
    if (!(error instanceof MissingSource)) throw error;
    return { candidates: await assessWithoutSource(job, intent), source: error };
  }
}

/** The source may bring any device, so that what looks incomplete or absent need not be. */
async function assessWithoutSource(job: Job, intent: Intent): Promise<NewCandidate[]> {
  const candidates = await assessCreation(job, intent, blankSource(intent.desired));
  return candidates.map((candidate) => {
    const refusals = candidate.refusals.filter((refusal) => !candidate.difference.refusals.includes(refusal));
    return { ...candidate, refusals };
  });
}

/** Names a guest outside the state that has the name or VMID of the new one, and says what the apply does about it. */
async function warnOfNamesake(job: Job, intent: Intent): Promise<void> {
  const find = async (age: Age): Promise<Listed | undefined> =>
    (await listGuests(job.api, intent.kind, age)).find(
      (each) => isAlike(each, intent) && !job.run.managed.has(each.vmId),
    );
  const twin = (await find("earlier")) && (await find("shared"));
  if (!twin) return;
  const named = label({ kind: intent.kind, vmId: twin.vmId, config: twin.name ? { name: twin.name } : {} });
  if (await isUnfinished(job, { ...twin, kind: intent.kind })) {
    const detail =
      "The apply finishes it, and makes no second one. It refuses if the configuration has changed since, or that run may still live.";
    return job.report.warn(`An interrupted run left ${named} unfinished`, detail);
  }
  const collision = intent.creation.recycle
    ? "Otherwise the apply takes it over and reconfigures it"
    : "Unless it is destroyed first, the apply will fail";
  const outcome =
    twin.vmId === intent.creation.vmId
      ? collision
      : `Otherwise the apply makes a second ${noun(intent.kind)} beside it`;
  const detail = `It is on ${twin.node}, and is not in this resource's state. If it is meant, import it with the ID ${twin.vmId}, or delete it. ${outcome}.`;
  job.report.warn(`${named} already exists`, detail);
}
