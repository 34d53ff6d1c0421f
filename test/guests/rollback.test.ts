import { describe, expect, it } from "vitest";
import { CONTAINERS, VMS } from "../reliability/dialects.ts";
import { driver } from "../support/driver.ts";
import { onServer, volumes } from "../support/guests.ts";

const wanted = { name: "web", node: "pve", running: true };
const CLONE = { name: "web", node: "pve", clone: { name: "debian" } };
const NO_START = { kind: "task-error", path: "*/status/start", message: "start failed: no room" } as const;

/** An edit that takes a restart, in each dialect. `proxmox_lxc` leaves such edits pending. */
const EDITS = {
  proxmox_vm: { cpu: { cores: 2 } },
  proxmox_virtual_environment_vm: { cpu: [{ cores: 2 }] },
  proxmox_vm_qemu: { cores: 2 },
  proxmox_container: { dns_servers: ["192.0.2.53"] },
  proxmox_virtual_environment_container: { features: [{ nesting: true }] },
  proxmox_lxc_guest: { dns: [{ nameserver: ["192.0.2.53"] }] },
};

const settings = async (server: ReturnType<typeof onServer>) => ({ ...(await server.config()), digest: undefined });

describe("a restart after which the guest does not start", () => {
  const dialects = [...VMS, ...CONTAINERS].filter(({ type }) => type in EDITS);
  it.each(dialects)("leaves $type running with its old settings", async ({ type, blank }) => {
    const cluster = await driver({ timeScale: 0.001 });
    const guest = await cluster.create(type, blank(wanted));
    const server = onServer(cluster.sim, 100);
    const before = await settings(server);
    // The reply of the reboot is lost, so that Drover makes the start itself.
    cluster.sim.faults.add({ kind: "596", path: "*/status/reboot", performed: false });
    cluster.sim.faults.add(NO_START);
    const edited = { ...blank(wanted), ...EDITS[type] };
    expect((await guest.applyFailing(edited)).text).toMatch(/no room.*was rolled back/s);
    expect([await server.status(), await server.pending()]).toEqual(["running", []]);
    expect(await settings(server)).toEqual(before);
    await guest.expectEmptyPlan(blank(wanted));
    await guest.apply(edited);
    expect(await settings(server)).not.toEqual(before);
    await guest.expectEmptyPlan();
  });

  it("starts a proxmox_lxc again that was stopped for a move of its root disk", async () => {
    const cluster = await driver({ timeScale: 0.001 });
    const config = CONTAINERS.find(({ type }) => type === "proxmox_lxc").blank(wanted);
    const guest = await cluster.create("proxmox_lxc", config);
    cluster.sim.faults.add(NO_START);
    const failure = await guest.applyFailing({ ...config, rootfs: [{ storage: "shared1", size: "1G" }] });
    expect(failure.text).toMatch(/no room.*runs again/s);
    expect(await onServer(cluster.sim, 100).status()).toBe("running");
  });

  it("takes back someone else's pending change that the server's own reboot fails on", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", CLONE);
    const server = onServer(cluster.sim, 100);
    const before = await settings(server);
    await server.set({ machine: "pc-q35-99.0" });
    expect((await vm.applyFailing({ ...CLONE, memory: "3G" })).text).toMatch(/was rolled back/);
    expect([await server.status(), await settings(server)]).toEqual(["running", before]);
    // The inherited memory has not become Drover's to remove.
    await vm.expectEmptyPlan(CLONE);
  });
});

describe("rollback_on_failure", () => {
  const config = {
    ...CLONE,
    rollback_on_failure: true,
    wait_for: { command: ["healthy"], timeout: "2s" },
    disks: { scsi1: { size: "1G" }, scsi2: { size: "1G" } },
    cloud_init: { user: "ops", password: "first-secret", user_data: "#cloud-config\nlocale: C\n" },
  };
  async function running() {
    const cluster = await driver();
    cluster.sim.faults.behave("web", { commands: { healthy: {} } });
    cluster.sim.faults.behave("bad", { commands: { healthy: { exitCode: 3, output: "nginx: failed\n" } } });
    return { sim: cluster.sim, vm: await cluster.create("proxmox_vm", config), server: onServer(cluster.sim, 100) };
  }

  it("puts settings and a detached disk back, and keeps a grown disk and a new one", async () => {
    const { sim, vm, server } = await running();
    const before = await server.config();
    const disks = { scsi1: { size: "2G", cache: "writeback" }, scsi3: { size: "1G" } };
    const cloud_init = { user: "deploy", password: "second-secret", user_data: "#cloud-config\nlocale: de\n" };
    const failure = await vm.applyFailing({ ...config, name: "bad", memory: "3G", disks, cloud_init });
    expect(failure.text).toMatch(/exited with 3.*nginx: failed.*was rolled back/s);
    expect(failure.text).not.toMatch(/still not well|Not all/);
    const after = await server.config();
    expect(after).toMatchObject({ name: "web", memory: before.memory, ciuser: "ops", scsi2: before.scsi2 });
    expect([after.scsi1, after.scsi3]).toEqual([before.scsi1.replace("size=1G", "size=2G"), expect.any(String)]);
    expect([await server.status(), vm.state.name, vm.state.memory]).toEqual(["running", "web", null]);
    const kept = await volumes(sim);
    await vm.apply({ ...config, disks: { ...config.disks, scsi1: { size: "2G" }, scsi3: { size: "1G" } } });
    expect(await volumes(sim)).toEqual(kept);
    await vm.expectEmptyPlan();
  });

  it("is off by default, and then leaves the new settings", async () => {
    const { vm, server } = await running();
    const failure = await vm.applyFailing({ ...config, rollback_on_failure: null, name: "bad", memory: "3G" });
    expect(failure.text).toMatch(/\[wait_for.command\] healthy did not succeed/);
    expect(await server.config()).toMatchObject({ name: "bad", memory: "3072" });
  });
});
