import { atLeast } from "../pve/api.ts";
import { Problem } from "../schema/diagnostics.ts";
import { known } from "../schema/planned.ts";
import { isUnknown } from "../schema/values.ts";
import { shellRefusals } from "./apply/over-ssh.ts";
import { type Fit, fitOn, isViable, mergeFits, type Question } from "./cluster/fit.ts";
import { allowedNodes, defaultStorage } from "./cluster/placement.ts";
import { objections, type Preference, pickNode, preferencesOf } from "./cluster/preferences.ts";
import { checkUpload, type MissingObject, needsOfSteps } from "./cluster/preflight.ts";
import { tagRefusals } from "./cluster/tag-access.ts";
import { rootOnly, unsupported, versioned } from "./diff/access.ts";
import { diff } from "./diff/differ.ts";
import { type Difference, type DiffInput, NEW_GUEST, type Notice } from "./diff/steps.ts";
import { isDisplaced } from "./drain/record.ts";
import { effectsOf } from "./effects.ts";
import { drivesOf, type Guest, isForeign, label } from "./guest.ts";
import type { Desired, Intent } from "./intent.ts";
import type { Job } from "./job.ts";
import { missingForLastBackup } from "./last-backup.ts";
import { lacking } from "./parts/part.ts";
import type { Preview, Source } from "./sources/source.ts";
import { withWritableSubvols } from "./subvols.ts";

/** How an intent would fare on one node. Plan and apply both ask, before any write. */
export interface Candidate extends Fit {
  readonly node: string;
  readonly input: DiffInput;
  readonly difference: Difference;
}

/** The same for a guest that is yet to be made. */
export interface NewCandidate extends Candidate {
  readonly preview: Preview;
}

/** Reports all the notices as errors, and stops. */
export function refuse(job: Job, notices: readonly Notice[]): void {
  const last = notices.at(-1);
  if (!last) return;
  for (const { summary, detail, path } of notices.slice(0, -1)) job.report.error(summary, detail, path);
  throw new Problem(last.summary, last.detail, last.path);
}

function ownStorages(guest: Guest): (string | undefined)[] {
  return drivesOf(guest).flatMap(([, drive]) =>
    drive.media === "disk" && !isForeign(guest, drive) ? [drive.storage] : [],
  );
}

async function assess(
  job: Job,
  base: Omit<DiffInput, "defaultStorage">,
  node: string,
  preview?: Preview,
): Promise<Candidate> {
  const { api } = job;
  const { guest } = base;
  const { desired, doubts } = await withWritableSubvols(api, base.desired, guest, node);
  const beside = [desired.diskStorage, ...ownStorages(guest)];
  const input = { ...base, desired, defaultStorage: await defaultStorage(job, guest.kind, desired.keys, node, beside) };
  const difference = diff(input);
  const gated = versioned(desired);
  const needs = [...(preview?.needs ?? []), ...needsOfSteps(desired, guest, difference.steps)];
  const question = questionOf(input, difference, node);
  const [fit, missing, tooNew, barredTags] = await Promise.all([
    fitOn(api, { ...question, guest: preview?.made ?? guest, needs }),
    missingOnceDown(job, input, question),
    gated.length > 0 ? api.version().then((version) => unsupported(gated, version)) : [],
    tagRefusals(api, input, difference.steps, question.boots),
  ]);
  const refusals = [
    ...difference.refusals,
    ...tooNew,
    ...barredTags,
    ...rootOnly(desired, guest, difference.steps, api.user),
    ...shellRefusals(job, desired, difference.steps),
  ];
  return { node, input, difference, ...mergeFits(preview ?? {}, { refusals, doubts, missing }, fit) };
}

/** What an update would otherwise find lacking only after it has taken the guest down. */
async function missingOnceDown(job: Job, input: DiffInput, { boots }: Question): Promise<MissingObject[]> {
  const { desired, policy, guest } = input;
  const forBackup = desired.rebuild ? await missingForLastBackup(job, policy, guest) : [];
  if (!boots || !guest.running || !policy.wait?.command) return forBackup;
  const privilege = atLeast(await job.api.version(), "9.0") ? "VM.GuestAgent.Unrestricted" : "VM.Monitor";
  return [...forBackup, ...(await lacking(job.api, ["wait_for", "command"], `/vms/${guest.vmId}`, privilege))];
}

/** Only what is sure counts, since a refusal at plan must hold whatever the unknown inputs turn out to be. */
function questionOf(input: DiffInput, difference: Difference, node: string): Question {
  const { desired, policy, guest, fresh } = input;
  const effects = effectsOf(input, difference);
  const placed = !isUnknown(desired.nodes);
  const will = (...types: string[]): boolean => effects.some(({ type, certain }) => certain && types.includes(type));
  const staysOn = guest.running && !effects.some(({ type }) => type === "stop");
  const haState = desired.parts.ha?.state?.value;
  return {
    ...{ guest, node, fresh, desired, policy },
    steps: difference.steps,
    deferred: [...difference.restart, ...difference.deferred],
    runs: placed && (staysOn || will("start")),
    boots: placed && will("start", "restart"),
    live: staysOn && difference.offline.length === 0,
    // A configuration that disables the HA entry is on its way out of the error state.
    asksManager: will("start", "stop", "restart", "migrate") && haState !== "disabled",
  };
}

