// What someone else does to the guest, between two runs or between a plan and its apply.
import fc from "fast-check";
import { expect } from "vitest";
import { volumes } from "../../support/guests.ts";
import { feature } from "./feature.ts";
import { maybe, type World } from "./world.ts";

const FOREIGN = "shared1:9999/vm-9999-disk-0.raw";
const CONTENT = "/nodes/pve/storage/shared1/content";

export const outside = feature({
  step: fc.record({
    before: maybe(null, "stop", "cores", "unplug", "migrate", "attach", "delete"),
    afterPlan: maybe(null, "stop", "start", "cores", "pending", "unplug", "migrate", "swap"),
  }),
  join: (world) => ({
    setUp: () => world.sim.call("POST", CONTENT, { vmid: 9999, filename: "vm-9999-disk-0.raw", size: "1G" }),
    async before({ before, afterPlan }) {
      await meddle(world, before);
      world.afterPlan = () => meddle(world, afterPlan);
    },
    expectAlways: async () => expect(await world.sim.call("GET", CONTENT, { vmid: 9999 })).toHaveLength(1),
  }),
});

/** Deletes the guest by hand, with its seeds. */
export async function discard(world: World) {
  const { sim, server } = world;
  const isos = (await volumes(sim, "shared1")).filter((name) => name.includes(":iso/"));
  await server.call("POST", "/status/stop").catch(() => {});
  await server.call("DELETE", "", { purge: 1 });
  for (const iso of isos) await sim.call("DELETE", `${CONTENT}/${encodeURIComponent(iso.slice(4))}`);
  world.lose();
}

/** What the server refuses someone else is no concern of ours. */
async function meddle(world: World, kind: string | null) {
  const { server, isVm, guest } = world;
  // The peers' forms are played with no cards and no nodes to choose from.
  if (!kind || !guest.state || (!world.isNative && !["stop", "start", "delete"].includes(kind))) return;
  const target = (await server.row()).node === "pve3" ? "pve" : "pve3";
  // Without any card, a container is told from a successor by the times of tasks, which here are not the host's.
  const keepsMark = isVm || guest.config.networks?.net2;
  const acts = {
    stop: () => server.call("POST", "/status/stop"),
    start: () => server.call("POST", "/status/start"),
    pending: () => server.set(isVm ? { keyboard: "de" } : { tty: 1 }),
    // Another disk takes the place of one that is to go, so the plan cannot have named it.
    swap: async () => {
      const held = await server.config();
      if (!isVm || !held.scsi1 || world.config.disks.scsi1 || (await server.status()) === "running") return;
      await server.call("POST", "/config", { scsi1: "local-lvm:1" });
      world.swapped.add("scsi1");
    },
    cores: () => server.set({ cores: 7 }),
    unplug: async () => (guest.config.networks.net1 && keepsMark ? server.set({ delete: "net1" }) : undefined),
    migrate: () =>
      server.call("POST", "/migrate", { target, ...(isVm ? { online: 1, "with-local-disks": 1 } : { restart: 1 }) }),
    attach: () => server.set(isVm ? { scsi9: FOREIGN } : { mp9: `${FOREIGN},mp=/theirs` }),
    delete: () => discard(world),
  };
  await acts[kind]().catch(() => {});
  await world.sim.settle();
}
