// The run after a killed one finishes what that one began, and doubles nothing.
import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { allGuests, keysLike, makeTemplate, onServer, tokenWith, volumes } from "../support/guests.ts";
import { killedAt } from "../support/kill.ts";
import { CONTAINERS, VMS } from "./dialects.ts";

const CLONE = { name: "web", node: "pve", clone: { name: "debian" }, disks: { scsi1: { size: "2G" } } };
const atTask = ({ path }) => path.includes("/tasks/");
const atStart = ({ path }) => path.endsWith("/status/start");
const atLastWrite = ({ method, params }) => method === "PUT" && params.delete === "description";

describe("a killed creation", () => {
  it.each([...VMS, ...CONTAINERS])("of a $type is finished by the next apply", async ({ type, blank }) => {
    const cluster = await driver();
    const [guest, config] = [cluster.resource(type), blank({ name: "web", node: "pve", running: true })];
    expect(await killedAt(cluster.sim, guest, config, atTask)).toBe(true);
    await guest.apply(config);
    expect(await allGuests(cluster.sim)).toMatchObject([{ vmid: 100 }]);
    const server = onServer(cluster.sim, 100);
    expect(await server.status()).toBe("running");
    expect((await server.config()).description ?? "").not.toContain("Drover");
    await guest.expectEmptyPlan();
  });

  it.each([
    ["while it is cloned", atTask, CLONE],
    ["before its start", atStart, { ...CLONE, vm_id: 100 }],
    ["as it ends", atLastWrite, { ...CLONE, name: null }],
  ])("is finished when it was killed %s", async (_, moment, config) => {
    const cluster = await driver();
    const { sim } = cluster;
    sim.faults.add({ kind: "slow-task", path: "*/clone", ms: 20_000 });
    const vm = cluster.resource("proxmox_vm");
    expect(await killedAt(sim, vm, config, moment)).toBe(true);
    const { text } = await vm.apply(config);
    if (moment !== atTask) expect(text).toMatch(/An interrupted run left VM 100.* unfinished/);
    expect([(await allGuests(sim)).length, (await volumes(sim)).length, vm.state.status]).toEqual([1, 3, "running"]);
    await vm.expectEmptyPlan();
  });

  it("is refused once the configuration has changed, and can be imported", async () => {
    const cluster = await driver();
    const vm = cluster.resource("proxmox_vm");
    await killedAt(cluster.sim, vm, CLONE, atStart);
    const edited = { ...CLONE, memory: "2G" };
    expect((await vm.applyFailing(edited)).text).toMatch(/another configuration[\s\S]*import it with the ID 100/);
    expect(await allGuests(cluster.sim)).toHaveLength(1);
    await vm.import("100");
    expect(vm.state.description).toBeNull();
    await vm.apply(edited);
    expect((await onServer(cluster.sim, 100).config()).description).toBeUndefined();
    await vm.expectEmptyPlan();
  });

  it("on another machine is refused until its time is up", async () => {
    const cluster = await driver();
    const [vm, config] = [cluster.resource("proxmox_vm"), { ...CLONE, timeout: "3s" }];
    await killedAt(cluster.sim, vm, config, atStart);
    const server = onServer(cluster.sim, 100);
    const description = (await server.config()).description.replace(/by=[\da-f]+/, "by=elsewhere");
    await server.set({ description });
    expect((await vm.applyFailing(config)).text).toMatch(/A run on another machine has not finished VM 100/);
    await server.set({ description: description.replace(/until=\d+/, "until=1") });
    await vm.apply(config);
    expect(await allGuests(cluster.sim)).toMatchObject([{ vmid: 100 }]);
  });
});

it("leaves a guest to the living run that is making it", async () => {
  const cluster = await driver();
  const { sim } = cluster;
  sim.faults.add({ kind: "slow-task", path: "*/status/start", ms: 50_000 });
  const first = cluster.create("proxmox_vm", CLONE);
  await expect.poll(() => sim.requests.some(atStart), { timeout: 20_000 }).toBe(true);
  const [second, other] = [await cluster.create("proxmox_vm", CLONE), await first];
  expect([other.state.vm_id, second.state.vm_id]).toEqual([100, 101]);
});

it("gives a clone its template's description, or its own", async () => {
  const cluster = await driver();
  await makeTemplate(cluster.sim, 9100, { description: "Golden\n\nimage" });
  for (const description of [null, "Ours"]) {
    const vm = await cluster.create("proxmox_vm", { clone: { vm_id: 9100 }, power: "stopped", description });
    expect((await onServer(cluster.sim, vm.state.vm_id).config()).description).toBe(description ?? "Golden\n\nimage");
  }
});

it("keeps a clone whose task cannot be followed in the state, and knows it later", async () => {
  const cluster = await driver();
  cluster.sim.faults.add({ kind: "error", status: 403, path: "*/tasks/*/status", times: 2 });
  const vm = cluster.resource("proxmox_vm");
  await vm.applyFailing(CLONE);
  expect([vm.state.vm_id, vm.tainted]).toEqual([100, true]);
  await cluster.sim.settle();
  await vm.apply(CLONE);
  expect(await allGuests(cluster.sim)).toHaveLength(1);
});

describe("a killed update", () => {
  const one = { power: "stopped", description: "Mine", networks: { net0: { bridge: "vmbr0" } } };
  const two = { ...one, networks: { ...one.networks, net1: { bridge: "vmbr0" } } };

  it("owns the card that it added, which goes when its line does", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", one);
    const server = onServer(cluster.sim, 100);
    const afterWrite = ({ path }) =>
      path.endsWith("/pending") && cluster.sim.requests.some(({ params }) => params.net1);
    await killedAt(cluster.sim, vm, two, afterWrite);
    await server.set({ net2: "virtio,bridge=vmbr0" });
    expect(keysLike(await server.config(), /^net/)).toEqual(["net0", "net1", "net2"]);
    await vm.apply(one);
    const config = await server.config();
    expect([keysLike(config, /^net/), config.description]).toEqual([["net0", "net2"], "Mine"]);
    await vm.expectEmptyPlan();
  });

  it("is not prepared for by a login that may not edit the description", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", one);
    await cluster.sim.call("POST", "/access/roles", { roleid: "Cards", privs: "VM.Audit,VM.Config.Network,SDN.Use" });
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/": "Cards" }));
    await vm.apply(two);
    await vm.expectEmptyPlan();
  });
});
