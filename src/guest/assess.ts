import { Problem } from "../schema/diagnostics.ts";
import { shellRefusals } from "./apply/over-ssh.ts";
import { findSources, isAllShared, nearest } from "./cluster/clone-source.ts";
import { inventory, isShared, storagesOn } from "./cluster/inventory.ts";
import { allowedNodes, defaultStorage } from "./cluster/placement.ts";
import { findMissing, type MissingObject } from "./cluster/preflight.ts";
import { rootOnly, unsupported, versioned } from "./diff/access.ts";
import { diff } from "./diff/differ.ts";
import { type Difference, type DiffInput, NEW_GUEST, type Notice } from "./diff/steps.ts";
import { cardsOf, driveAt, drivesOf, emptyGuest, type Guest, isForeign, label, optionsOf } from "./guest.ts";
import { type Intent, wishedText } from "./intent.ts";
import type { Job } from "./job.ts";
import { isSeed } from "./seed/seed.ts";

/** How an intent would fare on one node. Plan and apply both ask, before any write. */
export interface Candidate {
  readonly node: string;
  /** The guest that a clone would be made from. */
  readonly source?: Guest;
  readonly input: DiffInput;
  readonly difference: Difference;
  readonly refusals: readonly Notice[];
  readonly missing: readonly MissingObject[];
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
  creating: boolean,
): Promise<Candidate> {
  const { api } = job;
  const { intent, guest } = base;
  const cloneStorage = creating && intent.source.type === "clone" ? intent.source.storage : undefined;
  const input = {
    ...base,
    defaultStorage: await defaultStorage(job, intent, node, [cloneStorage, ...ownStorages(guest)]),
  };
  const difference = diff(input);
  const gated = versioned(intent);
  const [missing, tooNew] = await Promise.all([
    findMissing(api, intent, guest, node, difference.steps, creating),
    gated.length > 0 ? api.version().then((version) => unsupported(gated, version)) : [],
  ]);
  const refusals = [
    ...difference.refusals,
    ...tooNew,
    ...(await tooManyCores(job, intent, node, difference)),
    ...rootOnly(intent, guest, difference.steps, api.user),
    ...shellRefusals(job, intent, difference.steps),
  ];
  return { node, input, difference, refusals, missing };
}

async function tooManyCores({ api }: Job, { keys }: Intent, node: string, { cores }: Difference): Promise<Notice[]> {
  const most = cores && (await inventory(api, "earlier")).nodes.get(node)?.maxcpu;
  if (!most || cores <= most) return [];
  const detail = `It is to have ${cores} cores, and Proxmox starts no VM with more than its node's ${most}. Lower the cores or sockets, or use another node.`;
  return [{ summary: `Node ${node} has too few CPUs`, detail, path: (keys.cores ?? keys.sockets)?.path }];
}

/** A clone as it will be before we touch it: the source's settings, on volumes of its own. */
function asCloned(source: Guest, node: string, vmId: number): Guest {
  const kept = Object.entries(source.config).filter(([key]) => !/^(?:template|parent|lock|unused\d+)$/.test(key));
  const renamed = kept.map(([key, text]) => [key, text.replace(/\b(?:vm|base|subvol|basevol)-\d+-/g, `vm-${vmId}-`)]);
  return { ...emptyGuest({ kind: source.kind, vmId, node }), config: Object.fromEntries(renamed) };
}

/** The candidates of a new guest on each node that it may be created on. Throws `Missing` if there is nothing to clone. */
export async function assessCreation(job: Job, intent: Intent): Promise<Candidate[]> {
  const { kind, source, vmId = 0 } = intent;
  const [nodes, copies] = await Promise.all([
    allowedNodes(job, intent, intent.birthNodes ?? intent.nodes),
    source.type === "clone" ? findSources(job.api, kind, source) : [],
  ]);
  const onNode = async (node: string): Promise<Candidate> => {
    const from = source.type === "clone" ? await nearest(job.api, copies, node, source) : undefined;
    const guest = from ? asCloned(from, node, vmId) : emptyGuest({ kind, vmId, node });
    const fitted = from && intent.keysBeside ? { ...intent, keys: intent.keysBeside(guest) } : intent;
    const base = { ...NEW_GUEST, intent: { ...fitted, nodes: undefined }, guest };
    const candidate = await assess(job, base, node, true);
    const stuck = from && (await cloneRefusal(job, intent, from, node));
    // A clone for another node may have to migrate there, after its removals unless it changes storage on the way.
    const going = source.type === "clone" && source.storage ? [] : removals(candidate.difference);
    const held = from && from.node !== node ? await anchors(job, fitted, { ...guest, node: from.node }, going) : [];
    return { ...candidate, source: from, refusals: [...(stuck ? [stuck] : held), ...candidate.refusals] };
  };
  return Promise.all(nodes.map(onNode));
}

