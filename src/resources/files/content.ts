import { inventory, isOffline, type Storage, storagesOn } from "../../guest/cluster/inventory.ts";
import { readOrKeep, removeUnlessGone, warnUnseen } from "../../objects/absence.ts";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { ifStorageHidden } from "../../pve/privileges.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Operation } from "../../schema/resource.ts";
import { noteMount, requireMounted, storageStatus } from "./mounts.ts";

/** A file or a disk on a storage, as seen from one node. */
export interface Place {
  readonly node: string;
  /** The volume ID, such as `local:iso/tools.iso`. */
  readonly id: string;
}

export interface Stored {
  readonly volid: string;
  readonly size: number;
  /** The server tells only the room that it takes, as for an inactive qcow2 volume on LVM. `size` is then too large. */
  readonly approximate?: boolean;
  readonly format: string;
  readonly content?: string;
  readonly vmid?: number;
}

type Listed = Omit<Stored, "size"> & { readonly size?: number; readonly "approximate-size"?: number };

/** What a resource calls its node and its storage, for errors. */
export interface Spelling {
  readonly node: string;
  readonly storage: string;
}

export function splitId(id: string): { storage: string; folder: string; name: string } {
  const [, storage = "", folder = "", name = ""] = /^([^:]*):(?:([^/]*)\/)?(.*)$/s.exec(id) ?? [];
  return { storage, folder, name };
}

export function contentPath(node: string, storage: string): string {
  return apiPath`/nodes/${node}/storage/${storage}/content`;
}

function volumePath({ node, id }: Place): string {
  return contentPath(node, splitId(id).storage) + apiPath`/${id}`;
}

/** Keeps a listing to the few entries of the same kind or owner. */
function filterFor(id: string): Params {
  const { folder, name } = splitId(id);
  if (/^[a-z]+$/.test(folder)) return { content: folder };
  return { vmid: /^\d+$/.test(folder) ? folder : /^\w+?-(\d+)-/.exec(name)?.[1] };
}

/** What the storage shows of it. A listing hides what the caller may not see, so what it lacks is asked for by name. */
export async function findStored(api: Api, place: Place, age: "shared" | "fresh"): Promise<Stored | undefined> {
  const [path, filter] = [contentPath(place.node, splitId(place.id).storage), filterFor(place.id)];
  const listing = age === "shared" ? api.shared<Stored[]>(path, filter) : api.get<Stored[]>(path, filter);
  const all = await listing.catch((error: unknown) => {
    // Whatever keeps a storage from listing its content, even the loss of its definition, leaves the data where it is.
    throw hasCode(error, "absent", "failed") ? new PveError("unavailable", error.message, error.facts) : error;
  });
  // Each type of storage has its own words for a missing volume.
  const listed: Listed | undefined = all.find(({ volid }) => volid === place.id);
  const own =
    listed?.size === undefined ? await unless(api.get<Stored>(volumePath(place)), "absent", "failed") : undefined;
  const found = listed ?? own;
  const size = own?.size ?? listed?.size;
  const approximate = size === undefined;
  return found && { ...found, volid: place.id, size: Number(size ?? listed?.["approximate-size"] ?? 0), approximate };
}

/** The same, but undefined is proof of absence. An LVM storage whose volume group is away lists nothing, with no error. */
async function findOrProveGone(api: Api, place: Place, age: "shared" | "fresh"): Promise<Stored | undefined> {
  const found = await findStored(api, place, age);
  if (found) return found;
  const { storage } = splitId(place.id);
  const status = await storageStatus(api, place.node, storage);
  if (Number(status.active) === 1) return undefined;
  throw new PveError("unavailable", `Storage ${storage} is not active on ${place.node}`);
}

/** A resource's `read`: null if it is gone, and nothing new while it cannot be seen. */
export function readStored<S extends object>(
  op: Operation<unknown>,
  api: Api,
  place: Place,
  describe: (stored: Stored) => Partial<S>,
): Promise<Partial<S> | null> {
  return readOrKeep<S>(api, place.id, async () => {
    const [cluster, { storage }] = [await inventory(api), splitId(place.id)];
    if (isOffline(cluster, place.node)) {
      warnUnseen(api, place.id, `Node ${place.node} is offline.`);
      return {};
    }
    const stored = await findOrProveGone(api, place, "shared");
    if (stored) noteMount(op, cluster, place.node, storage);
    else await requireMounted(op, api, place.node, storage);
    return stored && describe(stored);
  });
}

