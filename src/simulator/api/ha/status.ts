/** The rows of `/cluster/ha/status/current`. */
import type { Call } from "../../core/route.ts";
import { bit } from "../../core/text.ts";
import { type HaResource, haResources, serviceId } from "../../guests/ha.ts";
import type { Cluster, ClusterNode } from "../../model/cluster.ts";

/** As Perl prints a time: `Wed Dec 30 10:22:11 2026`. */
function localtime(seconds: number): string {
  const [weekday, day, month, year, time] = new Date(seconds * 1000).toUTCString().split(/,? /);
  return `${weekday} ${month} ${String(Number(day)).padStart(2)} ${time} ${year}`;
}

function serviceRow(cluster: Cluster, vmid: number, resource: HaResource): unknown {
  const { state = "queued", options } = resource;
  const [sid, node] = [serviceId(vmid, resource), cluster.guests.get(vmid)?.node];
  return {
    id: `service:${sid}`,
    type: "service",
    sid,
    node,
    status: `${sid} (${node}, ${state})`,
    state,
    crm_state: resource.state,
    request_state: options.state ?? "started",
    group: options.group,
    comment: options.comment,
    max_restart: Number(options.max_restart ?? 1),
    max_relocate: Number(options.max_relocate ?? 1),
    failback: cluster.pve === 9 ? Number(options.failback ?? 1) : undefined,
  };
}

function nodeRow(cluster: Cluster, { name, online, maintenance }: ClusterNode): unknown {
  const timestamp = cluster.clock.epoch();
  const liveness = online ? "active" : "old timestamp - dead?";
  const watchdog = cluster.pve === 9 ? [`watchdog ${online ? "active" : "standby"}`] : [];
  const details = [maintenance ? "maintenance mode" : liveness, ...watchdog, localtime(timestamp)];
  return { id: `lrm:${name}`, type: "lrm", node: name, status: `${name} (${details.join(", ")})`, timestamp };
}

function fencingRow(node: string, armed: boolean): unknown {
  const status = armed ? "armed (CRM watchdog active)" : "standby (CRM watchdog standby)";
  return { id: "fencing", type: "fencing", node, status, "armed-state": armed ? "armed" : "standby" };
}

export function status({ cluster, node: local }: Call): unknown[] {
  const quorum = {
    id: "quorum",
    type: "quorum",
    node: local.name,
    status: cluster.quorate ? "OK" : `No quorum on node '${local.name}'!`,
    quorate: bit(cluster.quorate),
  };
  const resources = [...haResources(cluster)];
  const nodes = [...cluster.nodes.values()];
  const hasManager = resources.length > 0 || nodes.some((node) => node.maintenance);
  const master = (hasManager && nodes.find((node) => node.online)?.name) || local.name;
  const fencing = cluster.pve === 9 ? [fencingRow(master, hasManager)] : [];
  if (!hasManager) return [quorum, ...fencing];
  const timestamp = cluster.clock.epoch();
  return [
    quorum,
    { id: "master", type: "master", node: master, status: `${master} (active, ${localtime(timestamp)})`, timestamp },
    ...fencing,
    ...nodes.map((node) => nodeRow(cluster, node)),
    ...resources.map(([vmid, resource]) => serviceRow(cluster, vmid, resource)),
  ];
}
