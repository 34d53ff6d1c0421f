import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import {
  ARCHIVE,
  allGuests,
  atRequest,
  onServer,
  parts,
  powerCalls,
  volumes,
  writes,
  writesAfterBoot,
} from "../support/guests.ts";

const PBS = { id: "pbs", type: "pbs", content: "backup", options: { server: "192.0.2.50", datastore: "main" } };
const VM = { name: "db", clone: { vm_id: 9000 }, node: "pve", wait_for: {} };
const CONTAINER = { name: "db", image: ARCHIVE, node: "pve", networks: { net0: {} }, wait_for: {} };
const LAST = { storage: "pbs", before_destroy: true };
const FAILING_DUMP = { kind: "task-error", method: "POST", path: "*/vzdump", message: "no space left" } as const;

async function backedUpCluster() {
  const cluster = await driver({ timeScale: 0.0001, cluster: { extends: "lab", storages: [PBS] } });
  const { sim } = cluster;
  const archives = async (storage = "pbs", node = "pve"): Promise<string[]> =>
    (await sim.call("GET", `/nodes/${node}/storage/${storage}/content`, { content: "backup" })).map((row) => row.volid);
  const dump = (storage = "pbs", node = "pve") => sim.call("POST", `/nodes/${node}/vzdump`, { vmid: 100, storage });
  return { cluster, sim, archives, dump, jobs: () => sim.call("GET", "/cluster/backup") };
}

const macOf = (config) => /(?:\w\w:){5}\w\w/.exec(config.net0)?.[0];

it("goes on from the last backup of a container whose destroy broke off, and from no older one", async () => {
  const { cluster, sim, archives } = await backedUpCluster();
  const guest = await cluster.create("proxmox_container", { ...CONTAINER, backup: LAST });
  sim.faults.add({ kind: "task-error", method: "DELETE", path: "*/lxc/100", message: "storage is away" });
  await guest.applyFailing(null);
  const made = await archives();
  sim.faults.add(FAILING_DUMP);
  expect((await guest.applyFailing(null)).text).toContain("stays, because its last backup failed");

  const root = parts((await onServer(sim, 100).config()).rootfs)[""];
  await sim.call("DELETE", `/nodes/pve/storage/${root.split(":")[0]}/content/${root}`);
  expect((await guest.destroy()).text).toContain(made[0]);
  expect([await allGuests(sim), await archives()]).toEqual([[], made]);
});