/** The candidates of a new guest: one for each node that it may be created on. */
export async function assessCreation(job: Job, intent: Intent, source: Source): Promise<NewCandidate[]> {
  const { kind, creation, policy } = intent;
  const onNode = async (node: string): Promise<NewCandidate> => {
    const preview = await source.preview({ kind, vmId: creation.vmId ?? 0, node });
    const { guest, original } = preview;
    const desired: Desired = {
      ...intent.desired,
      ...preview.desired,
      keys: (original && creation.keysBeside?.(guest)) ?? intent.desired.keys,
      nodes: undefined,
      power: known(creation.start ? "running" : "stopped"),
    };
    const candidate = await assess(job, { ...NEW_GUEST, desired, policy, guest }, node, preview);
    const forBake = creation.bake && !desired.cloudInit?.seed ? await checkUpload(job.api, node, desired) : [];
    return { ...candidate, missing: [...candidate.missing, ...forBake], preview };
  };
  return Promise.all((await allowedNodes(job, intent.desired, creation.nodes)).map(onNode));
}

/** The candidate with the least against it. */
export function bestOf<C extends Candidate>(candidates: readonly C[]): C | undefined {
  const weight = ({ refusals, missing, doubts }: C): number => {
    if (refusals.length > 0 || missing.some(({ unfit }) => unfit)) return 3;
    return missing.length > 0 ? 2 : Math.min(doubts.length, 1);
  };
  return [...candidates].sort((a, b) => weight(a) - weight(b))[0];
}

/** The notices of one candidate, of which the last goes on to say what else stands in the way on each other node. */
export function withOtherNodes<N extends Notice>(
  notices: readonly N[],
  all: readonly Candidate[],
  told: Candidate,
): N[] {
  const said = [...told.refusals, ...told.missing];
  const lines = all.flatMap(({ node, refusals, missing }) => {
    const isNew = (notice: Notice): boolean =>
      !said.some(({ summary, detail }) => summary === notice.summary && (notice.detail === detail || "id" in notice));
    const reasons = [
      ...refusals.filter(isNew).map(({ summary, detail }) => `${summary}. ${detail.split("\n")[0]}`),
      ...missing.filter(isNew).map(({ summary }) => `${summary}.`),
    ];
    return reasons.length > 0 ? [`- ${node}: ${reasons.join(" ")}`] : [];
  });
  const last = notices.at(-1);
  if (!last || lines.length === 0) return [...notices];
  const others = `No other node can take ${label(told.input.guest)} either:\n${lines.join("\n")}`;
  return [...notices.slice(0, -1), { ...last, detail: `${last.detail}\n${others}` }];
}

export function fewestDoubts(fits: readonly (Fit & { readonly node: string })[]): Preference {
  return { cost: (node) => fits.find((fit) => fit.node === node)?.doubts.length ?? 0, chosen: () => {} };
}

/** Takes the best of the viable candidates, or reports what is wrong with each. `base` is the guest, if it exists. */
export async function choose<C extends Candidate>(
  job: Job,
  desired: Desired,
  candidates: readonly C[],
  base?: Guest,
): Promise<C> {
  const viable = candidates.filter(isViable);
  const nearest = bestOf(candidates);
  if (nearest && viable.length === 0)
    refuse(job, withOtherNodes([...nearest.refusals, ...nearest.missing], candidates, nearest));
  if (viable.length === 1 && viable[0] && viable[0].node === base?.node) return viable[0];
  const best = viable[0];
  if (!best) throw noNode(desired);
  const nodes = viable.map(({ node }) => node);
  const placing = { ...job, guest: base ?? best.input.guest, desired, policy: best.input.policy };
  const preferences = [
    fewestDoubts(viable),
    ...(await preferencesOf(placing, nodes.length > 1 ? "shared" : "earlier")),
  ];
  const node = pickNode(preferences, nodes);
  const chosen = viable.find((candidate) => candidate.node === node);
  if (!chosen)
    refuse(
      job,
      nodes.flatMap((each) => objections(preferences, each)),
    );
  if (!chosen) throw noNode(desired);
  return chosen;
}

function noNode({ paths }: Desired): Problem {
  return new Problem("No node is allowed", "Name at least one.", paths.nodes);
}

/** The candidates of an existing guest: where it is, or on each node that it may move to. */
export async function assessUpdate(job: Job, base: Omit<DiffInput, "defaultStorage">): Promise<Candidate[]> {
  const { desired, guest } = base;
  const stays =
    !Array.isArray(desired.nodes) || desired.nodes.includes(guest.node) || isDisplaced(desired.nodes, guest);
  const nodes = stays ? [guest.node] : await allowedNodes(job, desired);
  return Promise.all(nodes.map((node) => assess(job, base, node)));
}
