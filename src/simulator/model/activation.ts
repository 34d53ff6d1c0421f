/** Whether a node can use a storage now, and how each plugin says that it cannot. */

import { fail } from "../core/errors.ts";
import { splitList } from "../core/text.ts";
import type { Cluster } from "./cluster.ts";
import { isUnreachable } from "./outside.ts";
import { enabledStorage, type Storage } from "./storage.ts";

export function makesDirectory({ options }: Storage): boolean {
  return (options["create-base-path"] ?? options.mkdir) !== "0";
}

/** Whether the node finds nothing where the storage's volumes should be. */
export function isAway(storage: Storage, node: string): boolean {
  const monitors = splitList(storage.options.monhost);
  if (monitors.length > 0 && monitors.every(isUnreachable)) return true;
  return storage.awayOn.has(node) || (storage.lacksDirectory && !makesDirectory(storage));
}

/** The path that `is_mountpoint` names, if nothing is mounted there. The storage's own path and those above it are. */
function missingMount(storage: Storage, node: string): string | undefined {
  const { is_mountpoint: wanted = "no", path = "" } = storage.options;
  if (/^(0|no|off|false)$/i.test(wanted)) return undefined;
  const mountPoint = wanted.startsWith("/") ? wanted : path;
  const holdsPath = `${path}/`.startsWith(mountPoint.replace(/\/*$/, "/"));
  return holdsPath && !storage.unmounted && !isAway(storage, node) ? undefined : mountPoint;
}

function activationProblem(storage: Storage, node: string): string | undefined {
  const { id, type, traits, options } = storage;
  if (type !== "pbs" && isUnreachable(options.server ?? options.portal)) return `storage '${id}' is not online`;
  const unable = `unable to activate storage '${id}' - directory`;
  const mountPoint = missingMount(storage, node);
  if (mountPoint) return `${unable} is expected to be a mount point but is not mounted: '${mountPoint}'`;
  if (!isAway(storage, node)) return undefined;
  if (type === "cephfs" && !storage.awayOn.has(node))
    return `mount error: Job failed. See "journalctl -xe" for details.`;
  if (traits.files) return `${unable} '${options.path ?? `/mnt/pve/${id}`}' does not exist or is unreachable`;
  // Plain LVM activates without its volume group, and then lists nothing.
  if (type === "lvm") return undefined;
  if (type === "lvmthin") return `no such logical volume ${options.vgname}/${options.thinpool}`;
  if (type === "zfspool") {
    const pool = options.pool?.split("/")[0];
    return `could not activate storage '${id}', zfs error: cannot import '${pool}': no such pool available`;
  }
  if (type === "rbd") return "rbd error: rbd: couldn't connect to the cluster!";
  if (type !== "pbs") return `storage '${id}' is not online`;
  const server = `${options.server}:${options.port ?? 8007}`;
  return `${id}: error fetching datastores - 500 Can't connect to ${server} (No route to host)`;
}

/** Whether the node reports figures for the storage. */
export function isActive(storage: Storage, node: string): boolean {
  return storage.isEnabledOn(node) && !isAway(storage, node) && activationProblem(storage, node) === undefined;
}

export function activate(cluster: Cluster, storage: Storage, node: string): void {
  const problem = cluster.isBeingFurnished ? undefined : activationProblem(storage, node);
  if (problem) fail(problem);
}

/** The storage, provided that it is enabled on `node` and can be reached from there. */
export function activeStorage(cluster: Cluster, id: string, node: string): Storage {
  const storage = enabledStorage(cluster, id, node);
  activate(cluster, storage, node);
  return storage;
}