describe.each([
  { type: "proxmox_vm", base: VM, root: "scsi0", job: "drover-vm-100" },
  { type: "proxmox_container", base: CONTAINER, root: "rootfs", job: "drover-ct-100" },
])("a $type", ({ type, base, root, job }) => {
  const restored = (restore: object, more = {}) => ({ restore, wait_for: {}, ...more });

  it("loses its job before it is replaced by one with no backup, also if someone has switched the job off", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const bare = { ...base, vm_id: 100 };
    const guest = await cluster.create(type, { ...bare, backup: { storage: "pbs", schedule: "daily" } });
    await sim.call("PUT", `/cluster/backup/${job}`, { enabled: 0 });
    guest.tainted = true;
    sim.requests.length = 0;
    await guest.apply(bare);
    expect([writes(sim)[0], await jobs()]).toEqual([`DELETE /cluster/backup/${job}`, []]);
    await guest.expectEmptyPlan();
  });

  it("keeps its job when a replacement stops at the last backup", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const guest = await cluster.create(type, { ...base, vm_id: 100, backup: { ...LAST, schedule: "daily" } });
    const before = await jobs();
    guest.tainted = true;
    sim.faults.add(FAILING_DUMP);
    await guest.applyFailing();
    expect(await jobs()).toEqual(before);
  });

  describe("with a job that prunes", () => {
    const PRUNING = { storage: "pbs", schedule: "daily", keep: { last: 1 } };

    /** Guest 100 was destroyed, and has left two backups. */
    async function afterEarlierGuest(storage = "pbs") {
      const lab = await backedUpCluster();
      const earlier = await lab.cluster.create(type, { ...base, backup: { ...LAST, storage } });
      await lab.dump(storage);
      await earlier.destroy();
      const runJobs = async () => {
        for (const { vmid, storage } of await lab.jobs())
          await lab.sim.call("POST", "/nodes/pve/vzdump", { vmid, storage, "prune-backups": "keep-last=1" });
      };
      return { ...lab, runJobs, left: await lab.archives(storage) };
    }

    it("gets a VMID that has no backups there, unless it is restored from them", async () => {
      const { cluster, sim, archives, runJobs, left } = await afterEarlierGuest();
      const guest = await cluster.create(type, { ...base, backup: PRUNING });
      await runJobs();
      expect([guest.state.vm_id, await archives()]).toEqual([101, expect.arrayContaining(left)]);
      expect(JSON.stringify(sim.requests)).not.toContain("protected");
      await guest.expectEmptyPlan();
      const back = await cluster.create(type, restored({ vm_id: 100, storage: "pbs" }, { backup: PRUNING }));
      expect(back.state.vm_id).toBe(100);
    });

    it("protects an earlier guest's backups, also those of the guest that it replaces", async () => {
      const { cluster, archives, runJobs, left } = await afterEarlierGuest();
      const guest = cluster.resource(type);
      const config = { ...base, vm_id: 100, backup: { ...PRUNING, ...LAST } };
      expect((await guest.plan(config)).text).toContain("backups of an earlier guest with VMID 100 will be protected");
      await guest.apply(config);
      for (const _ of [1, 2]) await runJobs();
      expect(await archives()).toEqual([...left, expect.any(String)]);
      guest.tainted = true;
      await guest.apply();
      const before = await archives();
      await runJobs();
      expect([before.length, await archives()]).toEqual([4, [...before, expect.any(String)]]);
      await guest.expectEmptyPlan();
    });

    it("tells them from its own when it gets the job later, on any node", async () => {
      const { cluster, sim, dump, left } = await afterEarlierGuest("local");
      const guest = await cluster.create(type, { ...base, node: "pve2" });
      await dump("local", "pve2");
      await guest.apply({ ...guest.config, backup: { ...PRUNING, storage: "local" } });
      const guarded = async (node: string) =>
        (await sim.call("GET", `/nodes/${node}/storage/local/content`, { content: "backup" })).flatMap((row) =>
          row.protected ? [row.volid] : [],
        );
      expect([await guarded("pve"), await guarded("pve2")]).toEqual([left, []]);
      await sim.call("PUT", `/nodes/pve/storage/local/content/${encodeURIComponent(left[0])}`, { protected: 0 });
      await guest.apply({ ...guest.config, backup: { ...PRUNING, storage: "local", schedule: "weekly" } });
      expect(await guarded("pve")).toEqual(left.slice(1));
      await guest.expectEmptyPlan();
    });

    it("is not made if the storage cannot protect them all, and names the ways out", async () => {
      const { cluster, sim } = await afterEarlierGuest();
      await sim.call("PUT", "/storage/pbs", { "max-protected-backups": 1 });
      const guest = cluster.resource(type);
      sim.requests.length = 0;
      const { text } = await guest.applyFailing({ ...base, vm_id: 100, backup: PRUNING });
      expect([text, writes(sim)]).toEqual([expect.stringMatching(/max-protected-backups.*keep = \{\}/s), []]);
      await guest.apply({ ...base, vm_id: 100, backup: { ...PRUNING, keep: {} } });
      await guest.expectEmptyPlan();
    });

    it("protects them from the job of an imported guest that it replaces", async () => {
      const { cluster, sim, archives, dump, jobs } = await backedUpCluster();
      await cluster.create(type, base);
      const mine = { id: "mine", vmid: 100, storage: "pbs", schedule: "daily", "prune-backups": "keep-last=1" };
      await sim.call("POST", "/cluster/backup", mine);
      await dump();
      const [left] = await archives();
      const guest = await cluster.import(type, "100");
      const config = { ...base, vm_id: 100, backup: PRUNING, replace_on_source_change: true };
      await guest.apply(config);
      const { clone: _clone, image: _image, ...rest } = config;
      expect((await guest.apply({ ...rest, restore: { archive: left } })).action).toBe("replace");
      await sim.call("POST", "/nodes/pve/vzdump", { vmid: 100, storage: "pbs", "prune-backups": "keep-last=1" });
      expect([await archives(), await jobs()]).toMatchObject([[left, expect.any(String)], [{ id: "mine" }]]);
      await guest.expectEmptyPlan();
    });
  });

  const BY_HAND = {
    ...{ mode: "stop", comment: "Ask Ana", bwlimit: 5000, "repeat-missed": 1, mailto: "ops@example.com" },
    ...{ "exclude-path": ["/tmp/a", "/var/b"], performance: "max-workers=2", delete: "notes-template" },
  };

  it("keeps what was set by hand on its job, whether a replacement fails or not", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const config = { ...base, vm_id: 100, backup: { storage: "pbs", schedule: "daily" } };
    const guest = await cluster.create(type, config);
    await sim.call("PUT", `/cluster/backup/${job}`, BY_HAND);
    const before = await jobs();
    for (const next of [config, { ...config, backup: null }]) {
      guest.tainted = true;
      sim.faults.add({ kind: "error", status: 403, method: "DELETE", path: "/nodes/*/100" });
      await guest.applyFailing(next);
      expect(await jobs()).toEqual(before);
    }
    await guest.apply(config);
    expect(await jobs()).toEqual(before);
    await guest.expectEmptyPlan();
  });

  it("keeps a job that only root could make again when a replacement fails, and names what its successor lacks", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const guest = await cluster.create(type, { ...base, vm_id: 100, backup: { ...LAST, schedule: "daily" } });
    await sim.call("PUT", `/cluster/backup/${job}`, { script: "/usr/local/bin/hook", mode: "stop" });
    const before = await jobs();
    guest.tainted = true;
    sim.faults.add(FAILING_DUMP);
    await guest.applyFailing();
    expect(await jobs()).toEqual(before);
    expect((await guest.apply()).text).toMatch(/could not be carried over.*bin\/hook/s);
    expect(await jobs()).toMatchObject([{ mode: "stop" }]);
    await guest.expectEmptyPlan();
  });

  it("leaves no job behind when a replacement with no backup is cancelled as the old guest goes", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const bare = { ...base, vm_id: 100 };
    const guest = await cluster.create(type, { ...bare, backup: { storage: "pbs", schedule: "daily" } });
    guest.tainted = true;
    sim.faults.add({ kind: "slow-task", method: "DELETE", path: "/nodes/*/100", ms: 2_000_000 });
    atRequest(sim, /^DELETE .*\/100$/, () => guest.interrupt());
    await guest.applyFailing(bare);
    await sim.settle();
    await guest.apply(bare);
    expect(await jobs()).toEqual([]);
    await guest.expectEmptyPlan();
  });

  it("is destroyed, and restored with its settings, and no older backup is pruned", async () => {
    const { cluster, sim, archives, dump, jobs } = await backedUpCluster();
    await sim.call("PUT", "/storage/pbs", { "prune-backups": "keep-last=1" });
    const firewall = { rules: [{ macro: "SSH" }] };
    const backup = { ...LAST, schedule: "Mon..Fri  02:00\n", keep: { daily: 7, weekly: 0 } };
    const guest = await cluster.create(type, { ...base, description: "für a: b", memory: "3G", firewall, backup });
    expect(await jobs()).toMatchObject([
      { id: job, vmid: "100", storage: "pbs", schedule: "mon..fri 02:00", "prune-backups": { "keep-daily": "7" } },
    ]);
    await guest.expectEmptyPlan();
    await dump();
    const [older] = await archives();
    const before = await onServer(sim, 100).config();

    sim.requests.length = 0;
    expect((await guest.destroy()).text).toContain("will be backed up to pbs first");
    expect(writes(sim).map((call) => call.split("/").at(-1))).toEqual(["shutdown", "vzdump", "100"]);
    expect([await allGuests(sim), await jobs()]).toEqual([[], []]);
    const { backups } = await cluster.data("proxmox_backups", { storage: "pbs", vm_id: 100 });
    expect(backups).toMatchObject([{ notes: "db, before its disks were destroyed", protected: false }, { id: older }]);

    sim.requests.length = 0;
    const back = await cluster.create(
      type,
      restored({ vm_id: 100, storage: "pbs" }, { node: "pve3", cpu: { cores: 2 } }),
    );
    const server = onServer(sim, back.state.vm_id);
    const after = await server.config();
    expect(JSON.stringify(sim.requests)).toContain(backups[0].id);
    expect(after).toMatchObject({ cores: 2, memory: before.memory, description: before.description });
    expect([macOf(after), after.smbios1, (await server.row()).node]).toEqual([macOf(before), before.smbios1, "pve3"]);
    expect(await server.call("GET", "/firewall/rules")).toMatchObject([{ macro: "SSH" }]);
    expect([writesAfterBoot(sim), powerCalls(sim)]).toEqual([[], ["start"]]);
    await back.expectEmptyPlan();
  });

  it("stays, and runs again, if its last backup fails", async () => {
    const { cluster, sim } = await backedUpCluster();
    const guest = await cluster.create(type, { ...base, backup: LAST });
    sim.faults.add(FAILING_DUMP);
    expect((await guest.destroyFailing()).text).toMatch(/stays, because its last backup failed[\s\S]*no space left/);
    expect(await onServer(sim, 100).status()).toBe("running");
    await guest.expectEmptyPlan();

    await sim.call("DELETE", "/storage/pbs");
    sim.requests.length = 0;
    expect((await guest.destroyFailing()).text).toContain("set backup.before_destroy = false");
    expect(writes(sim)).toEqual([]);
    await guest.apply({ ...base, backup: { ...LAST, before_destroy: false } });
    await guest.destroy();
    expect(await allGuests(sim)).toEqual([]);
  });

  it("comes from one node's own storage to another node and storage, beside its living original", async () => {
    const { cluster, sim, archives, dump } = await backedUpCluster();
    await cluster.create(type, base);
    await dump("local");
    const [archive] = await archives("local");
    const before = await onServer(sim, 100).config();
    const copy = await cluster.create(type, restored({ archive, disk_storage: "local-lvm" }, { node: "pve2" }));
    const after = await onServer(sim, 101).config();
    expect([copy.state.current_node, after[root]]).toEqual(["pve2", expect.stringMatching(/^local-lvm:vm-101-/)]);
    expect(macOf(after)).not.toBe(macOf(before));
    expect(await onServer(sim, 100).config()).toEqual(before);
    await copy.expectEmptyPlan();
    const over = await cluster.resource(type).applyFailing(restored({ archive }, { vm_id: 100 }));
    expect([over.text, await onServer(sim, 100).config()]).toEqual([expect.stringContaining("is in use"), before]);
  });

  it("leaves no VMID taken when its restore fails, also if the reply is lost", async () => {
    const { cluster, sim } = await backedUpCluster();
    await (await cluster.create(type, { ...base, backup: LAST })).destroy();
    const path = /^\/nodes\/\w+\/(qemu|lxc)$/;
    sim.faults.add({ kind: "task-error", method: "POST", path, message: "chunk is corrupt" });
    const guest = cluster.resource(type);
    const config = restored({ vm_id: 100, storage: "pbs" }, { vm_id: 100 });
    expect((await guest.applyFailing(config)).text).toContain("chunk is corrupt");
    expect([guest.state, await allGuests(sim), await volumes(sim)]).toEqual([null, [], []]);
    sim.faults.add({ kind: "lost-reply", method: "POST", path });
    await guest.apply(config);
    await guest.expectEmptyPlan();
    expect(await allGuests(sim)).toHaveLength(1);
  });
});

