/** Tells whether the cluster's list of guests is whole. Proxmox leaves out, unsaid, those that the login may not see. */
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { inventory, isOffline, storagesOn } from "./inventory.ts";
import { isFree } from "./observe.ts";

/** Whether the login's privileges reach every guest. They do not show a `NoAccess` on a guest or a pool. */
export async function mayAuditAllGuests(api: Api): Promise<boolean> {
  if (!(await privilegesOn(api, "/vms")).get("VM.Audit")) return false;
  const byPath = await api.shared<Record<string, object>>("/access/permissions");
  return Object.entries(byPath).every(([path, held]) => !/^\/vms\/\d+$/.test(path) || "VM.Audit" in held);
}

/**
 * A path on which the login lacks `VM.Audit`, and that may hide a guest. One behind `NoAccess` gives itself away by
 * that grant, if the login may read it, or by a volume with its VMID on one of the nodes.
 */
export async function hidingPath(api: Api, nodes: readonly string[]): Promise<string | undefined> {
  if (!(await mayAuditAllGuests(api))) return "/vms";
  const [cluster, denied] = await Promise.all([inventory(api), deniedPaths(api)]);
  const owners = await Promise.all(
    nodes.filter((node) => !isOffline(cluster, node)).map((node) => ownersOn(api, node)),
  );
  for (const path of new Set([...denied, ...owners.flat().map((vmId) => `/vms/${vmId}`)])) {
    const vmId = Number(/^\/vms\/(\d+)$/.exec(path)?.[1]);
    if (vmId && (cluster.guests.has(vmId) || (await isFree(api, vmId)))) continue;
    const held = await privilegesOn(api, path);
    // A pool on which the login has any role takes nothing from what it has on its guests.
    if (vmId ? !held.has("VM.Audit") : held.size === 0 && (await deniesLogin(api, path))) return path;
  }
  return undefined;
}

async function deniedPaths(api: Api): Promise<string[]> {
  const grants = await unless(api.shared<{ path: string; roleid: string }[]>("/access/acl"), "forbidden");
  return (grants ?? []).flatMap(({ path, roleid }) =>
    roleid === "NoAccess" && /^\/(?:vms|pool)\//.test(path) ? [path] : [],
  );
}

/** Whether the login has nothing on a pool because of the grant there, and not because it has nothing on any pool. */
async function deniesLogin(api: Api, pool: string): Promise<boolean> {
  const above = await privilegesOn(api, pool.replace(/\/[^/]+$/, ""));
  return [...above.values()].includes(true);
}

/** A login that may delete volumes from a storage is shown all that it holds. */
async function ownersOn(api: Api, node: string): Promise<number[]> {
  const lists = (await storagesOn(api, node)).flatMap(({ id, content }) =>
    content
      .filter((kind) => kind === "images" || kind === "rootdir")
      .map((kind) => api.shared<{ vmid?: number }[]>(apiPath`/nodes/${node}/storage/${id}/content`, { content: kind }))
      .map((list) => unless(list, "forbidden", "unavailable", "failed", "absent")),
  );
  return (await Promise.all(lists)).flatMap((rows = []) => rows.flatMap(({ vmid }) => (vmid ? [Number(vmid)] : [])));
}
