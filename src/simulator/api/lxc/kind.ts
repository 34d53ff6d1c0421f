/** Containers, as the code shared with VMs sees them. */

import { fail } from "../../core/errors.ts";
import { GiB, MiB, parseSize, truthy } from "../../core/text.ts";
import { assertUnlocked, type Guest, type GuestKind, markRunning, markStopped } from "../../guests/guest.ts";
import type { Migration } from "../../guests/migration.ts";
import { hasBridge } from "../../model/cluster.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume } from "../../model/volumes.ts";
import { applyPending } from "./changes.ts";
import { card, isCard } from "./keys.ts";
import { mountsIn, parseMount, printMount, volumesIn } from "./mounts.ts";

const START_MS = 120;
const STOP_MS = 50;

export function assertOperable(guest: Guest, skiplock?: boolean): void {
  if (!skiplock && guest.config.values.lock !== "mounted") assertUnlocked(guest);
}

export async function startContainer(job: Job, guest: Guest, skiplock?: boolean): Promise<void> {
  const { values } = guest.config;
  if (truthy(values.template)) fail("you can't start a CT if it's a template");
  assertOperable(guest, skiplock);
  if (guest.run) return;
  if (truthy(values.unprivileged) && mountsIn(values).some(([, { options }]) => truthy(options.quota))) {
    fail("Quotas are not supported by unprivileged containers.");
  }
  await applyPending(job, guest);
  for (const [, { type, volume }] of mountsIn(values)) if (type === "volume") existingVolume(job, volume);
  await job.sleep(START_MS);
  for (const key of Object.keys(values).filter(isCard)) {
    const { bridge } = card.parse(values[key]);
    if (bridge && hasBridge(job.node, bridge)) continue;
    job.log(bridge ? `bridge '${bridge}' does not exist` : "no bridge configured");
    fail(`startup for container '${guest.vmid}' failed`);
  }
  const hasIdMap = truthy(values.unprivileged) || values.lxc?.includes('"lxc.idmap"');
  for (const [key, { options }] of hasIdMap ? [] : mountsIn(values))
    if (options.idmap) job.warn(`'${key}' - ignoring 'idmap' option unsupported by privileged container`);
  markRunning(job.cluster, guest);
}

/** Pending changes apply as the container stops. */
async function stopContainer(job: Job, guest: Guest): Promise<void> {
  await job.sleep(STOP_MS);
  markStopped(job.cluster, guest);
  await applyPending(job, guest);
}

function assertMovable(_job: Job, { run, config }: Guest, { online }: Migration): void {
  if (run && online) fail("lxc live migration is currently not implemented");
  for (const [key, { type, options }] of mountsIn(config.values)) {
    if (type !== "volume" && options.shared !== "1") fail(`cannot migrate local ${type} mount point '${key}'`);
  }
}

export const container: GuestKind = {
  type: "lxc",
  label: "CT",
  taskPrefix: "vz",
  summary: ({ vmid, config: { values } }, node) => ({
    name: values.hostname ?? `CT${vmid}`,
    cpus: Number(values.cores) || Number(values.cpulimit) || node.cpus,
    maxmem: (Number(values.memory) || 512) * MiB,
    maxdisk: parseSize(parseMount(values.rootfs).options.size) || 4 * GiB,
  }),
  volumes: volumesIn,
  withVolume: (_key, value, volid) => printMount(parseMount(value), volid),
  assertMovable,
  start: startContainer,
  stop: stopContainer,
};
