/**
 * Proxmox takes a directory with nothing mounted on it for an empty storage, unless that has `is_mountpoint`. But it
 * then reports the figures of the root file system, so a file remembers that its storage had others.
 */
import { type Inventory, inventory, type Storage } from "../../guest/cluster/inventory.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { PveError, unless } from "../../pve/errors.ts";
import type { Operation } from "../../schema/resource.ts";
import { onOwnFileSystem } from "./private-data.ts";

const DIRECTORIES = ["dir", "btrfs"];

/** The figures of one file system are taken seconds apart, and on ZFS even its size changes with each write. */
const SAME_SIZE = 0.001;
const SAME_USE = 0.1;
const OTHER_SIZE = 0.01;

export interface StorageStatus {
  readonly active?: number;
  readonly total?: number;
  readonly used?: number;
}

export function storageStatus(api: Api, node: string, storage: string): Promise<StorageStatus> {
  return api.shared<StorageStatus>(apiPath`/nodes/${node}/storage/${storage}/status`);
}

/** Undefined if a figure is missing. Those of a node take `Sys.Audit` on it. */
function isWithin(share: number, figure?: number, root?: number): boolean | undefined {
  return Number(figure) && root ? Math.abs(Number(figure) - root) <= share * root : undefined;
}

function note(op: Operation<unknown>, { nodes }: Inventory, node: string, total?: number): void {
  const likeRoot = isWithin(OTHER_SIZE, total, nodes.get(node)?.maxdisk);
  if (likeRoot !== undefined) onOwnFileSystem.write(op, !likeRoot || undefined);
}

/** For a file that a refresh has found. It takes no request. */
export function noteMount(op: Operation<unknown>, cluster: Inventory, node: string, storage: string): void {
  const { plugintype = "", maxdisk } = cluster.storages.get(`${node}/${storage}`) ?? {};
  if (DIRECTORIES.includes(plugintype)) note(op, cluster, node, maxdisk);
}

/** For a file that has just been made, perhaps on a storage too new for the cluster's list. It cannot fail the creation. */
export async function noteNewMount(op: Operation<unknown>, api: Api, node: string, storage: Storage): Promise<void> {
  onOwnFileSystem.write(op, undefined);
  if (!DIRECTORIES.includes(storage.type)) return;
  try {
    note(op, await inventory(api, "earlier"), node, (await storageStatus(api, node, storage.id)).total);
  } catch (error) {
    if (!(error instanceof PveError)) throw error;
  }
}

/** Stops the word of a storage from counting while its file system is away. */
export async function requireMounted(op: Operation<unknown>, api: Api, node: string, storage: string): Promise<void> {
  if (!onOwnFileSystem.read(op)) return;
  // A storage that has no figures to give fails the caller's own request too.
  const { total, used } =
    (await unless(storageStatus(api, node, storage), "absent", "invalid", "failed", "unavailable", "forbidden")) ?? {};
  const root = (await inventory(api)).nodes.get(node);
  if (!isWithin(SAME_SIZE, total, root?.maxdisk) || !isWithin(SAME_USE, used, root?.disk)) return;
  throw new PveError(
    "unavailable",
    `Storage ${storage} seems not to be mounted on ${node}: it had a file system of its own, and now shows the root file system. ` +
      "Mount it, and set is_mountpoint on the storage. If that file system is gone for good, remove the resource from the state.",
  );
}
