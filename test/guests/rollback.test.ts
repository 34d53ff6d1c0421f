import { describe, expect, it } from "vitest";
import { CONTAINERS, VMS } from "../reliability/dialects.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, atRequest, onServer, volumes } from "../support/guests.ts";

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

  const BACKUP = { storage: "local", schedule: "daily" };
  const PARTS: [string, object, object][] = [
    ["adds ha", {}, { ha: { max_restart: 3 } }],
    ["adds backup", {}, { backup: { ...BACKUP, keep: { last: 2 }, before_destroy: true } }],
    ["adds a schedule", { backup: { storage: "local", before_destroy: true } }, { backup: BACKUP }],
    ["edits both", { ha: {}, backup: BACKUP }, { ha: { max_restart: 3 }, backup: { ...BACKUP, schedule: "weekly" } }],
    ["removes both", { ha: { max_restart: 3 }, backup: BACKUP }, {}],
    ["adds ha and moves", {}, { ha: {}, node: "pve2" }],
  ];
  it.each(PARTS)("keeps the state and the next plan true if the update %s", async (_, old, edit) => {
    const cluster = await driver({ timeScale: 0.001 });
    const { sim } = cluster;
    sim.faults.behave("web", { commands: { healthy: {} } });
    sim.faults.behave("bad", { commands: { healthy: { exitCode: 3 } } });
    const base = { ...CLONE, rollback_on_failure: true, wait_for: { command: ["healthy"], timeout: "200ms" } };
    const onCluster = async () => ({
      entries: (await sim.call("GET", "/cluster/ha/resources")).map(({ max_restart = null }) => max_restart),
      rules: (await sim.call("GET", "/cluster/ha/rules")).map(({ nodes }) => nodes),
      jobs: (await sim.call("GET", "/cluster/backup")).map(({ schedule }) => schedule),
    });
    const meant = ({ ha, node, backup }) => ({
      entries: ha ? [ha.max_restart ?? null] : [],
      rules: ha ? [node] : [],
      jobs: backup?.schedule ? [backup.schedule] : [],
    });
    const vm = await cluster.create("proxmox_vm", { ...base, ...old });
    const { text } = await vm.applyFailing({ ...base, ...edit, name: "bad", cpu: { cores: 2 } });
    await sim.settle();
    expect(await onCluster()).toEqual(meant(vm.state));
    expect(text).toMatch(/was rolled back.*changed of its [^.]*(HA entry|backup job)[^.]* stays/s);
    const { changed } = await vm.plan({ ...base, ...edit });
    expect(changed.join()).not.toMatch(/\bha\b|schedule|keep/);
    const config = { ...base, ...old };
    await vm.apply(config);
    await sim.settle();
    expect([await onCluster(), await onServer(sim, 100).status()]).toEqual([meant(config), "running"]);
    await vm.expectEmptyPlan();
  });

  it.each([null, {}])(
    "takes the HA rule back with a guest that cannot start on its new node, from ha = %o",
    async (ha) => {
      const cluster = await driver({ timeScale: 0.001 });
      const { sim } = cluster;
      const base = { image: ARCHIVE, node: "pve", root_disk: { storage: "shared1", size: "1G" }, wait_for: {}, ha };
      const guest = await cluster.create("proxmox_container", base);
      atRequest(sim, /pve2.*start$/, () => sim.faults.setStorageAway("shared1", true, ["pve2"]));
      const { text } = await guest.applyFailing({ ...base, ha: {}, node: "pve2" });
      expect(text).toContain("was rolled back");
      await sim.settle();
      expect(await onServer(sim, 100).row()).toMatchObject({ node: "pve", status: "running" });
      expect(await sim.call("GET", "/cluster/ha/rules")).toMatchObject(ha ? [{ nodes: "pve" }] : []);
      await guest.apply(base);
      await guest.expectEmptyPlan();
    },
  );

  it("is off by default, and then leaves the new settings", async () => {
    const { vm, server } = await running();
    const failure = await vm.applyFailing({ ...config, rollback_on_failure: null, name: "bad", memory: "3G" });
    expect(failure.text).toMatch(/\[wait_for.command\] healthy did not succeed/);
    expect(await server.config()).toMatchObject({ name: "bad", memory: "3072" });
  });
});
