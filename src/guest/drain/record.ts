/**
 * How a drain is recorded on the server. Each guest of the node gets a tag, which any login that sees the guest can read,
 * also while the node is down. The node's notes get a line too, for a node that has no guest to tell of it.
 * Both are stored formats.
 */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { isUnknown } from "../../schema/values.ts";
import { type Inventory, inventory } from "../cluster/inventory.ts";
import type { Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { fieldsOf, tagsOf, withMarks } from "../tags.ts";

const DRAINED = "drover.drained";

/** A tag such as `drover.drained+pve+100`. It names the VMID, so that a copy of the guest does not count. */
export interface DrainMark {
  /** In lower case. */
  readonly node: string;
  /** The guest was on that node only because an earlier drain had put it there, and does not return to it. */
  readonly visitor: boolean;
  /** The drain has shut the guest down, and is yet to start it. */
  readonly owesStart: boolean;
}

export function drainMarks(tags: readonly string[], vmId: number): DrainMark[] {
  return fieldsOf(tags, DRAINED).flatMap(([node = "", owner, ...flags]) =>
    Number(owner) === vmId ? [{ node, visitor: flags.includes("visitor"), owesStart: flags.includes("start") }] : [],
  );
}

export function markFor(tags: readonly string[], vmId: number, node: string): DrainMark | undefined {
  return drainMarks(tags, vmId).find((mark) => mark.node === node.toLowerCase());
}

/** The guest's tags with a mark for the node, or without one if `change` is undefined. */
export function withDrainMark(
  guest: Guest,
  node: string,
  change: { readonly owesStart?: boolean } | undefined,
): string[] {
  const tags = tagsOf(guest);
  const others = drainMarks(tags, guest.vmId).filter((mark) => mark.node !== node.toLowerCase());
  const first = { node: node.toLowerCase(), visitor: others.some(({ visitor }) => !visitor), owesStart: false };
  const marks = change ? [...others, { ...(markFor(tags, guest.vmId, node) ?? first), ...change }] : others;
  const fields = ({ node, visitor, owesStart }: DrainMark): string[] => [
    ...[node, String(guest.vmId)],
    ...(visitor ? ["visitor"] : []),
    ...(owesStart ? ["start"] : []),
  ];
  return withMarks(tags, DRAINED, marks.map(fields));
}

/** Whether the guest is away from the nodes that it is wanted on because one of them is drained. */
export function isDisplaced(nodes: Desired["nodes"], guest: Guest): boolean {
  if (nodes === undefined || isUnknown(nodes) || nodes.includes(guest.node)) return false;
  return nodes.some((node) => markFor(tagsOf(guest), guest.vmId, node));
}

/** The VMIDs of the guests that carry a mark for the node. */
export function markedGuests({ guests }: Inventory, node: string): number[] {
  const marked = [...guests].filter(
    ([vmId, { tags }]) => tags?.includes(DRAINED) && markFor(splitList(tags), vmId, node),
  );
  return marked.map(([vmId]) => vmId);
}

const NOTE = "This node is drained. `drover drain --undo` ends that.";

export function withoutDrainNote(notes: string): string {
  return notes.includes(NOTE) ? notes.replace(NOTE, "").trimEnd() : notes;
}

const configPath = (node: string): string => apiPath`/nodes/${node}/config`;

interface NodeConfig {
  readonly description?: string;
  readonly digest?: string;
}

/** It costs a request only for a node that has no guests. */
export async function isDrained(api: Api, node: string): Promise<boolean> {
  const cluster = await inventory(api, "earlier");
  if (markedGuests(cluster, node).length > 0) return true;
  const inUse = [...cluster.guests.values()].some((row) => row.node === node && Number(row.template) !== 1);
  if (inUse || cluster.nodes.size < 2) return false;
  const config = await unless(api.shared<NodeConfig>(configPath(node)), "forbidden");
  return config?.description?.includes(NOTE) ?? false;
}

/** Adds or removes the line in the node's notes. False if the login may not, which takes `Sys.Modify` on `/`. */
export async function noteDrain(api: Api, node: string, drained: boolean): Promise<boolean> {
  const write = async (): Promise<void> => {
    const { description = "", digest } = await api.get<NodeConfig>(configPath(node));
    if (description.includes(NOTE) === drained) return;
    const next = drained ? `${description.trimEnd()}\n\n${NOTE}`.trimStart() : withoutDrainNote(description);
    const params = next ? { description: next, digest } : { delete: "description", digest };
    await api.write("PUT", configPath(node), params, { idempotent: true });
  };
  try {
    await write().catch((error: unknown) => (hasCode(error, "conflict") ? write() : Promise.reject(error)));
    return true;
  } catch (error) {
    if (hasCode(error, "forbidden")) return false;
    throw error;
  }
}
