/** Where each guest of a node goes in a drain, or whether it can come back. It makes no write. */
import type { Api } from "../../pve/api.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { fewestDoubts } from "../assess.ts";
import { type Fit, fitOn, isViable, mergeFits, type Question } from "../cluster/fit.ts";
import { haRulesOf } from "../cluster/ha-rules.ts";
import { type Inventory, inventory, isOffline } from "../cluster/inventory.ts";
import { observe } from "../cluster/observe.ts";
import { objections, pickNode, preferencesOf } from "../cluster/preferences.ts";
import type { Notice } from "../diff/steps.ts";
import { emptyGuest, type Guest, isTemplate, label } from "../guest.ts";
import { newRun, type Run } from "../job.ts";
import { tagsOf } from "../tags.ts";
import { homeRule } from "./home-rule.ts";
import { markedGuests, markFor } from "./record.ts";

/** A guest that is shut down for its move is started again afterwards. One that was stopped stays so. */
export type Manner = "live" | "restart" | "stopped";

export interface Move {
  readonly guest: Guest;
  /** Its own node, if all that is left is to start it. */
  readonly target: string;
  readonly manner: Manner;
  /** The HA rule or group that is to name the target too, until the drain is undone. */
  readonly widens?: string;
  readonly warnings: readonly string[];
}

export interface Stuck {
  readonly guest: Guest;
  readonly reasons: readonly string[];
}

export interface DrainPlan {
  readonly node: string;
  readonly undo: boolean;
  /** Each batch has the guests that an HA rule keeps together, and otherwise one. */
  readonly batches: readonly (readonly Move[])[];
  readonly stuck: readonly Stuck[];
  /** The other guests that have a mark for the node. They are where they should be. */
  readonly settled: readonly Guest[];
  readonly templates: readonly number[];
}

export const firstLine = ({ summary, detail }: Notice): string => `${summary}. ${detail.split("\n")[0]}`;

/** The cluster's own spelling of the node. */
async function nodeNamed(api: Api, cluster: Inventory, name: string): Promise<string> {
  const nodes = [...cluster.nodes.keys()].sort();
  const node = nodes.find((each) => each.toLowerCase() === name.trim().toLowerCase());
  if (node === undefined)
    throw new Problem(`There is no node ${JSON.stringify(name)}`, `The cluster's nodes are: ${nodes.join(", ")}.`, [
      "node",
    ]);
  if (isOffline(cluster, node))
    throw new Problem(`Node ${node} is offline`, "Guests move only between nodes that are online.", ["node"]);
  if (!(await privilegesOn(api, "/vms")).get("VM.Audit")) {
    const detail = `${api.user} could not tell whether the node is empty. Grant it VM.Audit on /vms.`;
    throw new Problem("A drain must see every guest", detail);
  }
  return node;
}

export async function planDrain(api: Api, name: string, undo: boolean): Promise<DrainPlan> {
  const cluster = await inventory(api);
  const node = await nodeNamed(api, cluster, name);
  const { guests, stuck } = await guestsConcerned(api, cluster, node, undo);
  const isDue = (guest: Guest): boolean =>
    undo ? guest.node !== node && !markFor(tagsOf(guest), guest.vmId, node)?.visitor : guest.node === node;
  const templates = guests.filter(isTemplate);
  const moving = guests.filter((guest) => isDue(guest) && !isTemplate(guest));
  const resting = guests.filter((guest) => !moving.includes(guest));
  const unstarted = resting.filter((guest) => !guest.running && owesStart(guest, node));
  const batches: Move[][] = unstarted.map((guest) => [{ guest, target: guest.node, manner: "restart", warnings: [] }]);
  const targets = undo ? [node] : [...cluster.nodes.keys()].filter((each) => each !== node).sort();
  const planning: Planning = { api, cluster, node, undo, targets, run: newRun(), bound: new Map() };
  for (const batch of await batchesOf(api, inOrder(moving, cluster, node))) {
    const placed = await place(planning, batch);
    if (Array.isArray(placed)) batches.push(placed);
    else stuck.push(...batch.map((guest) => ({ guest, reasons: placed.reasons })));
  }
  const settled = resting.filter((guest) => !unstarted.includes(guest) && markFor(tagsOf(guest), guest.vmId, node));
  return { node, undo, batches, stuck, settled, templates: templates.map(({ vmId }) => vmId) };
}

export function owesStart(guest: Guest, node: string): boolean {
  return markFor(tagsOf(guest), guest.vmId, node)?.owesStart ?? false;
}

/** The node's guests, and those that have left it. One that is on a node which is offline cannot be read. */
async function guestsConcerned(api: Api, cluster: Inventory, node: string, undo: boolean) {
  const marked = markedGuests(cluster, node);
  const rows = [...cluster.guests].filter(([vmId, row]) => marked.includes(vmId) || (!undo && row.node === node));
  const stuck: Stuck[] = [];
  const read = rows.map(async ([vmId, row]): Promise<Guest[]> => {
    const at = { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node } as const;
    if (!isOffline(cluster, row.node)) return [(await observe(api, at, "refresh")) ?? []].flat();
    const guest: Guest = { ...emptyGuest(at), config: row.name ? { name: row.name } : {} };
    if (undo) stuck.push({ guest, reasons: [`Its node ${row.node} is offline.`] });
    return [];
  });
  return { guests: (await Promise.all(read)).flat(), stuck };
}

