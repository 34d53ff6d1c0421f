import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, onServer, tokenWith, writes } from "../support/guests.ts";

const VM = { clone: { vm_id: 9000 }, wait_for: {} };
const CONTAINER = { image: ARCHIVE, root_disk: { storage: "shared1", size: "1G" }, wait_for: {} };

async function haCluster(pve: 8 | 9 = 9) {
  const cluster = await driver({ pve, timeScale: 0.001 });
  const { sim } = cluster;
  const entries = () => sim.call("GET", "/cluster/ha/resources");
  const placements = async () =>
    (await sim.call("GET", pve === 9 ? "/cluster/ha/rules" : "/cluster/ha/groups")).map((row) => [
      row.nodes,
      row.strict ?? row.restricted,
    ]);
  return { cluster, sim, entries, placements };
}

describe.each([
  { type: "proxmox_vm", base: VM, sid: "vm:100", pve: 9 },
  { type: "proxmox_container", base: CONTAINER, sid: "ct:100", pve: 8 },
] as const)("ha of a $type on Proxmox $pve", ({ type, base, sid, pve }) => {
  it("follows power and placement through the guest's life", async () => {
    const { cluster, sim, entries, placements } = await haCluster(pve);
    const server = onServer(sim, 100);
    const guest = await cluster.create(type, { ...base, node: "pve", ha: { max_restart: 3 } });
    expect(await entries()).toMatchObject([{ sid, state: "started", max_restart: 3 }]);
    expect([await placements(), await server.status()]).toEqual([[["pve", 0]], "running"]);
    expect((await guest.plan(guest.config, { refresh: false })).action).toBe("none");
    await guest.expectEmptyPlan();

    await guest.apply({ ...base, allowed_nodes: ["pve3"], ha: {} });
    await sim.settle();
    expect([await placements(), (await server.row()).node]).toEqual([[["pve3", 1]], "pve3"]);
    expect((await entries())[0].max_restart).toBeUndefined();
    await guest.expectEmptyPlan();

    await guest.apply({ ...guest.config, power: "stopped" });
    await sim.settle();
    expect([(await entries())[0].state, await server.status()]).toEqual(["stopped", "stopped"]);
    await guest.expectEmptyPlan();

    const imported = await cluster.import(type, "100");
    expect(imported.state).toMatchObject({ ha: { max_restart: null }, node: null, allowed_nodes: ["pve3"] });

    await guest.apply({ ...base, node: "pve2" });
    expect([await entries(), await placements(), (await server.row()).node]).toEqual([[], [], "pve2"]);
    await guest.expectEmptyPlan();

    await guest.apply({ ...base, node: "pve2", ha: {} });
    expect([(await entries())[0].state, await server.status()]).toEqual(["started", "running"]);
    await guest.destroy();
    expect([await entries(), await placements()]).toEqual([[], []]);
  });

  it("shows an entry that was changed, ignored or deleted, and mends it", async () => {
    const { cluster, sim, entries, placements } = await haCluster(pve);
    const guest = await cluster.create(type, { ...base, allowed_nodes: ["pve", "pve2"], ha: { max_relocate: 2 } });
    const path = `/cluster/ha/resources/${sid}`;
    for (const [method, params] of [
      ["PUT", { max_relocate: 5 }],
      ["PUT", { state: "ignored" }],
      ["DELETE", {}],
    ] as const) {
      await sim.call(method, path, params);
      await sim.settle();
      expect((await guest.apply()).changed.join()).toContain("ha");
      expect(await entries()).toMatchObject([{ state: "started", max_relocate: 2 }]);
      expect(await placements()).toEqual([["pve,pve2", 1]]);
    }
    await guest.expectEmptyPlan();
  });
});

