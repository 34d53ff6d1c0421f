/** Rows that `/cluster/resources`, `/nodes` and pools share. */

import { bit, GiB } from "../../core/text.ts";
import { isActive } from "../../model/activation.ts";
import type { ClusterNode } from "../../model/cluster.ts";
import { ROOT_FILE_SYSTEM, type Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";

export interface NodeUsage {
  readonly cpu: number;
  readonly maxcpu: number;
  readonly mem: number;
  readonly maxmem: number;
  readonly disk: number;
  readonly maxdisk: number;
  readonly uptime: number;
}

/** A node uses 1 GiB itself, and all the memory of its running guests. */
export function nodeUsage({ cluster }: Job, node: ClusterNode): NodeUsage {
  let mem = GiB;
  for (const guest of cluster.guests.values()) {
    if (guest.run && guest.node === node.name) mem += guest.kind.summary(guest, node).maxmem;
  }
  const uptime = 3600 + Math.floor((cluster.clock.now() - node.since) / 1000);
  return {
    cpu: 0,
    maxcpu: node.cpus,
    mem: Math.min(mem, node.memory),
    maxmem: node.memory,
    disk: ROOT_FILE_SYSTEM.used,
    maxdisk: ROOT_FILE_SYSTEM.total,
    uptime,
  };
}

export function nodeRow(job: Job, node: ClusterNode): Record<string, unknown> {
  const row = { id: `node/${node.name}`, type: "node", node: node.name };
  if (!node.online) return { ...row, status: "offline" };
  const usage = job.caller.can(`/nodes/${node.name}`, "Sys.Audit") ? nodeUsage(job, node) : {};
  return { ...row, status: "online", level: "", ...usage };
}

export function storageRow(storage: Storage, node: ClusterNode): Record<string, unknown> {
  const { total, used } = storage.usage(node.name);
  return {
    id: `storage/${node.name}/${storage.id}`,
    type: "storage",
    node: node.name,
    storage: storage.id,
    plugintype: storage.type,
    content: storage.content.join(","),
    shared: bit(storage.shared),
    ...(node.online && isActive(storage, node.name)
      ? { status: "available", disk: used, maxdisk: total }
      : { status: "unknown" }),
  };
}
