/** What the API asks of the HA manager. */
import { fail } from "../core/errors.ts";
import type { Call } from "../core/route.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Guest } from "./guest.ts";
import { haResources, serviceId } from "./ha.ts";
import { wakeManager } from "./ha-manager.ts";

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
