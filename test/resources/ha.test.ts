import { describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const storages = [{ id: "tank", type: "zfspool", content: "images,rootdir" }] as const;
const ZFS = { cluster: { extends: "lab", storages }, timeScale: 0.0005 } as const;

async function guests(sim: Simulator) {
  for (const vmid of [100, 101]) await sim.call("POST", "/nodes/pve/qemu", { vmid, scsi0: "tank:1" });
  await sim.call("POST", "/nodes/pve/lxc", { vmid: 200, ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "tank:1" });
}

async function managedGuests(sim: Simulator) {
  await guests(sim);
  for (const sid of ["vm:100", "vm:101", "ct:200"])
    await sim.call("POST", "/cluster/ha/resources", { sid, state: "ignored" });
}

async function clusterWith(setup: (sim: Simulator) => Promise<void>, pve: 8 | 9 = 9) {
  const cluster = await driver({ ...ZFS, pve });
  await setup(cluster.sim);
  return cluster;
}

describeLifeCycle("proxmox_hagroup", {
  config: { group: "fast", nodes: { pve: null } },
  samples: {
    group: "slow",
    nodes: sample({ pve3: 7, pve2: null, pve: 0 }, { holds: { nodes: expect.stringContaining("pve3:7") } }),
    no_failback: true,
    restricted: true,
    comment: "NVMe",
  },
});

describeLifeCycle("proxmox_haresource", {
  cluster: ZFS,
  config: { resource_id: "vm:100" },
  async setup(sim, pve) {
    await guests(sim);
    if (pve === 8) await sim.call("POST", "/cluster/ha/groups", { group: "fast", nodes: "pve" });
  },
  samples: {
    resource_id: sample("ct:200").or("ct:200", { with: { type: "ct" } }),
    state: sample("started", { stays: true }),
    group: "fast",
    failback: false,
    max_restart: 0,
    max_relocate: 3,
    comment: "Database",
  },
});

describeLifeCycle("proxmox_harule", {
  cluster: ZFS,
  config: { rule: "home", type: "node-affinity", resources: ["vm:100"], nodes: { pve: null } },
  setup: managedGuests,
  samples: {
    rule: "away",
    type: sample("resource-affinity", { with: { nodes: null, affinity: "negative", resources: ["vm:100", "vm:101"] } }),
    resources: ["vm:101", "ct:200"],
    nodes: sample({ pve3: 2, pve2: 0 }, { holds: { nodes: "pve2,pve3:2" } }),
    strict: true,
    disable: true,
    comment: "Near the disks",
  },
});

describeLifeCycle("proxmox_replication", {
  cluster: ZFS,
  config: { id: "100-0", type: "local", target: "pve2" },
  setup: guests,
  clientSide: { type: "It has one value." },
  samples: {
    id: "200-1",
    target: "pve3",
    schedule: "mon..fri 8..17:0/30",
    rate: 12.5,
    disable: true,
    comment: "Standby",
  },
});

describeLifeCycle("proxmox_backup_job", {
  config: { id: "nightly", schedule: "02:30", storage: "local", vmid: ["9000"] },
  asRoot: true,
  setup: (sim) => sim.call("POST", "/pools", { poolid: "blue" }),
  clientSide: { starttime: "Refused." },
  samples: {
    id: "weekly",
    schedule: "sun 01:00",
    storage: "shared1",
    enabled: false,
    comment: "Off site",
    node: "pve2",
    vmid: ["9000", "100"],
    pool: sample("blue", { with: { vmid: null } }),
    all: sample(true, { with: { vmid: null } }),
    exclude: sample(["100"], { with: { vmid: null, all: true } }),
    mode: "stop",
    compress: "zstd",
    prune_backups: { "keep-last": "3", "keep-daily": "7" },
    maxfiles: sample(4, { holds: { "prune-backups": { "keep-last": "4" } } }),
    remove: false,
    protected: true,
    notes_template: sample("{{guestname}}\r\n{{node}}\n", { holds: { "notes-template": "{{guestname}}\\n{{node}}" } }),
    notification_mode: "legacy-sendmail",
    mailto: ["ops@example.com", "root"],
    mailnotification: "failure",
    repeat_missed: true,
    bwlimit: 0,
    ionice: 5,
    pigz: 2,
    zstd: 0,
    lockwait: 30,
    stopwait: 5,
    exclude_path: ["/var/cache/a b", "/tmp/*.{a,b}"],
    stdexcludes: false,
    pbs_change_detection_mode: "metadata",
    script: "/usr/local/bin/hook",
    tmpdir: "/scratch",
    fleecing: sample({ enabled: true, storage: "local-lvm" }).or({ storage: "local-lvm" }),
    performance: { max_workers: 4, pbs_entries_max: 2048 },
  },
});

describeLifeCycle("proxmox_snapshot", {
  cluster: ZFS,
  config: { vm_id: 100, name: "before" },
  async setup(sim) {
    await guests(sim);
    await sim.call("POST", "/nodes/pve/qemu/100/status/start");
  },
  samples: {
    vm_id: sample(200).or(200, { with: { description: "Two\r\nlines\n" } }),
    name: "after",
    description: "Known good",
    include_memory: sample(true, { holds: { vmstate: 1 } }),
  },
  volatile: ["snaptime"],
  view: async (sim, { vm_id, name }) =>
    (await sim.call("GET", `/nodes/pve/${vm_id === 200 ? "lxc" : "qemu"}/${vm_id}/snapshot`)).find(
      (row) => row.name === name,
    ),
});

describe("HA", () => {
  it("lists resources and groups", async () => {
    const cluster = await clusterWith(managedGuests, 8);
    await cluster.create("proxmox_hagroup", { group: "fast", nodes: { pve: 2, pve2: null } });
    expect(await cluster.data("proxmox_hagroups")).toEqual({ id: "hagroups", group_ids: ["fast"] });
    expect(await cluster.data("proxmox_hagroup", { group: "fast" })).toMatchObject({
      nodes: { pve: 2, pve2: null },
      restricted: false,
    });
    expect((await cluster.data("proxmox_haresources")).resource_ids).toEqual(["ct:200", "vm:100", "vm:101"]);
    expect(await cluster.data("proxmox_virtual_environment_haresources", { type: "ct" })).toMatchObject({
      id: "haresources:ct",
      resource_ids: ["ct:200"],
    });
  });

  it("lets a group leave the state after an upgrade, and points to rules", async () => {
    const cluster = await driver();
    const group = cluster.seed("proxmox_hagroup", { id: "fast", group: "fast", nodes: { pve: 1 } });
    await group.refresh();
    expect(group.state).toBeNull();
    expect((await cluster.dataFailing("proxmox_hagroups")).text).toContain("proxmox_harule");
  });

  it("makes a rule again that went with its last resource in the same run", async () => {
    const cluster = await clusterWith(managedGuests);
    const config = { rule: "home", type: "node-affinity", nodes: { pve: 1 } };
    const rule = await cluster.create("proxmox_harule", { ...config, resources: ["vm:100"] });
    await cluster.sim.call("DELETE", "/cluster/ha/resources/vm:100");
    await rule.apply({ ...config, resources: ["vm:101"] }, { refresh: false });
    expect(await cluster.sim.call("GET", "/cluster/ha/rules")).toMatchObject([{ resources: "vm:101", nodes: "pve:1" }]);
  });

  it("changes an affinity in place", async () => {
    const cluster = await clusterWith(managedGuests);
    const config = { rule: "pair", type: "resource-affinity", resources: ["vm:100", "vm:101"] };
    const rule = await cluster.create("proxmox_harule", { ...config, affinity: "positive" });
    expect((await rule.apply({ ...config, affinity: "negative" })).action).toBe("update");
    expect(await cluster.sim.call("GET", "/cluster/ha/rules/pair")).toMatchObject({ affinity: "negative" });
  });
});

describe("replication", () => {
  it("stays when the guest migrates to its target, and is listed", async () => {
    const cluster = await clusterWith(guests);
    const job = await cluster.create("proxmox_replication", { id: "100-0", type: "local", target: "pve2" });
    expect(job.state).toMatchObject({ guest: 100, jobnum: 0, source: "pve", schedule: "*/15" });
    await cluster.sim.call("POST", "/nodes/pve/qemu/100/migrate", { target: "pve2" });
    await job.expectEmptyPlan();
    expect((await cluster.data("proxmox_replications")).replications).toMatchObject([
      { id: "100-0", source: "pve2", target: "pve", remove_job: "" },
    ]);
    await expect(cluster.sim.call("DELETE", "/nodes/pve2/qemu/100")).rejects.toThrow("There is a replication job");
    await job.destroy();
    await cluster.sim.call("DELETE", "/nodes/pve2/qemu/100");
  });
});

describe("a backup job", () => {
  const config = { id: "nightly", schedule: "daily", storage: "local" };

  it("that was imported can go from all guests to some, and keeps a note made by hand", async () => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/cluster/backup", { ...config, all: 1, "prune-backups": "keep-last=2" });
    const job = await cluster.import("proxmox_backup_job", "nightly");
    await cluster.sim.call("PUT", "/cluster/backup/nightly", { comment: "Mine" });
    await job.expectEmptyPlan(config);
    await job.apply({ ...config, vmid: ["9000"] });
    await job.expectEmptyPlan();
    expect(job.state.all).toBeNull();
    expect((await cluster.data("proxmox_backup_jobs")).jobs).toMatchObject([
      { id: "nightly", all: null, vmid: ["9000"], comment: "Mine", prune_backups: { "keep-last": "2" } },
    ]);
  });

  it("gets back a guest that was purged from it earlier in the same run", async () => {
    const cluster = await clusterWith(guests);
    const job = await cluster.create("proxmox_backup_job", { ...config, vmid: ["100", "101"] });
    await cluster.sim.call("DELETE", "/nodes/pve/qemu/100", { purge: 1 });
    await job.apply({ ...job.config, mode: "stop" }, { refresh: false });
    expect(await cluster.sim.call("GET", "/cluster/backup/nightly")).toMatchObject({ vmid: "100,101", mode: "stop" });
  });

  it("blames a schedule that the server cannot read", async () => {
    const { text } = await (await driver())
      .resource("proxmox_backup_job")
      .applyFailing({ ...config, all: true, schedule: "0 2 * * *" });
    expect(text).toContain("The server refused schedule");
  });
});

