/** The one question behind placement, migration, a drain and the plan: can this guest, as it will be, run on that node, and get there? */
import type { Api } from "../../pve/api.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { mayBe } from "../../schema/planned.ts";
import { guestAfter, onStorage, startFaults, unknownKeys } from "../diff/outcome.ts";
import type { Notice, Step } from "../diff/steps.ts";
import { isDrained } from "../drain/record.ts";
import { driveAt, drivesOf, type Guest, isTemplate, label } from "../guest.ts";
import type { Desired, Policy } from "../intent.ts";
import { errorStateNotice, readHaStatus } from "../ops/ha.ts";
import { isSeedIso } from "../seed/seed.ts";
import { mappingAt, needsToRun, roomNeeds } from "./guest-needs.ts";
import { haObjections, haRulesOf, labelIn } from "./ha-rules.ts";
import { allStorages, diskContent, inventory, isOffline, isShared } from "./inventory.ts";
import { travelRefusals } from "./mobility.ts";
import type { MissingObject, Need } from "./need.ts";
import { findMissing, missingForSteps } from "./preflight.ts";
import { replicationRefusals } from "./replication.ts";
import { type Route, routeOf } from "./route.ts";
import { snapshotRefusals } from "./snapshot-limits.ts";
import { readSnapshots, volumeUses } from "./volume-uses.ts";

export interface Question {
  /** As it is now, or as and where its source makes it. */
  readonly guest: Guest;
  readonly node: string;
  /** It is yet to be made. */
  readonly fresh?: boolean;
  /** What is to change. Without them the guest stays as it is. */
  readonly steps?: readonly Step[];
  /** The keys whose change stays pending while it runs. */
  readonly deferred?: readonly string[];
  /** It is sure to run afterwards. */
  readonly runs: boolean;
  /** It is sure to be started or restarted. */
  readonly boots: boolean;
  /** It keeps running while it moves. */
  readonly live: boolean;
  /** It is stopped, started or moved in a way that the HA manager has a say in. */
  readonly asksManager: boolean;
  /** It comes back to a drained node, as the drain is undone. */
  readonly returns?: boolean;
  /** Its HA rule or group is to name the node before it moves. */
  readonly widensRule?: boolean;
  /** What its source and its steps use. */
  readonly needs?: readonly Need[];
  /** By VMID, the nodes that other guests are about to move to. */
  readonly bound?: ReadonlyMap<number, string>;
  /** A guest that no resource speaks for has no intent. */
  readonly desired?: Desired;
  readonly policy?: Policy;
}

export interface Fit {
  /** What Proxmox would refuse. */
  readonly refusals: readonly Notice[];
  /** What the node lacks. The same run may yet make it, so a plan only warns of it. */
  readonly missing: readonly MissingObject[];
  /** What speaks against the node and does not rule it out. */
  readonly doubts: readonly (Notice & { readonly id?: string })[];
}

export function isViable({ refusals, missing }: Fit): boolean {
  return refusals.length + missing.length === 0;
}

export function mergeFits(...fits: readonly Partial<Fit>[]): Fit {
  return {
    refusals: fits.flatMap(({ refusals = [] }) => refusals),
    missing: fits.flatMap(({ missing = [] }) => missing),
    doubts: fits.flatMap(({ doubts = [] }) => doubts),
  };
}

/** Asks only about what changes, moves or starts, so that a guest which is left alone costs no request. */
export async function fitOn(api: Api, question: Question): Promise<Fit> {
  const { guest, node, fresh, steps = [], desired } = question;
  if ((fresh || guest.node !== node) && isOffline(await inventory(api, "earlier"), node)) {
    const detail = `Try again when it is back, or allow ${label(guest)} another node.`;
    return mergeFits({ missing: [{ id: "", summary: `Node ${node} is offline`, detail, path: desired?.paths.nodes }] });
  }
  const travel = guest.node === node ? undefined : await travelOf(api, question);
  const future = { ...guestAfter(travel?.arrived ?? guest, steps), node };
  const changesDisks = !fresh && drivesOf(future).some(([key]) => future.config[key] !== guest.config[key]);
  const fit = mergeFits(
    travel?.fit ?? {},
    ...(await Promise.all([
      lacks(api, question, node, [...(await needsOn(api, question, future)), ...(travel?.needs ?? [])]),
      lacks(api, question, guest.node, storagesRead(question)),
      admission(api, question),
      managerSays(api, question),
    ])),
    { refusals: untouchedFaults(question, future), missing: await missingForSteps(api, node, steps, desired) },
    { refusals: changesDisks ? await replicationRefusals(api, guest, future, desired) : [] },
    { refusals: fresh ? [] : await snapshotRefusals(api, guest, steps, desired) },
  );
  const located = <N extends Notice>(notice: N): N => ({ ...notice, path: notice.path ?? desired?.paths.nodes });
  return travel ? { ...fit, refusals: fit.refusals.map(located), missing: fit.missing.map(located) } : fit;
}

