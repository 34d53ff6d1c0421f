import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { driveText, type Wishes } from "../wishes.ts";
import { diskContent, inventory, storagesOn } from "./inventory.ts";

/** The nodes that are allowed, online or not. A name that is no node is an error. */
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
  return [...wanted];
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