async function cloneRefusal(
  { api }: Job,
  { source, keys }: Intent,
  from: Guest,
  node: string,
): Promise<Notice | undefined> {
  const filled = Object.keys(keys).find(
    (key) => wishedText(keys[key], "@image") && driveAt(from, key)?.media === "disk",
  );
  if (filled) {
    const detail = `The clone gets ${filled} from ${label(from)}. Remove the image, or use another slot.`;
    return { summary: `${filled} cannot be filled from an image`, detail, path: keys[filled]?.path };
  }
  if (source.type !== "clone" || !source.linked) return undefined;
  if (from.config.template !== "1") {
    const detail = `${label(from)} is no template. Convert it, or make a full clone.`;
    return { summary: "Only a template can have linked clones", detail, path: source.path };
  }
  if (from.node === node || (await isAllShared(api, from))) return undefined;
  const detail = `${label(from)} is on the local storage of ${from.node}. Place the clone there, or make a full clone.`;
  return { summary: `A linked clone cannot go to ${node}`, detail, path: source.path };
}

/** The candidates of an existing guest: where it is, or on each node that it may move to. */
export async function assessUpdate(job: Job, base: Omit<DiffInput, "defaultStorage">): Promise<Candidate[]> {
  const { intent, guest } = base;
  const stays = !Array.isArray(intent.nodes) || intent.nodes.includes(guest.node);
  if (stays) return [await assess(job, base, guest.node, false)];
  const onNode = async (node: string): Promise<Candidate> => {
    const candidate = await assess(job, base, node, false);
    const going = [...removals(candidate.difference), ...ejections(candidate.difference)];
    const carried = await carriedNeeds(job, intent, guest, node, going);
    const refusals = [...candidate.refusals, ...(await anchors(job, intent, guest, going))];
    return { ...candidate, refusals, missing: [...candidate.missing, ...carried] };
  };
  return Promise.all((await allowedNodes(job, intent)).map(onNode));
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
async function anchors({ api }: Job, intent: Intent, guest: Guest, going: readonly string[]): Promise<Notice[]> {
  const storages = await storagesOn(api, guest.node);
  return drivesOf(guest).flatMap(([key, drive]) => {
    const portable =
      drive.media === "cloudinit" ||
      drive.volume === "none" ||
      isSeed(drive.volume) ||
      optionsOf(guest, key).shared === "1";
    const own = drive.media === "disk" && drive.owner === guest.vmId;
    if (portable || own || going.includes(key) || isShared(storages, drive.storage)) return [];
    const detail = `${key} holds ${drive.volume}, which is local to ${guest.node} and does not move with the guest. Keep the guest there, take ${key} out, or use shared storage.`;
    return [{ summary: `${label(guest)} cannot leave ${guest.node}`, detail, path: intent.paths.nodes }];
  });
}

/** The bridges and storages that a migrating guest must find on its new node. */
async function carriedNeeds(
  { api }: Job,
  intent: Intent,
  guest: Guest,
  node: string,
  going: readonly string[],
): Promise<MissingObject[]> {
  const set: Record<string, string> = {};
  for (const { slot } of cardsOf(guest)) {
    if (!going.includes(slot) && !wishedText(intent.keys[slot], "bridge")) set[slot] = guest.config[slot] ?? "";
  }
  for (const [key] of drivesOf(guest)) {
    const drive = driveAt(guest, key);
    const storage = wishedText(intent.keys[key], "@storage") ?? drive?.storage;
    if (drive?.media === "disk" && storage && !going.includes(key)) set[key] = `${storage}:0`;
  }
  return findMissing(api, intent, emptyGuest(guest), node, [{ type: "write", set }], false);
}
