import { Problem } from "../schema/diagnostics.ts";
import { known } from "../schema/planned.ts";
import { shellRefusals } from "./apply/over-ssh.ts";
import { inventory, isShared, storagesOn } from "./cluster/inventory.ts";
import { allowedNodes, defaultStorage, noNodeOnline } from "./cluster/placement.ts";
import { objections, pickNode, preferencesOf } from "./cluster/preferences.ts";
import { findMissing, type MissingObject, type Need } from "./cluster/preflight.ts";
import { rootOnly, unsupported, versioned } from "./diff/access.ts";
import { diff } from "./diff/differ.ts";
import { type Difference, type DiffInput, NEW_GUEST, type Notice } from "./diff/steps.ts";
import { cardsOf, driveAt, drivesOf, emptyGuest, type Guest, isForeign, label, optionsOf } from "./guest.ts";
import type { Desired, Intent } from "./intent.ts";
import type { Job } from "./job.ts";
import { isSeed } from "./seed/seed.ts";
import type { Preview, Source } from "./sources/source.ts";
import { driveText, wishedText } from "./wishes.ts";

/** How an intent would fare on one node. Plan and apply both ask, before any write. */
export interface Candidate {
  readonly node: string;
  readonly input: DiffInput;
  readonly difference: Difference;
  readonly refusals: readonly Notice[];
  readonly missing: readonly MissingObject[];
}

/** The same for a guest that is yet to be made. */
export interface NewCandidate extends Candidate {
  readonly preview: Preview;
}

export function isViable({ refusals, missing }: Candidate): boolean {
  return refusals.length + missing.length === 0;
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
  needs?: readonly Need[],
): Promise<Candidate> {
  const { api } = job;
  const { desired, guest } = base;
  const beside = [desired.diskStorage, ...ownStorages(guest)];
  const input = { ...base, defaultStorage: await defaultStorage(job, guest.kind, desired.keys, node, beside) };
  const difference = diff(input);
  const gated = versioned(desired);
  const [missing, tooNew] = await Promise.all([
    findMissing(api, desired, guest, node, difference.steps, needs),
    gated.length > 0 ? api.version().then((version) => unsupported(gated, version)) : [],
  ]);
  const refusals = [
    ...difference.refusals,
    ...tooNew,
    ...(await tooManyCores(job, desired, node, difference)),
    ...rootOnly(desired, guest, difference.steps, api.user),
    ...shellRefusals(job, desired, difference.steps),
  ];
  return { node, input, difference, refusals, missing };
}

async function tooManyCores({ api }: Job, { keys }: Desired, node: string, { cores }: Difference): Promise<Notice[]> {
  const most = cores && (await inventory(api, "earlier")).nodes.get(node)?.maxcpu;
  if (!most || cores <= most) return [];
  const detail = `It is to have ${cores} cores, and Proxmox starts no VM with more than its node's ${most}. Lower the cores or sockets, or use another node.`;
  return [{ summary: `Node ${node} has too few CPUs`, detail, path: (keys.cores ?? keys.sockets)?.path }];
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
    const candidate = await assess(job, { ...NEW_GUEST, desired, policy, guest }, node, preview.needs);
    // A copy for another node may have to migrate there, after its removals.
    const travels = original && original.node !== node && !preview.refusals?.length;
    const held = travels
      ? await anchors(job, desired, { ...guest, node: original.node }, removals(candidate.difference))
      : [];
    return { ...candidate, preview, refusals: [...(preview.refusals ?? []), ...held, ...candidate.refusals] };
  };
  return Promise.all((await allowedNodes(job, intent.desired, creation.nodes)).map(onNode));
}