/** First those that an interrupted run left down, and then the largest, which have the fewest places to go. */
function inOrder(guests: readonly Guest[], cluster: Inventory, node: string): Guest[] {
  const size = ({ vmId, running }: Guest): number => (running ? (cluster.guests.get(vmId)?.maxmem ?? 0) : 0);
  const owed = (guest: Guest): number => Number(owesStart(guest, node));
  return [...guests].sort((a, b) => owed(b) - owed(a) || size(b) - size(a) || a.vmId - b.vmId);
}

async function batchesOf(api: Api, guests: readonly Guest[]): Promise<Guest[][]> {
  const batches: Guest[][] = [];
  for (const guest of guests) {
    const { together } = await haRulesOf(api, guest);
    const batch = batches.find(([first]) => first && together.includes(first.vmId));
    if (batch) batch.push(guest);
    else batches.push([guest]);
  }
  return batches;
}

interface Planning {
  readonly api: Api;
  readonly cluster: Inventory;
  readonly node: string;
  readonly undo: boolean;
  readonly targets: readonly string[];
  readonly run: Run;
  /** By VMID, where the guests that were placed before are to go. */
  readonly bound: Map<number, string>;
}

/** The question that a move asks, when it is planned and again just before it is made. */
export function questionFor({ guest, target, manner, widens }: Omit<Move, "warnings">, undo: boolean): Question {
  const power = { runs: manner !== "stopped", boots: manner === "restart", live: manner === "live" };
  return { guest, node: target, ...power, asksManager: true, returns: undo, widensRule: widens !== undefined };
}

/** The gentlest manner in which the guest can go to the node, or what stands in the way of the last that was tried. */
async function gentlest(
  { api, node, undo, bound }: Planning,
  guest: Guest,
  target: string,
): Promise<Fit & Omit<Move, "warnings">> {
  const widens = undo ? undefined : (await homeRule(api, guest, node))?.name;
  const ask = async (manner: Manner) => {
    const move = { guest, target, manner, widens };
    return { ...move, ...(await fitOn(api, { ...questionFor(move, undo), bound })) };
  };
  if (!guest.running) return ask(owesStart(guest, node) ? "restart" : "stopped");
  const live = guest.kind === "qemu" ? await ask("live") : undefined;
  return live && isViable(live) ? live : ask("restart");
}

async function place(planning: Planning, batch: readonly Guest[]): Promise<Move[] | { reasons: string[] }> {
  const { api, targets, run, bound } = planning;
  if (batch.some(({ config }) => config.lock === "suspended"))
    return { reasons: ["Proxmox does not migrate a hibernated VM. Resume it first."] };
  const options = await Promise.all(
    targets.map(async (node) => {
      const fits = await Promise.all(batch.map((guest) => gentlest(planning, guest, node)));
      return { node, fits, ...mergeFits(...fits) };
    }),
  );
  const restarts = (node: string): number =>
    options.find((option) => option.node === node)?.fits.filter(({ manner }) => manner === "restart").length ?? 0;
  const own = await Promise.all(batch.map((guest) => preferencesOf({ api, run, guest }, "shared")));
  const preferences = [fewestDoubts(options), { cost: restarts, chosen: () => {} }, ...own.flat()];
  const viable = options.filter(isViable).map(({ node }) => node);
  const target = pickNode(preferences, viable);
  const chosen = options.find(({ node }) => node === target);
  if (!chosen) {
    const against = options.flatMap(({ node, refusals, missing }) => [
      ...refusals,
      ...missing,
      ...objections(preferences, node),
    ]);
    const reasons = [...new Set(against.map(firstLine))];
    return { reasons: reasons.length > 0 ? reasons : ["The cluster has no other node."] };
  }
  return chosen.fits.map(({ guest, manner, widens, doubts }) => {
    bound.set(guest.vmId, chosen.node);
    const warnings = [...doubts.map(({ summary }) => `${summary}.`), ...memoryWarnings(planning, guest, chosen.node)];
    return { guest, target: chosen.node, manner, widens, warnings };
  });
}

/** It is no refusal, since a node's memory in use includes caches that give way. */
function memoryWarnings({ cluster, bound }: Planning, guest: Guest, target: string): string[] {
  const { maxmem, mem = 0 } = cluster.nodes.get(target) ?? {};
  const arriving = [...bound].filter(([, node]) => node === target).map(([vmId]) => cluster.guests.get(vmId)?.mem ?? 0);
  const short = guest.running && maxmem && arriving.reduce((sum, bytes) => sum + bytes, mem) > maxmem;
  return short ? [`With ${label(guest)}, ${target} would use more memory than it has.`] : [];
}