/** Distributed storage lists a new file late. */
export async function awaitStored(api: Api, place: Place): Promise<Stored> {
  return api.within(30_000).until(`${place.id} to appear on its storage`, () => findStored(api, place, "fresh"));
}

/** `owner` is the operation of the resource that the file is, which knows where it was last seen. */
export async function deleteStored(api: Api, place: Place, owner?: Operation<unknown>): Promise<void> {
  const { storage } = splitId(place.id);
  const gone = async (): Promise<boolean> => !(await findOrProveGone(api, place, "fresh"));
  try {
    if (owner) await requireMounted(owner, api, place.node, storage);
    await removeUnlessGone(api.task("DELETE", volumePath(place), undefined, { happened: gone }), gone);
  } catch (error) {
    if (!hasCode(error, "absent") || error.facts.reason !== `storage '${storage}' does not exist`) throw error;
    api.caller.warn(
      `${place.id} was not deleted`,
      `The cluster no longer has the storage ${storage}. The resource leaves the state, and its data stays wherever that storage kept it.`,
    );
  }
}

/** The storage, if the node has it and it takes one of these kinds of content. */
export async function usableStorage(
  api: Api,
  node: string,
  id: string,
  kinds: readonly string[],
  names: Spelling,
): Promise<Storage> {
  const [{ nodes }, all] = await Promise.all([inventory(api), storagesOn(api, node)]);
  if (!nodes.has(node)) {
    throw new Problem(
      `There is no node ${JSON.stringify(node)}`,
      `Set ${names.node} to one of: ${[...nodes.keys()].sort().join(", ")}.`,
      [names.node],
    );
  }
  const fitting = all.filter(({ content }) => kinds.some((kind) => content.includes(kind)));
  const storage = fitting.find((each) => each.id === id);
  if (storage) return storage;
  const others = `The storages on ${node} that take ${kinds[0]} content, and that ${api.user} can see: ${fitting.map((each) => each.id).join(", ") || "none"}.`;
  const found = all.find((each) => each.id === id);
  if (!found) {
    const detail = `Check ${names.storage}. ${others}${await ifStorageHidden(api, id)}`;
    throw new Problem(`Node ${node} has no storage ${JSON.stringify(id)}`, detail, [names.storage]);
  }
  const enable = `If ${id} is of a type that can, enable it: pvesm set ${id} --content ${[...found.content, kinds[0]].join(",")}`;
  throw new Problem(`Storage ${id} does not take ${kinds[0]} content`, `Check ${names.storage}. ${others}\n${enable}`, [
    names.storage,
  ]);
}

/** Runs a check at plan, where what is missing may yet be made by this run. */
export async function warnUnless(check: Promise<unknown>, report: Reporter): Promise<void> {
  try {
    await check;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    report.warn(error.summary, `${error.detail}\nThe apply will fail unless this run changes that first.`, error.path);
  }
}

/** What an import ID names: `node/volume`, or the volume alone where that leaves no doubt. */
export async function locate(api: Api, importId: string, example: string): Promise<Place & { stored: Stored }> {
  const [, node, id] = /^(?:([^/:]+)\/)?([^/:]+:.+)$/.exec(importId) ?? [];
  if (!id)
    throw new Problem(
      `${JSON.stringify(importId)} is not an import ID`,
      `Write the node and the volume ID, such as ${example}.`,
    );
  const found: (Place & { stored: Stored })[] = [];
  const cluster = await inventory(api);
  for (const each of node ? [node] : [...cluster.nodes.keys()].filter((name) => !isOffline(cluster, name)).sort()) {
    const storage = (await storagesOn(api, each)).find((storage) => storage.id === splitId(id).storage);
    const stored = (node || storage) && (await findStored(api, { node: each, id }, "fresh"));
    if (stored) found.push({ node: each, id, stored });
    if (stored && storage?.shared) break;
  }
  const [first, second] = found;
  if (!first) {
    const detail = `An import ID looks like ${example}.${await ifStorageHidden(api, splitId(id).storage)}`;
    throw new Problem(`There is no ${id}${node ? ` on ${node}` : ""}`, detail);
  }
  if (second)
    throw new Problem(
      `${id} is on several nodes`,
      `Name one: ${found.map((each) => `${each.node}/${id}`).join(" or ")}.`,
    );
  return first;
}