describe("backup", () => {
  it("shows a job that was changed, switched off or deleted, and removes it with its schedule", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const guest = await cluster.create("proxmox_vm", { ...VM, backup: { ...LAST, schedule: "daily", keep: {} } });
    const before = await jobs();
    for (const [method, params] of [
      ["PUT", { schedule: "weekly", "prune-backups": "keep-last=1" }],
      ["PUT", { storage: "local" }],
      ["PUT", { enabled: 0 }],
      ["DELETE", {}],
    ] as const) {
      await sim.call(method, "/cluster/backup/drover-vm-100", params);
      expect((await guest.apply()).changed.join()).toContain("backup.schedule");
      expect(await jobs()).toEqual(before);
    }
    await guest.apply({ ...VM, backup: LAST });
    expect(await jobs()).toEqual([]);
    await guest.expectEmptyPlan();
  });

  it("takes over the job of an imported guest, and no job of a guest that Drover made", async () => {
    const { cluster, sim, jobs } = await backedUpCluster();
    const guest = await cluster.create("proxmox_vm", VM);
    await sim.call("POST", "/cluster/backup", { id: "mine", vmid: 100, storage: "local", schedule: "03:00" });
    await sim.call("POST", "/cluster/backup", { id: "both", vmid: "100,9000", storage: "pbs", schedule: "sun" });
    const imported = await cluster.import("proxmox_vm", "100");
    expect(imported.state.backup).toEqual({ storage: "local", schedule: "03:00", keep: null, before_destroy: null });
    const { text } = await imported.apply({ backup: { storage: "pbs", schedule: "04:00" } });
    expect(text).toContain("The backup job mine will be changed");
    await guest.apply({ ...VM, backup: { storage: "pbs", schedule: "05:00" } });
    expect((await jobs()).map(({ id, schedule }) => `${id} ${schedule}`)).toEqual([
      "mine 04:00",
      "both sun",
      "drover-vm-100 05:00",
    ]);
  });

  it("includes a container's new mount points, and names those that it leaves out", async () => {
    const { cluster, sim } = await backedUpCluster();
    const mount = (path: string, more = {}) => ({ path, size: "1G", ...more });
    const guest = await cluster.create("proxmox_container", { ...CONTAINER, mounts: { mp0: mount("/old") } });
    const mounts = { mp0: mount("/old"), mp1: mount("/new"), mp2: mount("/cache", { backup: false }) };
    const { text } = await guest.apply({ ...CONTAINER, mounts, backup: LAST });
    expect(text).toContain("mp0 of container 100 (db) will not be in its backups");
    expect(parts((await onServer(sim, 100).config()).mp1).backup).toBe("1");
    expect((await guest.plan(null)).text).toContain("mp0, mp2 of container 100 (db) will not be in its last backup");
  });

  it("is made before a replacement, also when the same plan asks for it first", async () => {
    const { cluster, archives } = await backedUpCluster();
    const guest = await cluster.create("proxmox_vm", VM);
    const plan = await guest.apply({ ...VM, vm_id: 200, backup: LAST });
    expect([plan.action, plan.text]).toEqual(["replace", expect.stringContaining("will be backed up to pbs first")]);
    expect(await archives()).toEqual([expect.stringContaining("vm/100/")]);
  });

  it("refuses bad input at plan, by attribute", async () => {
    const { cluster, sim, dump } = await backedUpCluster();
    cluster.warm = true;
    await cluster.create("proxmox_container", CONTAINER);
    await dump();
    const job = (schedule: string) => ({ backup: { storage: "pbs", schedule } });
    const badSchedules = ["", "25:00", "02:60", "0 2 * * *", "nightly", "mon..", "13-01", "17..8:00", "2am"];
    for (const [config, path, words] of [
      ...badSchedules.map((schedule) => [job(schedule), "backup.schedule", "not a schedule"]),
      [{ backup: { storage: "local-lvm", schedule: "daily" } }, "backup.storage", "does not take backup"],
      [{ backup: { ...LAST, storage: "local-lvm" } }, "backup.storage", "does not take backup"],
      [{ backup: { storage: "pbs" } }, "backup", "would make no backup"],
      [{ backup: { ...LAST, keep: { last: 1 } } }, "backup.keep", "Add a schedule"],
      [{ restore: { archive: "pbs:backup/ct/100/2026-01-31T01:00:00Z" } }, "restore.archive", "of a container"],
      [{ restore: { archive: "/var/lib/vz/dump/a.vma" } }, "restore.archive", "not the volume ID"],
      [{ restore: { vm_id: 100, storage: "pbs" } }, "restore.vm_id", "those of a container"],
      [{ restore: { vm_id: 100, storage: "local-lvm" } }, "restore.storage", "does not take backups"],
      [{ restore: { vm_id: 100 } }, "restore.storage", "Name the storage"],
    ]) {
      const { text } = await cluster.resource("proxmox_vm").planFailing(config);
      expect(text).toContain(`[${path}]`);
      expect(text).toContain(words);
    }
    for (const schedule of ["*/15", "sat,sun 8..17/2:00", "2027-*-01 4:05:06 utc", "Weekly", "mon"]) {
      await cluster.resource("proxmox_vm").plan(job(schedule));
    }
    sim.requests.length = 0;
    const { text } = await cluster.resource("proxmox_vm").applyFailing({ restore: { vm_id: 300, storage: "pbs" } });
    expect([text, writes(sim)]).toEqual([expect.stringContaining("pbs holds no backup of VM 300"), []]);
  });

  it("costs, with firewall and ha, no request in the plan of a guest that mentions none", async () => {
    const { cluster, sim } = await backedUpCluster();
    const guest = await cluster.create("proxmox_vm", VM);
    await guest.expectEmptyPlan();
    await guest.plan({ ...VM, memory: "2G" });
    await guest.destroy();
    expect(sim.requests.filter(({ path }) => /firewall|\/ha\/|backup|vzdump/.test(path))).toEqual([]);
  });
});