/** Takes the best of the viable candidates, or reports what is wrong with the first. `base` is the guest, if it exists. */
export async function choose<C extends Candidate>(
  job: Job,
  desired: Desired,
  candidates: readonly C[],
  base?: Guest,
): Promise<C> {
  const viable = candidates.filter(isViable);
  const [first] = candidates;
  if (first && viable.length === 0) refuse(job, [...first.refusals, ...first.missing]);
  if (viable.length === 1 && viable[0] && viable[0].node === base?.node) return viable[0];
  const best = viable[0];
  if (!best) throw noNodeOnline(desired);
  const nodes = viable.map(({ node }) => node);
  const placing = { ...job, guest: base ?? best.input.guest, desired, policy: best.input.policy };
  const preferences = await preferencesOf(placing, nodes.length > 1 ? "shared" : "earlier");
  const node = pickNode(preferences, nodes);
  const chosen = viable.find((candidate) => candidate.node === node);
  if (!chosen)
    refuse(
      job,
      nodes.flatMap((each) => objections(preferences, each)),
    );
  if (!chosen) throw noNodeOnline(desired);
  return chosen;
}

/** The candidates of an existing guest: where it is, or on each node that it may move to. */
export async function assessUpdate(job: Job, base: Omit<DiffInput, "defaultStorage">): Promise<Candidate[]> {
  const { desired, guest } = base;
  const stays = !Array.isArray(desired.nodes) || desired.nodes.includes(guest.node);
  if (stays) return [await assess(job, base, guest.node)];
  const onNode = async (node: string): Promise<Candidate> => {
    const candidate = await assess(job, base, node);
    const going = [...removals(candidate.difference), ...ejections(candidate.difference)];
    const carried = await carriedNeeds(job, desired, guest, node, going);
    const refusals = [...candidate.refusals, ...(await anchors(job, desired, guest, going))];
    return { ...candidate, refusals, missing: [...candidate.missing, ...carried] };
  };
  return Promise.all((await allowedNodes(job, desired)).map(onNode));
}

function removals({ steps }: Difference): string[] {
  return steps.flatMap((step) => (step.type === "remove" ? step.keys : []));
}

/** The drives that are emptied before the guest migrates. */
function ejections({ steps }: Difference): string[] {
  const before = steps.slice(
    0,
    Math.max(
      0,
      steps.findIndex(({ type }) => type === "migrate"),
    ),
  );
  return before.flatMap((step) => (step.type === "write" ? Object.keys(step.set) : []));
}

/** What keeps a guest on its node: a local volume that is not its own, a host path, or a local ISO. */
async function anchors({ api }: Job, desired: Desired, guest: Guest, going: readonly string[]): Promise<Notice[]> {
  const storages = await storagesOn(api, guest.node);
  return drivesOf(guest).flatMap(([key, drive]) => {
    const portable =
      drive.media === "cloudinit" || drive.volume === "none" || isSeed(drive) || optionsOf(guest, key).shared === "1";
    const own = drive.media === "disk" && drive.owner === guest.vmId;
    if (portable || own || going.includes(key) || isShared(storages, drive.storage)) return [];
    const detail = `${key} holds ${drive.volume}, which is local to ${guest.node} and does not move with the guest. Keep the guest there, take ${key} out, or use shared storage.`;
    return [{ summary: `${label(guest)} cannot leave ${guest.node}`, detail, path: desired.paths.nodes }];
  });
}

/** The bridges and storages that a migrating guest must find on its new node. */
async function carriedNeeds(
  { api }: Job,
  desired: Desired,
  guest: Guest,
  node: string,
  going: readonly string[],
): Promise<MissingObject[]> {
  const set: Record<string, string> = {};
  for (const { slot } of cardsOf(guest)) {
    if (!going.includes(slot) && !wishedText(desired.keys[slot], "bridge")) set[slot] = guest.config[slot] ?? "";
  }
  for (const [key] of drivesOf(guest)) {
    const drive = driveAt(guest, key);
    const storage = driveText(desired.keys[key], "storage") ?? drive?.storage;
    if (drive?.media === "disk" && storage && !going.includes(key)) set[key] = `${storage}:0`;
  }
  return findMissing(api, desired, emptyGuest(guest), node, [{ type: "write", set }]);
}
