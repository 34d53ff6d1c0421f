// An object that a guest depends on is not removed unannounced.
import { describe, expect, it } from "vitest";
import { iso, listed, localFile } from "../files/support.ts";
import { driver } from "../support/driver.ts";
import { tokenWith } from "../support/guests.ts";

const STORAGE = { id: "tank", path: "/srv/tank", content: ["images"] };

describe.each([
  { type: "proxmox_storage_directory", config: STORAGE, edit: { path: "/srv/new" }, use: { scsi0: "tank:1" } },
  {
    type: "proxmox_network_linux_bridge",
    config: { node_name: "pve", name: "vmbr7" },
    edit: { name: "vmbr8" },
    use: { net0: "virtio,bridge=vmbr7" },
  },
  {
    type: "proxmox_hardware_mapping_usb",
    config: { name: "dongle", map: [{ node: "pve", id: "0bda:8153" }] },
    edit: { name: "key" },
    use: { usb0: "mapping=dongle" },
  },
  {
    type: "proxmox_sdn_vnet",
    config: { id: "labnet", zone: "lab" },
    edit: { id: "other" },
    use: { net1: "virtio,bridge=labnet" },
  },
  {
    type: "proxmox_cloud_init_disk",
    config: { pve_node: "pve", storage: "local", name: "web" },
    edit: { name: "db" },
    use: { ide2: "local:iso/tf-ci-web.iso,media=cdrom" },
  },
])("$type", ({ type, config, edit, use }) => {
  it("names its guests in a plan that destroys or replaces it", async () => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/cluster/sdn/zones", { zone: "lab", type: "simple" });
    await cluster.sim.call("PUT", "/cluster/sdn");
    const object = await cluster.create(type, config);
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 3501, description: Object.values(use).join() });
    expect((await object.plan(null)).warnings).toEqual([]);

    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 3500, name: "web", ...use });

    for (const next of [null, { ...config, ...edit }])
      expect((await object.plan(next)).text).toContain(`: VM 3500 (web) as ${Object.keys(use)}.`);
    expect((await object.expectEmptyPlan()).warnings).toEqual([]);
  });
});

it.each([
  {
    type: "proxmox_virtual_environment_cluster_firewall_security_group",
    config: { name: "admins" },
    user: ["/nodes/pve/qemu/9000/firewall/rules", { type: "group", action: "admins" }],
    named: "the rules of vm/pve/9000",
  },
  {
    type: "proxmox_virtual_environment_firewall_ipset",
    config: { name: "Friends" },
    user: ["/cluster/firewall/rules", { type: "in", action: "ACCEPT", source: "+dc/friends" }],
    named: "the rules of cluster",
  },
  {
    type: "proxmox_virtual_environment_firewall_alias",
    config: { name: "office", cidr: "192.0.2.0/24" },
    user: ["/nodes/pve2/firewall/rules", { type: "out", action: "DROP", dest: "office" }],
    named: "the rules of node/pve2",
  },
  {
    type: "proxmox_network_linux_vlan",
    config: { node_name: "pve", name: "eth2.20" },
    user: ["/nodes/pve/network", { iface: "vmbr7", type: "bridge", bridge_ports: "eth2.20" }],
    named: "the interface vmbr7",
  },
  {
    type: "proxmox_storage_directory",
    config: { ...STORAGE, content: ["backup"] },
    user: ["/cluster/backup", { id: "nightly", schedule: "daily", storage: "tank", all: 1 }],
    named: "the backup job nightly",
  },
] as const)("$type names $named in a plan that destroys it", async ({ type, config, user, named }) => {
  const cluster = await driver();
  const object = await cluster.create(type, config);
  expect((await object.plan(null)).warnings).toEqual([]);
  await cluster.sim.call("POST", user[0], user[1]);
  expect((await object.plan(null)).text).toContain(`: ${named}.`);
});