describe("restore", () => {
  it("gives the backup's addresses to one of two guests that one run makes from it", async () => {
    const { cluster, sim } = await backedUpCluster();
    const original = await cluster.create("proxmox_vm", { ...VM, backup: LAST });
    const { mac } = original.state.interfaces.net0;
    await original.destroy();
    cluster.warm = true;
    const config = { restore: { vm_id: 100, storage: "pbs" }, power: "stopped" };
    const copies = await Promise.all([cluster.create("proxmox_vm", config), cluster.create("proxmox_vm", config)]);
    const macs = await Promise.all(copies.map(async ({ state }) => macOf(await onServer(sim, state.vm_id).config())));
    expect(macs.filter((each) => each === mac)).toHaveLength(1);
  });

  it("loses no restored disk to an image or a volume, and names the disks that the backup lacks", async () => {
    const { cluster, sim } = await backedUpCluster();
    await sim.call("POST", "/nodes/pve/storage/shared1/content", {
      vmid: 999,
      filename: "vm-999-disk-0.raw",
      size: "1G",
    });
    const volume = "shared1:999/vm-999-disk-0.raw";
    const disks = {
      scsi0: { image: "local:import/tiny.qcow2" },
      scsi1: { volume },
      scsi2: { size: "2G", backup: false },
    };
    const base = { node: "pve", power: "stopped", disks };
    await (await cluster.create("proxmox_vm", { ...base, backup: LAST })).destroy();
    sim.requests.length = 0;
    const guest = cluster.resource("proxmox_vm");
    const { text } = await guest.apply({ ...base, restore: { vm_id: 100, storage: "pbs" } });
    expect(text).toMatch(/scsi1 will not hold the backup's data[\s\S]*scsi2 is not in the backup/);
    expect(JSON.stringify(sim.requests)).not.toContain("import-from");
    const held = await onServer(sim, guest.state.vm_id).config();
    expect([parts(held.scsi1)[""], held.unused0]).toEqual([volume, expect.stringContaining("vm-100-disk")]);
    await guest.expectEmptyPlan();
  });

  it("takes a living guest back to a backup, under its VMID and with its address", async () => {
    const { cluster, sim, archives, dump, jobs } = await backedUpCluster();
    const base = {
      vm_id: 100,
      node: "pve",
      wait_for: {},
      ha: {},
      firewall: { rules: [] },
      backup: { ...LAST, schedule: "daily" },
    };
    const guest = await cluster.create("proxmox_vm", { ...base, clone: { vm_id: 9000 } });
    const server = onServer(sim, 100);
    await dump();
    const [[archive], before] = [await archives(), await server.config()];
    await server.set({ description: "broken" });
    expect((await guest.planFailing({ ...base, restore: { archive } })).text).toContain("restore cannot be changed");
    const replacing = { ...base, replace_on_source_change: true };
    expect((await guest.plan({ ...replacing, restore: { vm_id: 100, storage: "pbs" } })).text).toContain(
      "restored as it is now",
    );
    await guest.apply({ ...replacing, restore: { archive } });
    const after = await server.config();
    expect([after.description, after.net0, await server.status()]).toEqual([undefined, before.net0, "running"]);
    expect([(await archives()).length, (await jobs()).length]).toEqual([2, 1]);
    expect(await sim.call("GET", "/cluster/ha/rules")).toMatchObject([{ resources: "vm:100", nodes: "pve" }]);
    await guest.expectEmptyPlan();
    sim.requests.length = 0;
    await guest.apply(base);
    expect(writes(sim)).toEqual([]);
  });

  it.each(["keeps", "drops"])("boots a VM that had inline cloud-init data, and now %s it", async (what) => {
    const { cluster, sim } = await backedUpCluster();
    const cloud_init = { user_data: "#cloud-config\npackages: [vim]\n" };
    await (await cluster.create("proxmox_vm", { ...VM, cloud_init, backup: LAST })).destroy();
    const config = { restore: { vm_id: 100, storage: "pbs" }, wait_for: {}, ...(what === "keeps" && { cloud_init }) };
    const guest = await cluster.create("proxmox_vm", config);
    expect(await onServer(sim, guest.state.vm_id).status()).toBe("running");
    await guest.expectEmptyPlan();
  });
});
