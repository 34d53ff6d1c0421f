/** Which guests the HA stack manages. */
import { fail } from "../core/errors.ts";
import type { Call } from "../core/route.ts";
import { type Cluster, slice } from "../model/cluster.ts";
import type { Guest } from "./guest.ts";
import { wakeManager } from "./ha-manager.ts";

export interface HaResource {
  readonly type: "vm" | "ct";
  /** The keys of its entry in `resources.cfg`, as text. */
  readonly options: Record<string, string>;
  /** What the manager reports; undefined until it has seen the resource. */
  state?: string;
  /** A request that the manager has yet to take up. */
  command?: "stop" | { readonly migrateTo: string };
}

/** By VMID. */
export const haResources = slice(() => new Map<number, HaResource>());

/** What the manager reports or, until it has seen the resource, what is requested. */
export function haState(cluster: Cluster, vmid: number): string | undefined {
  const resource = haResources(cluster).get(vmid);
  return resource?.state ?? resource?.options.state;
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

/** Puts a guest under the manager, or takes the given keys into its entry. */
export function configureHa(cluster: Cluster, guest: Guest, options: Record<string, string>): void {
  const resources = haResources(cluster);
  const resource = resources.get(guest.vmid) ?? { type: guest.kind.type === "qemu" ? "vm" : "ct", options: {} };
  Object.assign(resource.options, options);
  resources.set(guest.vmid, resource);
  wakeManager(cluster, guest.vmid);
}

/** Starts the `hastart`, `hastop` or `hamigrate` task, which ends once the request is queued. */
export function queueHaRequest(
  call: Call,
  guest: Guest,
  request: "start" | "stop" | { readonly migrateTo: string },
): string {
  const { cluster } = call;
  const { vmid, kind } = guest;
  return call.task(typeof request === "string" ? `ha${request}` : "hamigrate", vmid, async (task) => {
    const subject = `${kind.label} ${vmid}`;
    task.log(
      typeof request === "string"
        ? `Requesting HA ${request} for ${subject}`
        : `Requesting HA migration for ${subject} to node ${request.migrateTo}`,
    );
    await task.sleep(20);
    const resource = haResources(cluster).get(vmid) ?? fail(`no such resource '${vmid}'`);
    if (resource.state === "error")
      fail(`service '${serviceId(vmid, resource)}' in error state, must be disabled and fixed first`);
    if (request === "start") resource.options.state = "started";
    resource.command = request === "start" ? undefined : request;
    wakeManager(cluster, vmid);
  });
}
