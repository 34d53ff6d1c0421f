// A guest that is replaced under its VMID is as protected as the old one, from its first boot.
import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { ARCHIVE, onServer, parts, tokenWith, writes } from "../support/guests.ts";
import { CONTAINERS, VMS } from "./dialects.ts";

const cluster = { extends: "lab", storages: [{ id: "tank", type: "zfspool", content: "images,rootdir" }] } as const;
const VM = { node: "pve", vm_id: 100, disks: { scsi0: { storage: "tank", size: "1G" } } };
const VMID = { proxmox_vm_qemu: "vmid", proxmox_lxc: "vmid", proxmox_lxc_guest: "guest_id" };

async function protect(sim, pve = 9) {
  const server = onServer(sim, 100);
  const sid = `${(await server.row()).type === "qemu" ? "vm" : "ct"}:100`;
  await server.call("POST", "/firewall/aliases", { name: "office", cidr: "192.0.2.0/24" });
  await server.call("POST", "/firewall/ipset", { name: "admins", comment: "Ours" });
  await server.call("POST", "/firewall/ipset/admins", { cidr: "192.0.2.7", nomatch: 1 });
  await server.call("POST", "/firewall/rules", { type: "in", action: "DROP", enable: 1 });
  await server.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", source: "+admins", dest: "office" });
  await server.call("PUT", "/firewall/options", { enable: 1, policy_out: "DROP" });
  await sim.call("POST", "/cluster/ha/resources", { sid, state: "started", max_restart: 3 });
  if (pve === 9)
    await sim.call("POST", "/cluster/ha/rules", { rule: "near", type: "node-affinity", resources: sid, nodes: "pve" });
  await sim.call("POST", "/cluster/backup", { id: "nightly", schedule: "02:00", storage: "local", vmid: "100" });
  await sim.call("POST", "/access/groups", { groupid: "ops" });
  await sim.call("PUT", "/access/acl", { path: "/vms/100", roles: "PVEVMUser", groups: "ops" });
  await sim.call("POST", "/pools", { poolid: "blue" });
  await sim.call("PUT", "/pools", { poolid: "blue", vms: 100 });
  await sim.settle();
}

async function protection(sim, pve = 9) {
  const server = onServer(sim, 100);
  const firewall = ["rules", "options", "aliases", "ipset", "ipset/admins"].map((path) =>
    server.call("GET", `/firewall/${path}`),
  );
  const lists = ["/cluster/ha/resources", "/cluster/backup", "/cluster/replication", "/access/acl"];
  const rest = [...lists, ...(pve === 9 ? ["/cluster/ha/rules"] : [])].map((path) => sim.call("GET", path));
  const text = JSON.stringify([await Promise.all([...firewall, ...rest]), (await server.row()).pool]);
  return JSON.parse(text, (key, value) => (["digest", "next-run"].includes(key) ? undefined : value));
}

async function protectedVm(pve: 8 | 9 = 9) {
  const run = await driver({ cluster, pve, timeScale: 0.001 });
  const vm = await run.create("proxmox_vm", VM);
  await protect(run.sim, pve);
  await run.sim.call("POST", "/cluster/replication", { id: "100-0", type: "local", target: "pve2", rate: 5 });
  return { run, vm, sim: run.sim, before: await protection(run.sim, pve) };
}

it.each([...VMS, ...CONTAINERS])("a tainted $type is replaced with all that hung on it", async ({ type, blank }) => {
  const run = await driver({ timeScale: 0.001 });
  const { sim } = run;
  const guest = await run.create(type, {
    ...blank({ name: "db", node: "pve", running: true }),
    [VMID[type] ?? "vm_id"]: 100,
  });
  await protect(sim);
  const [before, identity] = [await protection(sim), guest.state.guest_identity];
  guest.tainted = true;
  sim.requests.length = 0;
  await guest.apply();
  expect(guest.state.guest_identity).not.toBe(identity);
  expect(await protection(sim)).toEqual(before);
  const calls = writes(sim);
  expect(calls.slice(calls.findIndex((call) => call.endsWith("/start"))).join()).not.toMatch(/firewall|cluster|access/);
  await guest.expectEmptyPlan();
});

