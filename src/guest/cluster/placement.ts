import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { parseSize, UNITS } from "../../pve/formats/size.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { driveText, type Wishes, wishedText } from "../wishes.ts";
import { diskContent, type Inventory, inventory, isOffline, storagesOn } from "./inventory.ts";

/** The online nodes among those allowed. A name that is no node is an error. */
export async function allowedNodes(
  { api }: Job,
  desired: Desired,
  names: Desired["nodes"] = desired.nodes,
): Promise<string[]> {
  const [pinned, ...others] = names === undefined || isUnknown(names) ? [] : names;
  // With no choice to make, a node that has gone since fails the next request just as well.
  if (pinned && others.length === 0 && (await inventory(api, "earlier")).nodes.get(pinned)?.status === "online")
    return [pinned];
  const cluster = await inventory(api);
  const all = [...cluster.nodes.keys()].sort();
  const wanted = names === undefined || isUnknown(names) ? all : names;
  const stranger = wanted.find((node) => !all.includes(node));
  if (stranger !== undefined) {
    throw new Problem(
      `There is no node ${JSON.stringify(stranger)}`,
      `The cluster's nodes are: ${all.join(", ")}.`,
      desired.paths.nodes,
    );
  }
  return wanted.filter((node) => !isOffline(cluster, node));
}

export function noNodeOnline(desired: Desired): Problem {
  return new Problem("No allowed node is online", "Try again when one is back, or allow another.", desired.paths.nodes);
}

/** What a guest takes of a node: memory, and the space that its new disks ask for by storage. */
interface Demand {
  readonly memory: number;
  readonly space: readonly (readonly [storage: string, bytes: number])[];
}

export function demandOf(keys: Wishes, base: Guest | undefined): Demand {
  const memory =
    wishedText(keys.memory) ?? wishedText(keys.memory, "current") ?? base?.config.memory?.replace("current=", "");
  const space = Object.values(keys).flatMap((wish) => {
    const [storage, size] = [driveText(wish, "storage"), driveText(wish, "size")];
    return storage && size ? [[storage, Number(size)] as const] : [];
  });
  return { memory: parseSize(memory ?? "", "M") ?? 512 * UNITS.M, space };
}

/** Memory in use lags and starts low, so what running guests were given counts if it is more. */
function freeMemory({ run }: Job, cluster: Inventory, node: string): number {
  const { maxmem = 0, mem = 0 } = cluster.nodes.get(node) ?? {};
  let given = 0;
  for (const [vmId, row] of cluster.guests) {
    if (row.node === node && row.status === "running" && !run.vmIds.has(vmId)) given += row.maxmem ?? 0;
  }
  return maxmem - Math.max(mem, given) - (run.promised.get(node) ?? 0);
}

/** Takes the node with room for the disks and the most free memory, counting what this run has already placed. */
export function pickNode(job: Job, cluster: Inventory, nodes: readonly string[], demand: Demand): string | undefined {
  const { promised } = job.run;
  const hasRoom = (node: string): boolean =>
    demand.space.every(([storage, bytes]) => {
      const { maxdisk, disk = 0 } = cluster.storages.get(`${node}/${storage}`) ?? {};
      return !maxdisk || maxdisk - disk - (promised.get(`${node}/${storage}`) ?? 0) >= bytes;
    });
  const ranked = nodes.map((node) => ({ node, room: Number(hasRoom(node)), memory: freeMemory(job, cluster, node) }));
  const best = ranked.sort((a, b) => b.room - a.room || b.memory - a.memory)[0]?.node;
  if (best === undefined) return undefined;
  const promise = (key: string, bytes: number): unknown => promised.set(key, (promised.get(key) ?? 0) + bytes);
  promise(best, demand.memory);
  for (const [storage, bytes] of demand.space) promise(`${best}/${storage}`, bytes);
  return best;
}

/** Where a volume goes when nobody says: beside the guest's first disk, else on the node's usual storage for disks. */
export async function defaultStorage(
  { api }: Job,
  kind: GuestKind,
  keys: Wishes,
  node: string,
  beside: readonly (string | undefined)[],
): Promise<string> {
  const fit = (await storagesOn(api, node))
    .filter(({ content }) => content.includes(diskContent(kind)))
    .map(({ id }) => id);
  const named = Object.values(keys).map((wish) => driveText(wish, "storage"));
  return (
    [...beside, ...named, "local-lvm", "local-zfs"].find((id) => id !== undefined && fit.includes(id)) ??
    fit[0] ??
    "local-lvm"
  );
}
