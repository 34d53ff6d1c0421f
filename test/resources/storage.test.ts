import { describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const common = { id: "renamed", nodes: ["pve2", "pve3"], disable: sample(true, { holds: { disable: 1 } }) };

const backups = sample(
  {
    keep_last: 1,
    keep_hourly: 2,
    keep_daily: 3,
    keep_weekly: 4,
    keep_monthly: 5,
    keep_yearly: 6,
    max_protected_backups: 7,
  },
  {
    holds: {
      "prune-backups": "keep-last=1,keep-hourly=2,keep-daily=3,keep-weekly=4,keep-monthly=5,keep-yearly=6",
      "max-protected-backups": 7,
    },
  },
).or({ keep_all: true }, { holds: { "prune-backups": "keep-all=1" } });

const files = {
  ...common,
  backups,
  content: ["iso", "backup"],
  create_base_path: sample(false, { holds: { "create-base-path": 0 } }),
  create_subdirs: sample(false, { holds: { "create-subdirs": 0 } }),
  preallocation: "falloc",
};

const mounted = {
  ...files,
  server: "192.0.2.41",
  options: "vers=3.0,soft",
  snapshot_as_volume_chain: sample(true, { holds: { "snapshot-as-volume-chain": 1 } }),
};

const volumes = { ...common, content: ["rootdir"] };

describeLifeCycle("proxmox_storage_directory", {
  config: { id: "archive", path: "/srv/archive" },
  samples: {
    ...files,
    path: sample("/srv//other/", { holds: { path: "/srv/other" } }),
    shared: sample(false, { holds: { shared: 0 } }),
  },
});

describeLifeCycle("proxmox_storage_nfs", {
  config: { id: "nas", server: "192.0.2.40", export: "/export/pve" },
  samples: { ...mounted, export: "/export/other" },
});

describeLifeCycle("proxmox_storage_cifs", {
  config: { id: "nas", server: "192.0.2.40", share: "pve", username: "pve", password: "first secret" },
  samples: {
    ...mounted,
    share: "other",
    subdirectory: "/lab",
    username: "backup",
    password: "second secret",
    domain: "CORP",
  },
});

describeLifeCycle("proxmox_storage_lvm", {
  config: { id: "san", volume_group: "vg0" },
  samples: {
    ...volumes,
    volume_group: "vg1",
    shared: sample(true, { holds: { shared: 1 } }),
    wipe_removed_volumes: sample(true, { holds: { saferemove: 1 } }),
  },
});

describeLifeCycle("proxmox_storage_lvmthin", {
  config: { id: "thin", volume_group: "vg0", thin_pool: "data" },
  samples: {
    ...volumes,
    volume_group: sample("vg1", { holds: { vgname: "vg1" } }),
    thin_pool: sample("fast", { holds: { thinpool: "fast" } }),
  },
});

describeLifeCycle("proxmox_storage_zfspool", {
  config: { id: "tank", zfs_pool: "tank" },
  samples: {
    ...volumes,
    zfs_pool: "tank/vms",
    thin_provision: sample(true, { holds: { sparse: 1 } }),
    blocksize: "16k",
  },
});

const keyringOf = (user: string, key: string) => `[client.${user}]\n\tkey = ${key}\n`;

const ceph = {
  monitors: sample(["192.0.2.31", "[2001:db8::1]:6789"], { holds: { monhost: "192.0.2.31 [2001:db8::1]:6789" } }),
  username: sample("client.pve", { holds: { username: "pve" } }),
};

describeLifeCycle("proxmox_storage_rbd", {
  config: { id: "ceph", pool: "vms" },
  samples: {
    ...volumes,
    ...ceph,
    pool: "fast",
    namespace: "lab",
    data_pool: sample("coded", { holds: { "data-pool": "coded" } }),
    krbd: sample(true, { holds: { krbd: 1 } }),
    keyring: keyringOf("admin", "QVFEc2VjcmV0=="),
  },
});

const { preallocation: _, ...unallocated } = files;

describeLifeCycle("proxmox_storage_cephfs", {
  config: { id: "cephfs" },
  samples: {
    ...unallocated,
    ...ceph,
    fs_name: sample("media", { holds: { "fs-name": "media" } }),
    subdirectory: "/lab",
    fuse: sample(true, { holds: { fuse: 1 } }),
    options: "noatime",
    keyring: "QVFEc2VjcmV0==",
    path: sample("/mnt/media", { stays: true }),
  },
});

describeLifeCycle("proxmox_storage_iscsi", {
  config: { id: "san", portal: "192.0.2.40", target: "iqn.2026-01.test.lab:vms" },
  samples: { ...common, content: ["none"], portal: "192.0.2.41:3260", target: "iqn.2026-01.test.lab:more" },
});

describeLifeCycle("proxmox_storage_btrfs", {
  config: { id: "spare", path: "/srv/spare" },
  samples: {
    ...files,
    path: "/srv/other",
    is_mountpoint: "yes",
    nocow: sample(true, { holds: { nocow: 1 } }),
    shared: sample(true, { holds: { shared: 1 } }),
  },
});

describe("a Ceph storage's key", () => {
  const external = { id: "ceph", monitors: ["192.0.2.31"], username: "pve" };
  const saved = `\uFEFF${keyringOf("pve", "QVFEc2VjcmV0==").replaceAll("\n", "\r\n")}`;

  it.each([
    ["proxmox_storage_rbd", "[client.pve]\n\tkey = QVFEc2VjcmV0=="],
    ["proxmox_storage_cephfs", "QVFEc2VjcmV0=="],
  ])("reaches %s in the form that it takes, and no data source", async (type, held) => {
    const cluster = await driver();
    const storage = await cluster.create(type, { ...external, keyring: saved });

    expect(cluster.sim.cluster.storages.get("ceph")?.secrets.keyring).toBe(held);
    await storage.expectEmptyPlan();
    const read = await cluster.data(type, { id: "ceph" });
    expect(read).toMatchObject({ ...external, shared: true });
    expect(JSON.stringify(read)).not.toMatch(/keyring|QVFE/);
    expect((await storage.plan(external)).text).toContain("no key of its own");
  });

  it("is refused if it cannot work", async () => {
    const storage = (await driver()).resource("proxmox_storage_rbd");

    expect((await storage.planFailing({ ...external, keyring: "QVFEc2VjcmV0==" })).text).toContain("whole keyring");
    expect((await storage.planFailing({ id: "ceph", keyring: saved })).text).toContain('Write username = "pve"');
    expect((await storage.plan(external)).text).toContain("no key of its own");
    expect((await storage.plan({ id: "ceph" })).warnings).toEqual([]);
  });
});

const pbs = { id: "vault", server: "192.0.2.50", datastore: "main", username: "pve@pbs", password: "first secret" };

describeLifeCycle("proxmox_storage_pbs", {
  guardsData: true,
  config: pbs,
  samples: {
    ...common,
    backups,
    content: ["none"],
    server: "192.0.2.51",
    datastore: "second",
    namespace: "lab",
    username: "lab@pbs",
    password: "second secret",
    fingerprint: Array(32).fill("AB").join(":"),
    encryption_key: sample('{"data":"a2V5","fingerprint":"ab:cd"}', { holds: { "encryption-key": "ab:cd" } }),
    generate_encryption_key: sample(true, { holds: { "encryption-key": expect.stringContaining(":") } }),
  },
});

const cephPools = async (sim: Simulator) =>
  (await sim.call<{ pool_name: string }[]>("GET", "/nodes/pve/ceph/pool")).map(({ pool_name }) => pool_name);

const storages = async (sim: Simulator) =>
  (await sim.call<{ storage: string }[]>("GET", "/storage")).map((row) => row.storage);

describeLifeCycle("proxmox_ceph_pool", {
  guardsData: true,
  // An erasure-coded pool brings the only other placement rule.
  setup: (sim) => sim.call("POST", "/nodes/pve/ceph/pool", { name: "cold", "erasure-coding": "k=2,m=1" }),
  view: (sim, { name }) => sim.call("GET", `/nodes/pve/ceph/pool/${name}/status`, { verbose: 1 }),
  volatile: ["id"],
  config: { node_name: "pve", name: "vms" },
  samples: {
    name: "disks",
    target_size: sample("0.5g", { holds: { target_size: 2 ** 29 } }),
    target_size_ratio: 0.25,
    size: sample(4, { holds: { size: 4, min_size: 2 } }),
    min_size: sample(3, { holds: { min_size: 3 } }),
    crush_rule: "cold-data",
    pg_num: 64,
    pg_num_min: 16,
    pg_autoscale_mode: sample("on", { holds: { pg_autoscale_mode: "on" } }),
  },
  clientSide: Object.fromEntries(
    [
      "node_name",
      "application",
      "erasure_coding",
      "add_storages",
      "force_destroy",
      "remove_storages",
      "remove_ecprofile",
    ].map((name) => [name, "It has a test of its own below."]),
  ),
});

describeLifeCycle("proxmox_node_disk_zfs", {
  guardsData: true,
  config: {
    node_name: "pve",
    name: "tank",
    raidlevel: "single",
    devices: ["/dev/sdb"],
    cleanup_disks: true,
    cleanup_config: true,
  },
  samples: {
    node_name: "pve2",
    name: "fast",
    devices: ["/dev/sdc"],
    raidlevel: sample("mirror", { with: { devices: ["/dev/sdb", "/dev/sdc"] } }),
    draid_config: sample(
      { data: 2, spares: 1 },
      { with: { raidlevel: "draid", devices: ["b", "c", "d", "e"].map((x) => `/dev/sd${x}`) } },
    ),
    ashift: sample(13, { with: { devices: ["/dev/sdc"] } }),
    compression: sample("zstd", { with: { devices: ["/dev/sdc"] } }),
  },
  clientSide: Object.fromEntries(
    ["add_storage", "cleanup_config", "cleanup_disks"].map((name) => [name, "It has a test of its own below."]),
  ),
});

describe("a storage's retention", () => {
  it("is left alone while no block mentions it", async () => {
    const cluster = await driver();
    const config = { id: "archive", path: "/srv/archive" };
    const storage = await cluster.create("proxmox_storage_directory", config);
    await cluster.sim.call("PUT", "/storage/archive", { "prune-backups": "keep-last=9" });
    await storage.expectEmptyPlan();
    await storage.apply({ ...config, disable: true });
    expect(await cluster.sim.call("GET", "/storage/archive")).toMatchObject({ "prune-backups": "keep-last=9" });
  });

  it("is exactly what a new block says", async () => {
    const cluster = await driver();
    const config = { id: "archive", path: "/srv/archive" };
    const storage = await cluster.create("proxmox_storage_directory", config);
    await cluster.sim.call("PUT", "/storage/archive", { "prune-backups": "keep-last=9" });
    await storage.apply({ ...config, backups: { keep_daily: 7 } });
    expect(await cluster.sim.call("GET", "/storage/archive")).toMatchObject({ "prune-backups": "keep-daily=7" });
    await storage.expectEmptyPlan();
    const { text } = await storage.planFailing({ ...config, backups: { keep_all: true, keep_last: 1 } });
    expect(text).toContain("keep_all cannot be set together with keep_last");
  });
});

describe("a Backup Server's generated key", () => {
  it("survives a lost answer and a new password, and refuses a replacement that would lose it", async () => {
    const cluster = await driver();
    const config = { ...pbs, generate_encryption_key: true };
    cluster.sim.faults.add({ kind: "lost-reply", method: "POST", path: "/storage" });
    const storage = await cluster.create("proxmox_storage_pbs", config);
    expect((await storage.apply({ ...config, password: "second secret" })).action).toBe("update");
    const { fingerprint } = JSON.parse(storage.state.generated_encryption_key);
    expect(await cluster.sim.call("GET", "/storage/vault")).toMatchObject({ "encryption-key": fingerprint });
    expect(storage.state.encryption_key_fingerprint).toBe(fingerprint);
    expect((await storage.planFailing({ ...config, server: "192.0.2.51" })).text).toContain(
      "delete its encryption key",
    );
    expect((await storage.plan(null)).text).toContain("deletes its encryption key");
    await storage.apply({ ...pbs, server: "192.0.2.51", encryption_key: storage.state.generated_encryption_key });
    expect(await cluster.sim.call("GET", "/storage/vault")).toMatchObject({ "encryption-key": fingerprint });
  });
});

describe("an imported Backup Server storage", () => {
  const key = (fingerprint: string) => JSON.stringify({ data: "a2V5", fingerprint });

  it.each([
    [key("ab:cd"), "update"],
    [key("12:34"), "error"],
    [null, "replace"],
  ])("with the key %s plans an %s for the key ab:cd", async (encryption_key, action) => {
    const cluster = await driver();
    await cluster.create("proxmox_storage_pbs", { ...pbs, encryption_key });
    const imported = await cluster.import("proxmox_storage_pbs", pbs.id);
    expect(
      (await imported.plan({ ...pbs, encryption_key: key("ab:cd") }).catch(() => ({ action: "error" }))).action,
    ).toBe(action);
  });
});

describe("a Ceph pool", () => {
  const config = { node_name: "pve", name: "vms" };

  it("is not replaced for another node, or for add_storages", async () => {
    const pool = await (await driver()).create("proxmox_ceph_pool", { ...config, application: "rgw" });
    expect((await pool.apply({ ...config, node_name: "pve2" })).action).toBe("update");
    expect((await pool.expectEmptyPlan()).prior).toMatchObject({ id: "pve2/vms", application: "rgw" });
    const plan = await pool.plan({ ...pool.config, add_storages: true });
    expect([plan.action, plan.text]).toEqual(["update", expect.stringContaining("stays as it is")]);
  });

  it("is both of its halves when it is erasure-coded", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const coded = { ...config, erasure_coding: "k=2,m=1", remove_storages: true, remove_ecprofile: false };
    const pool = await cluster.create("proxmox_ceph_pool", coded);
    await pool.apply({ ...coded, size: 2, pg_num: 64 });
    await pool.expectEmptyPlan();
    expect(await sim.call("GET", "/nodes/pve/ceph/pool")).toMatchObject([
      { pool_name: "vms-data", pg_num: 64, size: 3 },
      { pool_name: "vms-metadata", pg_num: 32, size: 2 },
    ]);
    await pool.destroy();
    expect(await cephPools(sim)).toEqual([]);
    expect(await storages(sim)).not.toContain("vms");
    await cluster.create("proxmox_ceph_pool", { ...config, erasure_coding: "k=2,m=1,profile=pve_ec_vms" });
  });

  it("is destroyed with disks on it only by force", async () => {
    const cluster = await driver();
    const pool = await cluster.create("proxmox_ceph_pool", { ...config, add_storages: true });
    await cluster.sim.call("POST", "/nodes/pve/storage/vms/content", {
      vmid: 100,
      filename: "vm-100-disk-0",
      size: "1G",
    });
    expect((await pool.destroyFailing()).text).toContain("still in use by storage 'vms'");
    await pool.apply({ ...config, add_storages: true, force_destroy: true });
    await pool.destroy();
    expect(await cephPools(cluster.sim)).toEqual([]);
    expect(await storages(cluster.sim)).toContain("vms");
  });

  it("is in the state when its task fails after making it", async () => {
    const pool = (await driver()).resource("proxmox_ceph_pool");
    expect((await pool.applyFailing({ ...config, crush_rule: "nosuch" })).text).toContain("Could not set: crush_rule");
    expect(pool.state).toMatchObject({ id: "pve/vms" });
  });
});

