import { bit, truthy } from "../core/text.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Guest, Summary } from "./guest.ts";

/** How long the real daemon takes over a guest's live status. */
export const STATUS_COST_MS = 30;

const PERIOD_MS = 10_000;
const EXPIRY_MS = 300_000;

interface Sample extends Summary {
  readonly template: boolean;
  readonly startedAt: number | undefined;
}

/**
 * What pvestatd last reported of each VMID, which is what the cluster-wide lists show.
 * A sample outlives its guest, so a new guest with an old ID first appears under its predecessor's name.
 */
export class Statistics {
  readonly #cluster: Cluster;
  readonly #samples = new Map<number, Sample>();
  readonly #changed = new Set<number>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Has the next round look at this guest. Rounds that would find nothing new are skipped. */
  touch(vmid: number): void {
    const { clock } = this.#cluster;
    if (this.#changed.size === 0) clock.after(PERIOD_MS - (clock.now() % PERIOD_MS), () => this.refresh());
    this.#changed.add(vmid);
  }

  refresh(): void {
    for (const vmid of this.#changed) {
      const guest = this.#cluster.guests.get(vmid);
      if (!guest) continue;
      const summary = guest.kind.summary(guest, this.#cluster.node(guest.node));
      this.#samples.set(vmid, {
        ...summary,
        template: truthy(guest.config.values.template),
        startedAt: guest.run?.startedAt,
      });
    }
    this.#changed.clear();
  }

  /** A guest's row in `/cluster/resources` and among a pool's members, without the keys read from its configuration. */
  row({ kind, vmid, node }: Guest): Record<string, unknown> {
    const { clock, pve } = this.#cluster;
    const identity = { id: `${kind.type}/${vmid}`, type: kind.type, vmid, node };
    const { online, since } = this.#cluster.node(node);
    const sample = this.#samples.get(vmid);
    if (!sample || (!online && clock.now() - since > EXPIRY_MS)) return { ...identity, status: "unknown" };
    const { name, cpus, maxmem, maxdisk, template, startedAt } = sample;
    const sampledAt = clock.now() - (clock.now() % PERIOD_MS);
    return {
      ...identity,
      name,
      status: startedAt === undefined ? "stopped" : "running",
      uptime: startedAt === undefined ? 0 : Math.max(0, Math.floor((sampledAt - startedAt) / 1000)),
      template: bit(template),
      maxcpu: cpus,
      maxmem,
      maxdisk,
      ...{ cpu: 0, mem: 0, disk: 0, diskread: 0, diskwrite: 0, netin: 0, netout: 0 },
      memhost: pve === 9 ? 0 : undefined,
    };
  }
}
