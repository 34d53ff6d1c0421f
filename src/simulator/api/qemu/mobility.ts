/** What, apart from its volumes, keeps a VM from moving to another node. */
import { fail } from "../../core/errors.ts";
import { sortedEntries } from "../../core/text.ts";
import type { Guest } from "../../guests/guest.ts";
import type { Migration } from "../../guests/migration.ts";
import { hasBridge } from "../../model/cluster.ts";
import { mappingOnNode, mappings } from "../../model/hardware.ts";
import type { Job } from "../../model/tasks.ts";
import { mappingKind } from "./hardware.ts";
import { card, cardKeys, maxCpus } from "./keys.ts";

/** The devices that tie a VM to its node, and those for which a mapping may find a twin elsewhere. */
export function hostDevices({ config, run }: Guest): { local: string[]; mapped: Record<string, { name: string }> } {
  const local: string[] = [];
  const mapped: Record<string, { name: string }> = {};
  for (const [key, value] of sortedEntries(config.values)) {
    if (!/^(ivshmem|(usb|hostpci|serial|parallel|virtiofs)\d+)$/.test(key)) continue;
    if (/^(socket|(host=)?spice(,.*)?)$/i.test(value)) continue;
    const name = (key.startsWith("virtiofs") ? /^(?:.*dirid=)?([^,]+)/ : /mapping=([^,]+)/).exec(value)?.[1];
    if (name) mapped[key] = { name };
    if (!(name && key.startsWith("hostpci") && !run)) local.push(key);
  }
  return { local, mapped };
}

/** The keys of mapped devices that have no twin on `node`. */
export function missingMappings({ cluster }: Job, guest: Guest, node: string): string[] {
  const mapped = Object.entries(hostDevices(guest).mapped);
  return mapped
    .filter(([key, { name }]) => !mappingOnNode(cluster, mappingKind(key), name, node)?.length)
    .map(([key]) => key);
}

export function assertMovable(job: Job, guest: Guest, { target, force }: Migration): void {
  const { local, mapped } = hostDevices(guest);
  const blocking = local.filter((key) => !mapped[key]);
  if (blocking.length > 0 && (guest.run || !force))
    fail(`can't migrate VM which uses local devices: ${blocking.join(", ")}`);
  const missing = missingMappings(job, guest, target);
  if (missing.length > 0) fail(`can't migrate to '${target}': missing mapped devices ${missing.join(", ")}`);
  const movesLive = (key: string, name: string): boolean =>
    key.startsWith("hostpci") && Number(mappings(job.cluster).pci.get(name)?.["live-migration-capable"]) === 1;
  const devices = Object.entries(mapped)
    .filter(([key, { name }]) => !movesLive(key, name))
    .map(([key, { name }]) => `${key}:${name}`);
  if (guest.run && devices.length > 0)
    fail(`can't live migrate running VM which uses following mapped devices: ${devices.join(", ")}`);
}

export function assertStartsOn(job: Job, { run, config: { values } }: Guest, target: string): void {
  const { cpus } = job.cluster.node(target);
  if (run && maxCpus(values) > cpus) fail(`[${target}] MAX ${cpus} vcpus allowed per VM on this node`);
  for (const key of run ? cardKeys(values) : []) {
    const { bridge } = card.parse(values[key]);
    if (bridge && !hasBridge(job.cluster.node(target), bridge)) fail(`[${target}] bridge '${bridge}' does not exist`);
  }
}