describe("a ZFS pool", () => {
  const config = { node_name: "pve", name: "tank", raidlevel: "single", devices: ["/dev/sdb"] };

  it("brings its storage, and takes it and its disks' contents along only if asked", async () => {
    const cluster = await driver();
    const pool = await cluster.create("proxmox_node_disk_zfs", { ...config, add_storage: true });
    expect(await cluster.sim.call("GET", "/storage/tank")).toMatchObject({ type: "zfspool", nodes: "pve" });
    await pool.apply({ ...config, add_storage: true, cleanup_config: true });
    await pool.destroy();
    expect(await storages(cluster.sim)).not.toContain("tank");
    expect((await pool.applyFailing(config)).text).toContain("already in use");
  });

  it("is refused a replacement, and a wrong layout at plan", async () => {
    const pool = await (await driver()).create("proxmox_node_disk_zfs", config);
    expect((await pool.planFailing({ ...config, devices: ["/dev/sdc"] })).text).toContain("destroys its data");
    expect((await pool.plan(null)).text).toContain("will be destroyed, with its data");
    expect((await pool.plan({ ...config, ashift: 13 })).text).toContain("stays as it is");
    expect((await pool.planFailing({ ...config, raidlevel: "raidz" })).text).toContain("raidz needs at least 3");
    expect((await pool.planFailing({ ...config, draid_config: { data: 1, spares: 0 } })).text).toContain(
      "[draid_config]",
    );
  });
});