it("says which guests could not be asked", async () => {
  const cluster = await driver();
  const storage = await cluster.create("proxmox_storage_directory", STORAGE);
  await cluster.sim.call("POST", "/nodes/pve2/qemu", { vmid: 3500 });
  cluster.sim.faults.setOnline("pve2", false);
  await cluster.sim.settle();
  expect((await storage.plan(null)).text).toContain("could not be asked: VM 3500");
  Object.assign(cluster.env, await tokenWith(cluster.sim, { "/storage": "PVEDatastoreAdmin" }));
  expect((await storage.plan(null)).text).toContain("lacks VM.Audit");
});

it("passes over a guest that has another node's file of the same name", async () => {
  const cluster = await driver();
  const image = await cluster.create("proxmox_image", {
    node: "pve",
    storage: "local",
    path: localFile("a.iso", iso()),
  });
  cluster.sim.putFile("local:iso/a.iso", iso(), "pve2");
  await cluster.sim.call("POST", "/nodes/pve2/qemu", { vmid: 3500, ide2: "local:iso/a.iso,media=cdrom" });
  expect((await image.plan(null)).warnings).toEqual([]);
});

const WITHOUT_ACL = { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreAdmin" };

it.each<[Record<string, string>, object]>([
  [{ "/storage": "PVEDatastoreAdmin" }, {}],
  [{ "/": "Administrator", "/vms/3500": "PVEDatastoreUser" }, {}],
  [{ "/": "Administrator", "/vms/3500": "NoAccess" }, {}],
  [{ "/": "Administrator", "/pool/theirs": "NoAccess" }, { pool: "theirs" }],
  [{ ...WITHOUT_ACL, "/vms/3500": "NoAccess" }, { scsi0: "shared1:1" }],
])("deletes no volume under a guest that a login with %j cannot see", async (grants, more) => {
  const cluster = await driver();
  const volume = await cluster.create("proxmox_volume", { node: "pve", storage: "local-lvm", size: "1G" });
  await cluster.sim.call("POST", "/pools", { poolid: "theirs" });
  await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 3500, scsi1: volume.state.id, ...more });
  await cluster.sim.settle();
  Object.assign(cluster.env, await tokenWith(cluster.sim, grants));

  expect((await volume.destroyFailing()).text).toContain("VM.Audit");

  expect(await listed(cluster.sim, "local-lvm")).toHaveProperty([volume.state.id]);
});

it("deletes no volume whose VMID a hidden guest has taken, and deletes it once that guest is gone", async () => {
  const cluster = await driver();
  const { sim } = cluster;
  const config = { node: "pve", storage: "local-lvm", size: "1G", owner_vm_id: 3500 };
  const volume = await cluster.create("proxmox_volume", config);
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 3500 });
  await sim.settle();
  Object.assign(cluster.env, await tokenWith(sim, { ...WITHOUT_ACL, "/vms/3500": "NoAccess" }));
  expect((await volume.destroyFailing()).text).toContain("/vms/3500");
  expect(await listed(sim, "local-lvm")).toHaveProperty([volume.state.id]);

  await sim.call("DELETE", "/nodes/pve/qemu/3500");
  await sim.settle();
  await volume.destroy();
  expect(await listed(sim, "local-lvm")).toEqual({});
});

it.each(["hidden", "on a node that is down"])("frees no unreferenced volume while a guest is %s", async (how) => {
  const cluster = await driver();
  const { sim } = cluster;
  const vm = await cluster.create("proxmox_virtual_environment_vm", { node_name: "pve", vm_id: 100, started: false });
  const disk = { vmid: 100, filename: "vm-100-disk-7.raw", size: "1G" };
  const volume = await sim.call("POST", "/nodes/pve/storage/shared1/content", disk);
  await sim.call("POST", "/nodes/pve2/qemu", { vmid: 3500, scsi1: volume });
  await sim.settle();
  const grants = { "/vms/100": "PVEVMAdmin", "/storage": "PVEDatastoreAdmin" };
  if (how === "hidden") Object.assign(cluster.env, await tokenWith(sim, grants));
  else sim.faults.setOnline("pve2", false);
  await sim.settle();
  await vm.destroy();
  expect(await listed(sim, "shared1")).toHaveProperty([volume]);
});