describe("snapshots", () => {
  it("are taken side by side, follow the guest, are listed, and go with it", async () => {
    const cluster = await clusterWith(guests);
    const [a, b] = await Promise.all(
      ["aa", "bb"].map((name) => cluster.create("proxmox_snapshot", { vm_id: 100, name, include_memory: true })),
    );
    expect(a.state).toMatchObject({ id: "100/aa", has_memory: false, created_at: expect.any(Number) });
    await cluster.sim.call("POST", "/nodes/pve/qemu/100/migrate", { target: "pve2" });
    await a.expectEmptyPlan();
    await a.destroy();
    expect((await cluster.data("proxmox_snapshots", { vm_id: 100 })).snapshots).toMatchObject([
      { name: "bb", parent: null },
    ]);
    await cluster.sim.call("DELETE", "/nodes/pve2/qemu/100");
    await b.refresh();
    expect(b.state).toBeNull();
  });

  it("say why they cannot be taken", async () => {
    const cluster = await clusterWith(guests);
    await cluster.sim.call("PUT", "/storage/local", { content: "images" });
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 102, scsi0: "local:1,format=raw" });
    const snapshot = cluster.resource("proxmox_snapshot");
    expect((await snapshot.applyFailing({ vm_id: 102, name: "aa" })).text).toContain("qcow2");
    expect((await snapshot.applyFailing({ vm_id: 999, name: "aa" })).text).toContain("There is no guest 999");
    expect((await snapshot.planFailing({ vm_id: 200, name: "aa", include_memory: true })).text).toContain(
      "is a container",
    );
    expect(snapshot.state).toBeNull();
  });
});

const JOB = { id: "nightly", schedule: "daily", storage: "local" };

it.each([
  ["proxmox_harule", { rule: "aa", type: "node-affinity", resources: ["vm:100"] }, "Invalid nodes"],
  [
    "proxmox_harule",
    { rule: "aa", type: "resource-affinity", affinity: "negative", resources: ["vm:100"] },
    "at least two",
  ],
  ["proxmox_haresource", { resource_id: "100" }, '"vm:100"'],
  ["proxmox_haresource", { resource_id: "vm:100", type: "ct" }, "Remove type"],
  ["proxmox_backup_job", JOB, "selects no guests"],
  ["proxmox_backup_job", { ...JOB, all: true, vmid: ["100"] }, "together with vmid"],
  ["proxmox_backup_job", { ...JOB, all: true, starttime: "02:00" }, 'schedule = "02:00"'],
  ["proxmox_backup_job", { ...JOB, all: true, prune_backups: { keep_last: "1" } }, "keep-last"],
  ["proxmox_snapshot", { vm_id: 100, name: "Current" }, "reserves"],
])("refuses at plan: %s %j", async (type, config, complaint) => {
  expect((await (await driver()).resource(type).planFailing(config)).text).toContain(complaint);
});