describe("the storage data sources", () => {
  it("list a node's storages, filtered", async () => {
    const cluster = await driver();
    const list = async (filters = {}) =>
      (await cluster.data("proxmox_datastores", { node_name: "pve", filters })).datastores;
    const names = async (filters = {}) => (await list(filters)).map(({ id }: { id: string }) => id);
    expect(await names()).toEqual(["local", "local-lvm", "shared1"]);
    expect(await names({ content_types: ["images"] })).toEqual(["local-lvm", "shared1"]);
    expect(await names({ target: "pve2" })).toEqual(["shared1"]);
    const [thin] = await list({ id: "local-lvm" });
    expect(thin).toMatchObject({
      node_name: "pve",
      type: "lvmthin",
      active: true,
      shared: false,
      content_types: ["images", "rootdir"],
    });
    expect(thin.space_used + thin.space_available).toBe(thin.space_total);
  });

  it("tell Ceph's health", async () => {
    const cluster = await driver();
    expect(await cluster.data("proxmox_ceph_status")).toMatchObject({ health_status: "HEALTH_OK" });
    cluster.sim.faults.setOnline("pve3", false);
    const status = await cluster.data("proxmox_ceph_status", { node_name: "pve2" });
    expect(status).toMatchObject({ id: status.fsid, health_status: "HEALTH_WARN", quorum_names: ["pve", "pve2"] });
  });
});
