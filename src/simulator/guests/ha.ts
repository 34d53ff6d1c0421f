import { type Cluster, type ClusterNode, slice } from "../model/cluster.ts";

export interface HaResource {
  readonly type: "vm" | "ct";
  /** The keys of its entry in `resources.cfg`, as text. */
  readonly options: Record<string, string>;
  /** What the manager reports; undefined until it has seen the resource. */
  state?: string;
  /** A request that the manager has yet to take up. */
  command?: "stop" | { readonly migrateTo: string };
  /** Where the manager is moving it. */
  target?: string;
  /** The node that it left for that node's maintenance, and returns to. */
  maintenanceNode?: string;
}

/** By VMID. */
export const haResources = slice(() => new Map<number, HaResource>());

/** What the manager reports or, until it has seen the resource, what is requested. */
export function haState(cluster: Cluster, vmid: number): string | undefined {
  const resource = haResources(cluster).get(vmid);
  return resource?.state ?? resource?.options.state;
}

/** What the manager reports of a node. It reports nothing until it has had something to do. */
export function nodeHaState(cluster: Cluster, node: ClusterNode): string | undefined {
  if (node.maintenance) return "maintenance";
  if (![...haResources(cluster).values()].some(({ state }) => state)) return undefined;
  return node.online ? "online" : "unknown";
}

/** Whether power and migration calls go through the manager. */
export function isHaManaged(cluster: Cluster, vmid: number): boolean {
  const resource = haResources(cluster).get(vmid);
  return resource !== undefined && resource.options.state !== "ignored";
}

/** The `ha` member of a guest's status. */
export function haStatus(cluster: Cluster, vmid: number): Record<string, unknown> {
  const resource = haResources(cluster).get(vmid);
  if (!resource || !isHaManaged(cluster, vmid)) return { managed: 0 };
  return { managed: 1, state: resource.state ?? null, group: resource.options.group };
}

export function serviceId(vmid: number, { type }: HaResource): string {
  return `${type}:${vmid}`;
}
