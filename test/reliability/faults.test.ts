// Ordinary faults of a busy cluster. Each is met in one run that succeeds, with no second VM and no second disk.
import { describe, expect, it, vi } from "vitest";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { ARCHIVE, allGuests, asRoot, keysLike, onServer, parts, volumes } from "../support/guests.ts";

const WANTED = {
  name: "web",
  node: "pve",
  clone: { name: "debian" },
  disks: { scsi0: { size: "20G" }, scsi1: { size: "5G" } },
};

describe("a fault while a VM is cloned, grown and given a disk", () => {
  it.each([
    ["596 while polling the task", { kind: "596", path: "*/tasks/*/status", times: 3 }],
    ["595 before the clone", { kind: "595", path: "*/clone" }],
    ["a lost reply to the clone", { kind: "lost-reply", path: "*/clone" }],
    ["a clone that was lost before it arrived", { kind: "lost-reply", path: "*/clone", performed: false }],
    ["no worker for the clone", { kind: "no-worker", path: "*/clone" }],
    ["a lost reply to the new disk", { kind: "lost-reply", method: "POST", path: "*/config" }],
    ["no worker for the new disk", { kind: "no-worker", method: "POST", path: "*/config" }],
    ["a lost reply to the resize", { kind: "lost-reply", path: "*/resize" }],
    ["a truncated reply to the start", { kind: "truncated", path: "*/status/start" }],
  ] as const)("comes through %s", async (_, fault) => {
    const cluster = await driver();
    const armed = cluster.sim.faults.add(fault);
    const vm = await cluster.create("proxmox_vm", WANTED);
    const server = onServer(cluster.sim, vm.state.vm_id);
    const config = await server.config();
    expect(armed.hits).toBeGreaterThan(0);
    expect([(await allGuests(cluster.sim)).length, (await volumes(cluster.sim)).length]).toEqual([1, 3]);
    expect([parts(config.scsi0).size, parts(config.scsi1).size, keysLike(config, /^unused/)]).toEqual([
      "20G",
      "5G",
      [],
    ]);
    expect(await server.status()).toBe("running");
    await vm.expectEmptyPlan();
  });

  it("outlasts a held lock on the storage", async () => {
    const cluster = await driver({ timeScale: 0.001 });
    cluster.sim.faults.holdLock({ storage: "local-lvm" }, 400_000);
    const vm = await cluster.create("proxmox_vm", WANTED);
    expect([(await allGuests(cluster.sim)).length, (await volumes(cluster.sim)).length]).toEqual([1, 3]);
    await vm.expectEmptyPlan();
  });
});

describe.each([
  ["proxmox_vm", "qemu", { name: "web" }],
  ["proxmox_container", "lxc", { name: "web", image: ARCHIVE }],
])("a fault while creating a %s", (type, kind, config) => {
  it("does not take a stranger for its own after a lost reply", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    sim.faults.add({ kind: "lost-reply", method: "POST", path: `*/${kind}`, performed: false });
    sim.faults.add({ kind: "reply", path: "/cluster/nextid", body: '{"data":"100"}' });
    const source = kind === "lxc" ? { ostemplate: ARCHIVE, rootfs: "local-lvm:1", hostname: "web" } : { name: "web" };
    await sim.call("POST", `/nodes/pve/${kind}`, { vmid: 100, ...source });
    const stranger = await onServer(sim, 100).config();
    const guest = await cluster.create(type, { ...config, node: "pve" });
    expect([guest.state.vm_id, await onServer(sim, 100).config()]).toEqual([101, stranger]);
  });

  it("does not record the empty guest that a missing worker leaves", async () => {
    const cluster = await driver();
    cluster.sim.faults.add({ kind: "no-worker", method: "POST", path: `*/${kind}` });
    const guest = cluster.resource(type);
    expect((await guest.apply(config)).text).toMatch(/empty, locked \w+ 100 was left behind[\s\S]*unlock 100/);
    expect([guest.state.vm_id, guest.state.status]).toEqual([101, "running"]);
    await guest.expectEmptyPlan();
  });
});

it("names the missing worker as the cause when that holds a fixed VMID", async () => {
  const cluster = await driver();
  cluster.sim.faults.add({ kind: "no-worker", method: "POST", path: "*/qemu" });
  const { errors } = await cluster.resource("proxmox_vm").applyFailing({ vm_id: 200 });
  expect(errors[0]?.detail).toMatch(/got no worker upid.*qm unlock 200/);
});

it("clears that empty VM away when it is root", async () => {
  const cluster = await driver();
  Object.assign(cluster.env, asRoot(cluster.sim));
  cluster.sim.faults.add({ kind: "no-worker", method: "POST", path: "*/qemu" });
  await cluster.create("proxmox_vm", { name: "web", vm_id: 200 });
  expect(await allGuests(cluster.sim)).toMatchObject([{ vmid: 200 }]);
  expect((await onServer(cluster.sim, 200).config()).name).toBe("web");
});

it.each([
  ["its name", 'name = "web"'],
  ["nothing else", ""],
])("finishes the guest that kill -9 left, which it finds by %s", async (_, name) => {
  const work = await tofu.workspace();
  work.sim.faults.behave("*", { agent: "dead" });
  const running = work.startApply(`resource "proxmox_vm" "a" {\n${name}\nclone = { name = "debian" }\n}`);
  await vi.waitUntil(() => work.sim.requests.some(({ path }) => path.includes("/agent/")), { timeout: 60_000 });
  running.interrupt("SIGKILL");
  await running.done;
  expect(work.resource("proxmox_vm.a")).toBeUndefined();
  expect((await work.planActions()).text).toMatch(/An interrupted run left VM 100/);
  work.sim.faults.behave("*", { agent: "ready" });
  await work.apply();
  await work.expectEmptyPlan();
  expect(await allGuests(work.sim)).toHaveLength(1);
});
