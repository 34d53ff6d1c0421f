// What cannot be seen is not gone. Every plain object is held to that in its generated life cycle too.
import { describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { iso, listed } from "../files/support.ts";
import { driver } from "../support/driver.ts";
import { tokenWith } from "../support/guests.ts";
import { website } from "../support/servers.ts";

const [native, bpg, telmate] = [
  { node: "pve2", storage: "shared1" },
  { node_name: "pve2", datastore_id: "shared1" },
  { pve_node: "pve2", storage: "shared1" },
];

/** Every type that lives on a storage. */
const STORED: Record<string, (url: string) => Values> = {
  proxmox_volume: () => ({ ...native, size: "1G" }),
  proxmox_image: (url) => ({ ...native, url }),
  proxmox_download_file: (url) => ({ ...bpg, url, content_type: "iso" }),
  proxmox_virtual_environment_file: (path) => ({ ...bpg, source_file: [{ path }] }),
  proxmox_oci_image: () => ({ ...bpg, reference: "registry.example.com/library/alpine:3.22" }),
  proxmox_storage_iso: (url) => ({ ...telmate, url, filename: "a.iso" }),
  proxmox_cloud_init_disk: () => ({ ...telmate, name: "web" }),
};

/** Each hides what the storage holds, or shows it again. */
const OUTAGES: [cause: RegExp, set: (sim: Simulator, on: boolean) => unknown][] = [
  [/seems not to be mounted/, (sim, on) => sim.faults.setMounted("shared1", !on)],
  [/does not exist or is unreachable/, (sim, on) => sim.faults.setStorageAway("shared1", on)],
  [/is disabled/, (sim, on) => sim.call("PUT", "/storage/shared1", { disable: Number(on) })],
  [/is not mounted/, (sim, on) => sim.call("PUT", "/storage/shared1", { is_mountpoint: on ? "/mnt/absent" : "no" })],
  [/not available on node/, (sim, on) => sim.call("PUT", "/storage/shared1", { nodes: on ? "pve" : "pve,pve2" })],
];

it("has a case here for every type that is neither a plain object nor a guest", async () => {
  const all = await Promise.all(Object.entries(provider.resources).map(async ([name, load]) => [name, await load()]));
  const short = (name: unknown) => String(name).replace(/^proxmox_(virtual_environment_)?/, "");
  const others = all.filter(([, type]) => !Object.hasOwn(Object(type), "declaration")).map(([name]) => short(name));
  const exempt = /^(vm|vm2|vm_qemu|cloned_vm|container|lxc.*|realm_sync|sdn_applier|cluster.*)$/;
  expect([...new Set(others.filter((name) => !exempt.test(name)))].sort()).toEqual(
    Object.keys(STORED).map(short).sort(),
  );
});

describe.each(Object.entries(STORED))("%s", (type, configOf) => {
  it("stays in the state, and on its storage, while it cannot be seen", async () => {
    const [cluster, site] = await Promise.all([driver(), website({ "a.iso": iso() })]);
    const { sim, env } = cluster;
    const stored = await cluster.create(type, configOf(`${site.url}/a.iso`));
    const { id } = stored.state;

    for (const [cause, set] of OUTAGES) {
      await set(sim, true);
      expect((await stored.expectEmptyPlan()).text).toMatch(cause);
      await stored.destroyFailing();
      await set(sim, false);
    }
    sim.faults.setOnline("pve2", false);
    await sim.settle();
    expect((await stored.expectEmptyPlan()).text).toContain("Node pve2 is offline");
    sim.faults.setOnline("pve2", true);
    await sim.settle();
    Object.assign(env, await tokenWith(sim, {}));
    expect((await stored.expectEmptyPlan()).text).toContain("may not see it");
    await stored.destroyFailing();

    env.PROXMOX_VE_API_TOKEN = sim.token;
    expect((await stored.expectEmptyPlan()).warnings).toEqual([]);
    expect(await listed(sim, "shared1")).toHaveProperty([id]);
  });
});

describe("a volume", () => {
  it.each([
    { type: "lvm", vgname: "san" },
    { type: "lvmthin", vgname: "pve", thinpool: "data" },
    { type: "zfspool", pool: "rpool" },
  ])("stays while its $type storage is away", async ({ type, ...options }) => {
    const storages = [{ id: "disks", type, content: "images", options }];
    const cluster = await driver({ cluster: { extends: "bare", storages } });
    const volume = await cluster.create("proxmox_volume", { node: "pve", storage: "disks", size: "1G" });
    cluster.sim.faults.setStorageAway("disks", true);
    expect((await volume.expectEmptyPlan()).text).toContain("Its storage cannot be used");
    await volume.destroyFailing();
  });

  it("of an earlier state stays on a directory that is unmounted after a refresh, and goes once it is deleted", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const volume = Object.assign(await cluster.create("proxmox_volume", { ...native, size: "1G" }), { private: {} });
    await volume.refresh();
    sim.faults.setMounted("shared1", false);
    expect((await volume.expectEmptyPlan()).text).toContain("is_mountpoint");
    sim.faults.setMounted("shared1", true);
    await sim.call("DELETE", `/nodes/pve2/storage/shared1/content/${encodeURIComponent(volume.state.id)}`);
    await sim.settle();
    expect((await volume.plan(volume.config)).action).toBe("create");
  });

  it("that was deleted from a directory of the root file system is gone", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    sim.faults.setMounted("shared1", false);
    const volume = await cluster.create("proxmox_volume", { ...native, size: "1G" });
    await volume.refresh();
    await sim.call("DELETE", `/nodes/pve2/storage/shared1/content/${encodeURIComponent(volume.state.id)}`);
    await sim.settle();
    expect((await volume.plan(volume.config)).action).toBe("create");
  });

  it("stays for a login whose list of the storage leaves it out", async () => {
    const cluster = await driver();
    const volume = await cluster.create("proxmox_volume", { ...native, size: "1G" });
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/": "PVEAuditor" }));
    expect((await volume.expectEmptyPlan()).text).toContain("VM.Config.Disk");
  });

  it("stays when its storage's definition is removed, until it is destroyed", async () => {
    const cluster = await driver();
    const volume = await cluster.create("proxmox_volume", { ...native, size: "1G" });
    await cluster.sim.call("DELETE", "/storage/shared1");
    expect((await volume.expectEmptyPlan()).text).toContain("storage 'shared1' does not exist");
    expect((await volume.destroy()).text).toContain("its data stays");
  });
});

