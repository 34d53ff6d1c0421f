/** What the API asks of the HA manager. */

import { fail } from "../core/errors.ts";
import type { Call } from "../core/route.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Job } from "../model/tasks.ts";
import type { Guest } from "./guest.ts";
import { haResources, isHaManaged, serviceId } from "./ha.ts";
import { wakeManager } from "./ha-manager.ts";
import { affinitiesOf, blockersOn } from "./ha-placement.ts";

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
    if (typeof request === "object") reportAffinities(task, serviceId(vmid, resource), request.migrateTo);
  });
}

/** What `ha-manager migrate` prints, and how it fails, after it has queued the request. */
function reportAffinities(job: Job, sid: string, target: string): void {
  const blockers = blockersOn(job.cluster, sid, target);
  if (blockers.length > 0) {
    job.log(`cannot migrate resource '${sid}' to node '${target}':\n\n`);
    for (const other of blockers)
      job.log(`- resource '${other.sid}' on target node '${target}' in negative affinity with resource '${sid}'`);
    fail(`command 'ha-manager migrate ${sid} ${target}' failed: exit code 2`);
  }
  for (const other of affinitiesOf(job.cluster, sid).together)
    job.log(`also migrate resource '${other}' in positive affinity with resource '${sid}' to target node '${target}'`);
}

/** What the migration preconditions of version 9 say of an HA guest. */
export function haPreconditions(
  cluster: Cluster,
  vmid: number,
): { dependent?: string[]; blockers(node: string): unknown[] } {
  const resource = haResources(cluster).get(vmid);
  if (!resource || !isHaManaged(cluster, vmid) || cluster.pve === 8) return { blockers: () => [] };
  const sid = serviceId(vmid, resource);
  return { dependent: affinitiesOf(cluster, sid).together, blockers: (node) => blockersOn(cluster, sid, node) };
}