describe("ha", () => {
  it("shows a disabled entry of a guest that is to be off, unless its power is unmanaged", async () => {
    const { cluster, sim, entries } = await haCluster();
    const guest = await cluster.create("proxmox_vm", { ...VM, ha: {}, power: "stopped" });
    await sim.call("PUT", "/cluster/ha/resources/vm:100", { state: "disabled" });
    await sim.settle();
    expect((await guest.apply()).text).toContain("will no longer be disabled");
    await sim.settle();
    expect([(await entries())[0].state, await onServer(sim, 100).status()]).toEqual(["stopped", "stopped"]);
    await guest.expectEmptyPlan();

    await sim.call("PUT", "/cluster/ha/resources/vm:100", { state: "disabled" });
    await guest.apply({ ...guest.config, power: "unmanaged" });
    expect((await entries())[0].state).toBe("disabled");
    await guest.expectEmptyPlan();
  });

  it("keeps its rules when a replacement with no ha fails", async () => {
    const { cluster, sim } = await haCluster();
    const config = { ...VM, vm_id: 100, node: "pve", ha: {} };
    const guest = await cluster.create("proxmox_vm", config);
    await cluster.create("proxmox_vm", { ...config, vm_id: 101, node: "pve2" });
    const apart = { rule: "apart", type: "resource-affinity", affinity: "negative", resources: "vm:100,vm:101" };
    await sim.call("POST", "/cluster/ha/rules", apart);
    const rules = async () =>
      (await sim.call("GET", "/cluster/ha/rules")).map(({ rule, resources }) => `${rule} ${resources}`).sort();
    const before = await rules();
    guest.tainted = true;
    sim.faults.add({ kind: "error", status: 403, method: "DELETE", path: "/nodes/*/100" });
    await guest.applyFailing({ ...config, ha: null });
    expect(await rules()).toEqual(before);
    await guest.apply(config);
    await guest.expectEmptyPlan();
  });

  it("never starts a guest that is to stay off", async () => {
    const { cluster, sim, entries } = await haCluster();
    const guest = await cluster.create("proxmox_vm", { ...VM, power: "unmanaged", ha: {} });
    await sim.settle();
    expect([(await entries())[0].state, await onServer(sim, 100).status()]).toEqual(["stopped", "stopped"]);
    await onServer(sim, 100).call("POST", "/status/start");
    await sim.settle();
    await guest.expectEmptyPlan();
  });

  it("says that a guest on local storage cannot be recovered", async () => {
    const { cluster } = await haCluster();
    const plan = (storage: string) =>
      cluster.resource("proxmox_vm").plan({ ...VM, disks: { scsi0: { storage } }, ha: {} });
    expect((await plan("local-lvm")).text).toMatch(/could not recover .*\n.*storage: scsi0/);
    expect((await plan("shared1")).text).toBe("");
  });

  it("refuses a placement that someone else's rule contradicts", async () => {
    const { cluster, sim } = await haCluster();
    const guest = await cluster.create("proxmox_vm", { ...VM, ha: {} });
    const rule = { rule: "east", type: "node-affinity", resources: "vm:100", nodes: "pve,pve2,pve3" };
    await sim.call("POST", "/cluster/ha/rules", rule);
    await guest.expectEmptyPlan();
    const { text } = await guest.planFailing({ ...VM, ha: {}, node: "pve" });
    expect(text).toMatch(/\[node\] Both node and east say where/);
  });

  it("makes no guest for a login that cannot give it an entry", async () => {
    const { cluster, sim } = await haCluster();
    Object.assign(cluster.env, await tokenWith(sim, { "/": "PVEVMAdmin,PVEDatastoreUser,PVESDNUser,PVEAuditor" }));
    sim.requests.length = 0;
    const { text } = await cluster.resource("proxmox_vm").applyFailing({ ...VM, ha: {} });
    expect([text, writes(sim)]).toEqual([expect.stringContaining("ha needs the privilege Sys.Console on /"), []]);
  });

  it("is refused for a template, and failback before version 9", async () => {
    const { cluster } = await haCluster(8);
    const refusal = async (config) => (await cluster.resource("proxmox_vm").planFailing(config)).text;
    expect(await refusal({ template: true, ha: {} })).toMatch(/\[ha\].*\n.*template cannot run/);
    expect(await refusal({ ha: { failback: false } })).toContain("ha.failback needs Proxmox VE 9.0");
  });
});