/** Sorts what a node lacks by how much that matters, and says whom it is about. */
async function lacks(
  api: Api,
  { guest, policy }: Question,
  node: string,
  needs: readonly Need[],
): Promise<Partial<Fit>> {
  const assumed = policy?.assumedBridges;
  const asked = needs.map((need) =>
    need.type === "bridge" ? { ...need, assumed, strict: !policy || assumed !== undefined } : need,
  );
  const found = (await findMissing(api, node, asked)).map((each) => ({
    ...each,
    detail: `${each.detail}\nThis concerns ${label(guest)}.${each.unsure ? ` ${each.unsure}` : ""}`,
  }));
  return { missing: found.filter(({ unsure }) => !unsure), doubts: found.filter(({ unsure }) => unsure) };
}

async function needsOn(api: Api, question: Question, future: Guest): Promise<Need[]> {
  const { guest, node, fresh, steps = [], runs, boots, desired, needs = [] } = question;
  const arrives = fresh || guest.node !== node;
  const idle =
    isTemplate(future) || steps.some(({ type }) => type === "template") || (desired && mayBe(desired.template, true));
  const unknown = unknownKeys(steps);
  const held = needsToRun(guest);
  const running = needsToRun(future, desired).flatMap(({ keys, ...need }): Need[] => {
    const changed = keys.some((key) => future.config[key] !== guest.config[key]);
    const kept = held.some(({ type, id }) => type === need.type && id === need.id);
    if (!(changed || arrives || boots) || keys.some((key) => unknown.includes(key))) return [];
    // A card that is in use has its bridge, listed or not.
    if (need.type === "bridge" && kept && !arrives && guest.running) return [];
    // A disk needs its storage, and a container's card its MTU, whether or not the guest runs.
    const now = runs || need.type === "storage" || (need.type === "mtu" && guest.kind === "lxc" && changed);
    const moved = need.type === "bridge" && !fresh && arrives;
    if (!now && idle) return [];
    const from = kept && need.type === "bridge" ? { from: guest.node } : {};
    return [{ ...need, ...from, held: kept, later: !now && !moved }];
  });
  const storages = arrives && !fresh ? await allStorages(api) : [];
  const staying = drivesOf(guest).filter(([, { storage }]) => !arrives || isShared(storages, storage));
  const present = { ...guest, config: Object.fromEntries(staying.map(([key]) => [key, guest.config[key] ?? ""])) };
  return [...needs, ...running, ...roomNeeds(future, fresh ? undefined : present, desired)];
}

/** The storages that disks are moved off, or grow on, must be there too. */
function storagesRead({ guest, node, steps = [] }: Question): Need[] {
  return steps.flatMap((step): Need[] => {
    const id = step.type === "move" || step.type === "resize" ? driveAt(guest, step.key)?.storage : undefined;
    return id && guest.node === node ? [{ type: "storage", id, held: true }] : [];
  });
}

/** What a start would fail on although this change does not touch it. The differ refuses the rest. */
function untouchedFaults({ guest, steps = [], boots }: Question, future: Guest): Notice[] {
  const open = (key: string): boolean => unknownKeys(steps).includes(key) || future.config[key] !== guest.config[key];
  const faults = boots ? startFaults(future).filter(({ keys }) => !keys.some(open)) : [];
  return faults.map(({ detail }) => ({ summary: `${label(guest)} could not start`, detail }));
}

/** Whether the node takes further guests. */
async function admission(api: Api, { guest, node, fresh, returns, desired }: Question): Promise<Partial<Fit>> {
  if (returns || desired?.scratch || (!fresh && guest.node === node)) return {};
  if (await isDrained(api, node)) {
    const detail = `It takes no guest until \`drover drain ${node} --undo\`. Run that, or use another node for ${label(guest)}.`;
    return { refusals: [{ summary: `Node ${node} is drained`, detail, path: desired?.paths.nodes }] };
  }
  if (guest.ha || (await inventory(api, "earlier")).nodes.get(node)?.hastate !== "maintenance") return {};
  const detail = `${label(guest)} goes there all the same, since no other node is allowed and fit.`;
  return { doubts: [{ summary: `Node ${node} is in maintenance mode`, detail, path: desired?.paths.nodes }] };
}

