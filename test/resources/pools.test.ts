import { describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const POOL = "proxmox_virtual_environment_pool";

const pool = async (sim: Simulator, poolid: string) =>
  (await sim.call<{ members: Record<string, unknown>[] }[]>("GET", "/pools", { poolid }))[0];

async function setup(sim: Simulator) {
  for (const poolid of ["blue", "blue/inner"]) await sim.call("POST", "/pools", { poolid });
  for (const vmid of [100, 101]) await sim.call("POST", "/nodes/pve/qemu", { vmid });
}

describeLifeCycle(POOL, {
  setup: (sim) => sim.call("POST", "/pools", { poolid: "blue" }),
  view: (sim, state) => pool(sim, state.pool_id),
  config: { pool_id: "red" },
  samples: { pool_id: "blue/nested", comment: "Red team" },
});

describeLifeCycle("proxmox_pool", {
  view: (sim, state) => pool(sim, state.poolid),
  config: { poolid: "red" },
  samples: { poolid: "green", comment: sample("Red team").or("") },
  clientSide: { timeouts: "It only bounds the requests." },
});

describeLifeCycle("proxmox_pool_membership", {
  setup,
  async view(sim, { pool_id, vm_id, storage_id }) {
    const member = (await pool(sim, pool_id))?.members.find(
      (each) => each.vmid === vm_id || each.storage === storage_id,
    );
    return member && { pool_id, id: member.id };
  },
  config: { pool_id: "blue", vm_id: 100 },
  samples: { pool_id: "blue/inner", vm_id: 101, storage_id: sample("shared1", { with: { vm_id: null } }) },
});

describe("a pool's members", () => {
  it("show in the pool and its data source, and cause no change", async () => {
    const cluster = await driver();
    await setup(cluster.sim);
    const red = await cluster.create(POOL, { pool_id: "red" });
    await cluster.sim.call("PUT", "/pools", { poolid: "blue", vms: 100 });
    await cluster.create("proxmox_pool_membership", { pool_id: "red", vm_id: 100 });
    const members = [{ id: "qemu/100", type: "qemu", node_name: "pve", vm_id: 100, datastore_id: "" }];
    expect((await red.expectEmptyPlan()).prior.members).toEqual(members);
    expect((await cluster.data(POOL, { pool_id: "red" })).members).toEqual(members);
    expect((await cluster.data(`${POOL}s`)).pool_ids).toEqual(["blue", "blue/inner", "red"]);
  });

  it("cannot be a VMID that no guest has", async () => {
    const cluster = await driver();
    await setup(cluster.sim);
    const { text } = await cluster.resource("proxmox_pool_membership").applyFailing({ pool_id: "blue", vm_id: 555 });
    expect(text).toMatch(/\[vm_id\] There is no guest 555/);
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 555 });
    expect((await pool(cluster.sim, "blue"))?.members).toEqual([]);
  });
});

describe("Telmate's pool", () => {
  it("gives up at its timeout", async () => {
    const cluster = await driver();
    cluster.sim.faults.add({ kind: "595", path: "/pools", times: 1000 });
    const { text } = await cluster
      .resource("proxmox_pool")
      .applyFailing({ poolid: "red", timeouts: { create: "50ms" } });
    expect(text).toMatch(/time/i);
  });
});
