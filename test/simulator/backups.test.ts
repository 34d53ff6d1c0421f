/** What the recordings of backups leave out: a backup server, retention by period, and failures. */
import { describe, expect, it } from "vitest";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

const VZDUMP = "/nodes/pve/vzdump";
const pbs = { id: "pbs", type: "pbs", content: "backup", options: { server: "192.0.2.50", datastore: "main" } };
const guests: ClusterDescription["guests"] = [
  { vmid: 100, running: true, config: { name: "db", agent: 1, scsi0: "local-lvm:1" } },
  { vmid: 200, type: "lxc", config: { ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1" } },
];
const lab = (more: ClusterDescription = {}) =>
  simulator({ cluster: { extends: "lab", storages: [pbs], guests, ...more }, timeScale: 0.001 });
const backups = (sim: Simulator, storage: string) =>
  sim.call<Record<string, string>[]>("GET", `/nodes/pve/storage/${storage}/content?content=backup`);

async function taskLog(sim: Simulator, path: string, params: Record<string, unknown>) {
  const { body } = await tokenRequest(sim, "POST", path, params);
  await sim.settle();
  const lines = await sim.call<{ t: string }[]>("GET", `/nodes/pve/tasks/${body.data}/log`);
  return lines.map(({ t }) => t).join("\n");
}

describe("a backup server", () => {
  it("takes both kinds of guest, and gives them back on another node with their data", async () => {
    const sim = await lab();
    await sim.call("POST", "/nodes/pve/qemu/100/agent/file-write", { file: "/srv/rows", content: "kept" });
    const log = await taskLog(sim, VZDUMP, { vmid: "100,200", storage: "pbs", "notes-template": "{{guestname}}" });
    expect(log).toMatch(/creating Proxmox Backup Server archive 'vm\/100\/\d{4}-.*Z'/);
    const [ct, vm] = await backups(sim, "pbs");
    expect([ct, vm]).toMatchObject([
      { format: "pbs-ct", subtype: "lxc", vmid: 200 },
      { format: "pbs-vm", subtype: "qemu", vmid: 100, notes: "db" },
    ]);

    await sim.call("POST", "/nodes/pve2/qemu", { vmid: 101, archive: vm?.volid, storage: "shared1", start: 1 });
    await sim.call("POST", "/nodes/pve2/lxc", { vmid: 201, ostemplate: ct?.volid, restore: 1, storage: "local-lvm" });
    await sim.settle();

    const file = await sim.call("GET", "/nodes/pve2/qemu/101/agent/file-read", { file: "/srv/rows" });
    expect(file).toMatchObject({ content: "kept" });
    const config = await sim.call("GET", "/nodes/pve2/lxc/201/config");
    expect(config).toMatchObject({ rootfs: "local-lvm:vm-201-disk-0,size=1G" });
  });
});

describe("vzdump", () => {
  it("does nothing for a guest of another node", async () => {
    const sim = await lab();
    expect(await sim.call("POST", "/nodes/pve2/vzdump", { vmid: 100, storage: "pbs" })).toBe("OK");
    expect(await backups(sim, "pbs")).toEqual([]);
  });

  it("hides a failure in its log, and leaves the guest running and unlocked", async () => {
    const sim = await lab({ faults: [{ kind: "task-error", path: VZDUMP, message: "no space" }] });
    const log = await taskLog(sim, VZDUMP, { vmid: 100, mode: "stop" });
    expect(log).toMatch(/ERROR: Backup of VM 100 failed - no space[\s\S]*TASK ERROR: job errors/);
    expect(await backups(sim, "local")).toEqual([]);
    const { status, lock } = await sim.call<Record<string, string>>("GET", "/nodes/pve/qemu/100/status/current");
    expect([status, lock]).toEqual(["running", undefined]);
  });

  it("keeps the newest backup of each period, and counts a period only once", async () => {
    const days = ["2020_01_10-01", "2020_02_20-01", "2020_03_01-01", "2020_03_02-01", "2020_03_02-02"];
    const files = days.map((day) => ({ name: `backup/vzdump-qemu-100-${day}_00_00.vma` }));
    const sim = await lab({ storages: [{ id: "nas", type: "dir", content: "backup", files }] });
    await sim.call("POST", VZDUMP, { vmid: 100, storage: "nas", "prune-backups": "keep-daily=2,keep-monthly=1" });
    const left = (await backups(sim, "nas")).map(({ volid }) => /2020_\d\d_\d\d-\d\d/.exec(volid ?? "")?.[0]);
    expect(left).toEqual(["2020_02_20-01", "2020_03_02-02", undefined]);
  });
});

describe("a forced restore that fails", () => {
  it("has freed a VM's disk, and removed a container", async () => {
    const sim = await lab({ finish: [{ method: "POST", path: VZDUMP, params: { vmid: "100,200" } }] });
    const [ct, vm] = await backups(sim, "local");
    await sim.call("POST", "/nodes/pve/qemu/100/status/stop");
    sim.faults.setStorageAway("shared1", true);

    await taskLog(sim, "/nodes/pve/qemu", { vmid: 100, archive: vm?.volid, force: 1, storage: "shared1" });
    sim.faults.add({ kind: "task-error", path: "/nodes/pve/lxc" });
    await taskLog(sim, "/nodes/pve/lxc", {
      vmid: 200,
      ostemplate: ct?.volid,
      restore: 1,
      force: 1,
      storage: "local-lvm",
    });

    const volumes = await sim.call<{ vmid: number }[]>("GET", "/nodes/pve/storage/local-lvm/content?vmid=100");
    expect([volumes, await sim.call("GET", "/nodes/pve/lxc")]).toEqual([[], []]);
  });
});