it("keeps a ZFS pool that is not imported while its disks hold it", async () => {
  const cluster = await driver();
  const config = { node_name: "pve", name: "tank", raidlevel: "single", devices: ["/dev/sdb"] };
  const pool = await cluster.create("proxmox_node_disk_zfs", config);
  // To the API, a pool that was destroyed and not wiped is the same as one that was exported.
  await cluster.sim.call("DELETE", "/nodes/pve/disks/zfs/tank");
  expect((await pool.expectEmptyPlan()).text).toContain("zpool import tank");
});

describe("a grant", () => {
  const grant = { path: "/vms/100", role_id: "PVEAuditor" };

  it("in a block stays while the list leaves it out", async () => {
    const cluster = await driver();
    const user = await cluster.create("proxmox_virtual_environment_user", { user_id: "ann@pve", acl: [grant] });
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/access/groups": "Administrator" }));
    expect((await user.expectEmptyPlan()).text).toContain("Permissions.Modify on /vms/100");
  });

  it("is gone for a login that may grant on its path", async () => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/access/groups", { groupid: "ops" });
    const acl = await cluster.create("proxmox_acl", { ...grant, group_id: "ops" });
    await cluster.sim.call("PUT", "/access/acl", { path: grant.path, roles: grant.role_id, groups: "ops", delete: 1 });
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/vms": "PVEVMAdmin" }));
    expect((await acl.plan()).action).toBe("create");
  });
});