async function managerSays(api: Api, question: Question): Promise<Partial<Fit>> {
  const { guest, node, runs, asksManager, bound, steps = [] } = question;
  if (!guest.ha || !asksManager) return {};
  const cluster = await inventory(api, "earlier");
  const listed = cluster.guests.get(guest.vmId)?.hastate;
  if (listed === "error" && (await readHaStatus(api, guest)).state === "error")
    return { refusals: [errorStateNotice(guest)] };
  if (guest.node === node) return {};
  const rules = await haRulesOf(api, guest);
  // The guest's own rule or group follows its placement.
  const rewritten = question.widensRule || steps.some((step) => step.type === "part" && step.name === "haNodes");
  const objections = await haObjections(api, rewritten ? { ...rules, nodes: undefined } : rules, {
    target: node,
    runs,
    bound,
  });
  const along = rules.together.filter((vmId) => cluster.guests.get(vmId)?.node !== node);
  return {
    refusals: objections.map((detail) => ({ summary: `${label(guest)} cannot move to ${node}`, detail })),
    doubts: along.map((vmId) => ({
      summary: `${labelIn(cluster, vmId)} will be migrated too`,
      detail: `An HA rule keeps it together with ${label(guest)}.`,
    })),
  };
}

/** The guest as it migrates: after its removals, and without the media that are changed anyway. */
function asItLeaves({ guest, steps = [], deferred = [], live, desired }: Question): Guest {
  const future = guestAfter(guest, steps);
  const config = {
    ...guestAfter(
      guest,
      steps.filter(({ type }) => type === "remove"),
    ).config,
  };
  for (const [key, { media, volume }] of drivesOf(guest)) {
    const renewed = driveAt(future, key)?.volume !== volume || (desired && isSeedIso(volume));
    if ((media === "cdrom" || media === "cloudinit") && renewed) delete config[key];
  }
  for (const key of live ? deferred : []) {
    const text = guest.config[key];
    if (text !== undefined && !(key in config)) config[key] = text;
  }
  for (const [key, text] of Object.entries(live ? guest.pending : {})) {
    if (text !== null && !isDrive(key)) config[key] = text;
  }
  for (const key of unknownKeys(steps)) delete config[key];
  return { ...guest, config, pending: live ? guest.pending : {}, running: live };
}

interface Travel {
  readonly fit: Partial<Fit>;
  /** What the migration itself needs on the target. */
  readonly needs: readonly Need[];
  /** The guest with its volumes on the storages that they arrive on. */
  readonly arrived: Guest;
}

async function travelOf(api: Api, question: Question): Promise<Travel> {
  const { node: target, fresh, desired } = question;
  const guest = asItLeaves(question);
  const volumes = volumeUses(guest, fresh ? [] : await readSnapshots(api, guest));
  const journey = { guest, volumes, target, desired };
  const route = await routeOf(api, journey);
  const needs = volumes.flatMap(({ key, storage, media }): Need[] => {
    const content = media === "cdrom" ? undefined : diskContent(guest.kind);
    return storage ? [{ type: "storage", id: destination(route, key, storage), content, held: true }] : [];
  });
  // A live migration starts the VM on the target as it runs now. Otherwise only its mappings must be there.
  for (const { keys, ...need } of needsToRun(guest)) {
    const isDevice = keys.some((key) => mappingAt(guest, key));
    if (need.type === "storage" || !(guest.running || isDevice)) continue;
    needs.push({ ...need, held: true, ...(need.type === "bridge" && { from: guest.node }) });
  }
  const config = { ...question.guest.config };
  for (const [key, { volume }] of drivesOf(question.guest)) if (desired && isSeedIso(volume)) delete config[key];
  for (const [key, { storage, media }] of drivesOf(guest)) {
    if (storage && media !== "cdrom") config[key] = onStorage(config[key] ?? "", destination(route, key, storage));
  }
  const doubts = route.detours
    .filter(({ via, to }) => via !== to)
    .map(({ key, via, to }) => ({
      summary: `${key} of ${label(guest)} will pass through ${via}`,
      detail: `The migration cannot take it straight to ${to}, so it is copied to a storage that both nodes have, and on from there.`,
    }));
  const local = (await allStorages(api)).filter(({ id, shared }) => !shared && route.storages.has(id));
  const atSource = await lacks(api, question, guest.node, [
    ...local.map(({ id }): Need => ({ type: "storage", id, held: true })),
    ...(fresh ? [...needsToRun(guest).filter(({ type }) => type === "storage"), ...roomNeeds(guest, undefined)] : []),
  ]);
  const fit = mergeFits({ refusals: await travelRefusals(api, journey, route), doubts }, atSource);
  return { fit, needs, arrived: { ...question.guest, config } };
}

function destination({ detours, storages }: Route, key: string, storage: string): string {
  return detours.find((detour) => detour.key === key)?.to ?? storages.get(storage) ?? storage;
}
