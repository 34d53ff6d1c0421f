/** Which of the nodes that can take a guest it should go to. */

import type { Api } from "../../pve/api.ts";
import { parseSize, UNITS } from "../../pve/formats/size.ts";
import type { Notice } from "../diff/steps.ts";
import { spread } from "../group/spread.ts";
import type { Guest } from "../guest.ts";
import type { Desired, Policy } from "../intent.ts";
import type { Run } from "../job.ts";
import { driveText, wishedText } from "../wishes.ts";
import { type Age, type Inventory, inventory } from "./inventory.ts";

/** A guest that needs a node. One that no resource speaks for, as in a drain, has no intent. */
export interface Placing {
  readonly api: Api;
  readonly run: Run;
  /** As it is now, or as its source would make it. */
  readonly guest: Guest;
  readonly desired?: Desired;
  readonly policy?: Policy;
}

/** One say in the choice of a node. Its members do not wait, so that guests which are placed at once count each other. */
export interface Preference {
  /** Why the guest must not go there. */
  forbids?(node: string): Notice | undefined;
  /** The node with the lowest wins. */
  cost(node: string): number;
  /** Notes the choice for the guests that this run places later. */
  chosen(node: string): void;
}

/** The preferences of a guest. A later one only decides between nodes that the earlier ones find equal. */
export async function preferencesOf(placing: Placing, age: Age): Promise<Preference[]> {
  const cluster = await inventory(placing.api, age);
  return [roomForDisks(placing, cluster), ...(await spread(placing)), mostFreeMemory(placing, cluster)];
}

function promise({ promised }: Run, key: string, bytes: number): void {
  promised.set(key, (promised.get(key) ?? 0) + bytes);
}

function roomForDisks({ run, desired }: Placing, cluster: Inventory): Preference {
  const disks = Object.values(desired?.keys ?? {}).flatMap((wish) => {
    const [storage, size] = [driveText(wish, "storage"), driveText(wish, "size")];
    return storage && size ? [{ storage, bytes: Number(size) }] : [];
  });
  const hasRoom = (place: string, bytes: number): boolean => {
    const { maxdisk, disk = 0 } = cluster.storages.get(place) ?? {};
    return !maxdisk || maxdisk - disk - (run.promised.get(place) ?? 0) >= bytes;
  };
  return {
    cost: (node) => (disks.every(({ storage, bytes }) => hasRoom(`${node}/${storage}`, bytes)) ? 0 : 1),
    chosen: (node) => {
      for (const { storage, bytes } of disks) promise(run, `${node}/${storage}`, bytes);
    },
  };
}

function mostFreeMemory({ run, guest, desired }: Placing, cluster: Inventory): Preference {
  const wish = desired?.keys.memory;
  const memory = wishedText(wish) ?? wishedText(wish, "current") ?? guest.config.memory?.replace("current=", "");
  return {
    cost: (node) => -freeMemory(run, cluster, node),
    chosen: (node) => promise(run, node, parseSize(memory ?? "", "M") ?? 512 * UNITS.M),
  };
}

/** Memory in use lags and starts low, so what running guests were given counts if it is more. */
function freeMemory(run: Run, cluster: Inventory, node: string): number {
  const { maxmem = 0, mem = 0 } = cluster.nodes.get(node) ?? {};
  let given = 0;
  for (const [vmId, row] of cluster.guests) {
    if (row.node === node && row.status === "running" && !run.vmIds.has(vmId)) given += row.maxmem ?? 0;
  }
  return maxmem - Math.max(mem, given) - (run.promised.get(node) ?? 0);
}

/** What the preferences have against a node. */
export function objections(preferences: readonly Preference[], node: string): Notice[] {
  return preferences.flatMap((preference) => preference.forbids?.(node) ?? []);
}

/** Takes the best of the nodes that no preference forbids. */
export function pickNode(preferences: readonly Preference[], nodes: readonly string[]): string | undefined {
  let best = nodes.filter((node) => objections(preferences, node).length === 0);
  for (const preference of preferences) {
    const costs = best.map((node) => preference.cost(node));
    best = best.filter((_, index) => costs[index] === Math.min(...costs));
  }
  const [node] = best;
  if (node !== undefined) for (const preference of preferences) preference.chosen(node);
  return node;
}