describe("a VM's protection", () => {
  it.each([8, 9] as const)("outlasts a new source on version %i, and goes with a destroy", async (pve) => {
    const { vm, sim, before } = await protectedVm(pve);
    await vm.apply({ ...VM, cloud_init: { user: "ops", on_change: "replace" } });
    await vm
      .apply({ ...VM, cloud_init: { user: "deploy", on_change: "replace" } })
      .then(({ action }) => expect(action).toBe("replace"));
    expect(await protection(sim, pve)).toEqual(before);
    await vm.destroy();
    for (const path of ["/cluster/ha/resources", "/cluster/backup", "/cluster/replication"])
      expect(await sim.call("GET", path)).toEqual([]);
  });

  it("stays on the old VM if that cannot be destroyed, and on a new one that cannot be finished", async () => {
    const { vm, sim, before } = await protectedVm();
    vm.tainted = true;
    for (const fault of [{ method: "DELETE", path: "*/qemu/100" }, { path: "*/status/start" }]) {
      sim.faults.add({ kind: "error", status: 403, ...fault });
      await vm.applyFailing();
      await sim.settle();
      expect((await protection(sim))[0].slice(0, 5)).toEqual(before[0].slice(0, 5));
    }
    await vm.apply();
    expect(await protection(sim)).toEqual(before);
  });

  it("is spelled out if the new VM cannot be made", async () => {
    const { vm, sim } = await protectedVm();
    vm.tainted = true;
    sim.faults.add({ kind: "error", status: 400, method: "POST", path: "*/qemu" });
    expect((await vm.applyFailing()).text).toMatch(
      /had firewall settings, which could not be carried over[\s\S]*"DROP"/,
    );
    expect(await sim.call("GET", "/cluster/backup")).toMatchObject([{ vmid: "100" }]);
  });

  it("keeps the old VM from a login that could not restore it", async () => {
    const { run, vm, sim, before } = await protectedVm();
    Object.assign(run.env, await tokenWith(sim, { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser" }));
    vm.tainted = true;
    expect((await vm.applyFailing()).text).toMatch(/could not be put under HA[\s\S]*Sys.Console/);
    expect([(await protection(sim))[0].slice(0, 8), await onServer(sim, 100).status()]).toEqual([
      before[0].slice(0, 8),
      "running",
    ]);
  });
});

it("turns the firewall on again for a card on which someone had", async () => {
  const run = await driver();
  const config = { vm_id: 100, power: "stopped", image: ARCHIVE, networks: { net0: { bridge: "vmbr0" } } };
  const guest = await run.create("proxmox_container", config);
  const server = onServer(run.sim, 100);
  await server.set({ net0: `${(await server.config()).net0},firewall=1` });
  guest.tainted = true;
  await guest.apply();
  expect(parts((await server.config()).net0).firewall).toBe("1");
  await guest.expectEmptyPlan();
});

it("gives a VM that an engine replaces the rules that another resource declares, and leaves no plan", async () => {
  const work = await tofu.workspace();
  await work.apply(`
    resource "proxmox_vm" "a" {
      vm_id = 100
      power = "stopped"
    }
    resource "proxmox_virtual_environment_firewall_rules" "a" {
      node_name = "pve"
      vm_id     = proxmox_vm.a.vm_id
      rule {
        type   = "in"
        action = "DROP"
      }
    }`);
  const { smbios1 } = await onServer(work.sim, 100).config();
  await work.apply(undefined, "-replace=proxmox_vm.a");
  expect((await onServer(work.sim, 100).config()).smbios1).not.toBe(smbios1);
  expect(await onServer(work.sim, 100).call("GET", "/firewall/rules")).toMatchObject([{ action: "DROP" }]);
  await work.expectEmptyPlan();
});
