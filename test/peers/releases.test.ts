// Each stand-in takes the configurations and states of the release that the engine asked for.
import { expect, it } from "vitest";
import { PEERS } from "../../src/cli/install/peers.ts";
import { asRelease } from "../../src/compat/releases/index.ts";
import { isBefore, type Release, releaseAt } from "../../src/compat/releases/version.ts";
import { provider } from "../../src/provider/provider.ts";
import { UNKNOWN } from "../../src/schema/values.ts";
import { FROM_ARCHIVE, mount, STOPPED } from "../bpg/support.ts";
import { clusterFor } from "../support/cluster.ts";
import { keysLike, onServer, writes } from "../support/guests.ts";
import { Driver } from "../support/life-cycle.ts";
import { makeGuests, STATES } from "../telmate/cases/releases.ts";
import { container, GUEST, LXC, newer, VM } from "../telmate/support.ts";

async function standIn(peer: Release["peer"], version: string) {
  const { sim, env } = await clusterFor({ timeScale: 0.0001 });
  const cluster = new Driver(await asRelease(provider, { peer, version }), {}, env);
  return Object.assign(cluster, { sim, server: onServer(sim, 100) });
}

const BLANK = { target_node: "pve", desc: "Old", onboot: false, vmid: 100, oncreate: false };
const OLD_DISK = { type: "scsi", storage: "local-lvm", size: "1G" };

it("knows the release by the folder that it was started from", () => {
  const folder = ".terraform/providers/registry.terraform.io/telmate/proxmox/3.0.1-rc10/linux_amd64/provider";
  expect(releaseAt(folder)).toEqual({ peer: "telmate", version: "3.0.1-rc10" });
  expect(releaseAt(`C:\\a\\${folder.replaceAll("/", "\\")}.exe`)?.version).toBe("3.0.1-rc10");
  expect(releaseAt(folder.replace("telmate", "drover"))).toBeUndefined();
  for (const versions of Object.values(PEERS).map((list) => list()))
    expect(versions.slice(1).every((version, index) => isBefore(versions[index], version))).toBe(true);
});

it("has a schema for every version that is offered", async () => {
  for (const [name, versions] of Object.entries(PEERS))
    for (const version of versions()) {
      const viewed = await asRelease(provider, { peer: name.split("/")[0], version });
      for (const kind of ["resources", "dataSources"])
        for (const [type, load] of Object.entries(viewed[kind]))
          if (load !== provider[kind][type]) expect((await load()).attributes).toBeDefined();
    }
});

it.each(["2.6.0", "2.9.11", "2.9.14", "3.0.1-rc4", "3.0.1-rc8"])("Telmate %s has cpu as a text", async (version) => {
  const cluster = await standIn("telmate", version);
  const vm = cluster.resource(VM);
  const created = await vm.apply(
    { ...BLANK, cpu: "kvm64", cores: 2 },
    { atPlan: { ...BLANK, cpu: UNKNOWN, cores: 2 } },
  );
  expect(created.warnings).toEqual([]);
  await vm.expectEmptyPlan();
  await vm.apply({ ...vm.config, cpu: "x86-64-v2-AES" });
  expect([vm.state.cpu, (await cluster.server.config()).cpu]).toEqual(["x86-64-v2-AES", "x86-64-v2-AES"]);
  await cluster.sim.call("PUT", "/nodes/pve/qemu/100/config", { cpu: "host" });
  expect((await vm.apply()).changed).toEqual(["cpu"]);
  await vm.expectEmptyPlan({ ...BLANK, cpu_type: "x86-64-v2-AES", cores: 2 });
  await (await cluster.import(VM, "pve/qemu/100")).expectEmptyPlan(vm.config);
});

it("Telmate 2.9.11 has numbers for backup, USB devices by position, and its own defaults", async () => {
  const cluster = await standIn("telmate", "2.9.11");
  const vm = await cluster.create(VM, {
    ...BLANK,
    disk: [{ ...OLD_DISK, backup: "0" }, OLD_DISK],
    usb: [{ host: "spice" }, { host: "spice", usb3: true }],
  });
  const config = await cluster.server.config();
  expect(config).toMatchObject({ usb0: "spice", usb1: "spice,usb3=1", ostype: "l26" });
  expect([config.scsi0.includes("backup=0"), config.scsi1.includes("backup=0")]).toEqual([true, false]);
  await vm.expectEmptyPlan();
  await vm.expectEmptyPlan({ ...vm.config, disk: [{ ...OLD_DISK, backup: "false" }, OLD_DISK] });
  await vm.apply({ ...vm.config, usb: [{ host: "spice" }], disk: [{ ...OLD_DISK, backup: "1" }, OLD_DISK] });
  expect(JSON.stringify(await cluster.server.config())).not.toMatch(/usb1|backup=0/);
  await vm.expectEmptyPlan();
});

it("Telmate 2.9 leaves a change pending when it may not restart", async () => {
  const cluster = await standIn("telmate", "2.9.14");
  const vm = await cluster.create(VM, { ...BLANK, oncreate: true, automatic_reboot: false });
  expect((await vm.apply({ ...vm.config, cpu: "kvm64" })).warnings).not.toEqual([]);
  expect(writes(cluster.sim).join()).not.toMatch(/reboot|shutdown/);
});

it("Telmate 2.9's state opens with no change, and keeps its shape", async () => {
  const cluster = await standIn("telmate", "2.9.14");
  await makeGuests(cluster.sim);
  const state = STATES["proxmox_vm_qemu.old"];
  const written = ["name", "desc", "clone", "target_node", "cores", "memory", "scsihw", "os_type", "ipconfig0"];
  const config = {
    ...Object.fromEntries([...written, "cipassword", "nameserver"].map((name) => [name, state[name]])),
    ...{ agent: "1", cloudinit_cdrom_storage: "shared1", network: [{ model: "virtio", bridge: "vmbr0" }] },
    disk: [
      { ...OLD_DISK, size: "8G", ssd: 1, discard: "on" },
      { ...OLD_DISK, type: "virtio", mbps_rd: 50 },
    ],
  };
  const vm = cluster.seed(VM, state);
  await vm.expectEmptyPlan(config);
  await vm.expectEmptyPlan({ ...config, cpu: "host" });
  expect((await vm.apply({ ...config, cpu: "host", desc: "Edited" })).changed.join()).not.toMatch(/cpu|disk/);
  expect(vm.state).toMatchObject({ cpu: "host", disk: [{ storage_type: "lvmthin" }, {}] });
});

it.each([
  ["2.9.5", { swap: 512 }, ""],
  ["2.9.14", { swap: 0, cores: 1 }, null],
])("Telmate %s gives a container its own defaults", async (version, expected, mtu) => {
  const cluster = await standIn("telmate", version);
  const rootfs = [{ storage: "local-lvm", size: "1G" }];
  const guest = await cluster.create(LXC, { ...container, rootfs, network: [{ name: "eth0", bridge: "vmbr0", mtu }] });
  expect(await cluster.sim.call("GET", "/nodes/pve/lxc/100/config")).toMatchObject(expected);
  await guest.expectEmptyPlan();
});

it("bpg 0.57 backs up a mount point unless told not to", async () => {
  const cluster = await standIn("bpg", "0.57.1");
  const config = { ...STOPPED, ...FROM_ARCHIVE, mount_point: [mount("/data", "1G")] };
  const guest = await cluster.create("proxmox_virtual_environment_container", config);
  expect((await cluster.sim.call("GET", "/nodes/pve/lxc/100/config")).mp0).toContain("backup=1");
  await guest.expectEmptyPlan();
});

it("bpg 0.108 turns the wait off with enabled", async () => {
  const cluster = await standIn("bpg", "0.108.0");
  const agent = [{ enabled: true, wait_for_ip: [{ enabled: false }] }];
  const vm = await cluster.create("proxmox_virtual_environment_vm", {
    node_name: "pve",
    clone: [{ vm_id: 9000 }],
    agent,
  });
  expect(cluster.sim.requests.filter(({ path }) => path.includes("/agent/"))).toEqual([]);
  await vm.expectEmptyPlan();
});

it("bpg 0.21 has its login in a block, and storages as parallel lists", async () => {
  const cluster = await standIn("bpg", "0.21.1");
  cluster.config = { virtual_environment: [{ endpoint: cluster.env.PROXMOX_VE_ENDPOINT }] };
  cluster.env.PROXMOX_VE_ENDPOINT = undefined;
  const found = await cluster.data("proxmox_virtual_environment_datastores", { node_name: "pve" });
  const index = found.datastore_ids.indexOf("local-lvm");
  expect([found.types[index], found.content_types[index]]).toEqual(["lvmthin", ["images", "rootdir"]]);
  expect((await cluster.data("proxmox_virtual_environment_version")).keyboard_layout).toBe("");
});

it("bpg 0.89 clones its experimental VM, and calls its plugged processors hotplugged", async () => {
  const cluster = await standIn("bpg", "0.89.1");
  const config = { node_name: "pve", clone: { id: 9000 }, cpu: { cores: 2, hotplugged: 1 } };
  const vm = await cluster.create("proxmox_virtual_environment_vm2", config);
  expect(await cluster.server.config()).toMatchObject({ vcpus: 1, scsihw: "virtio-scsi-single" });
  await vm.expectEmptyPlan();
});

it("Telmate 3.0.1-rc1 boots from a cloud-init drive in ide3", async () => {
  const cluster = await standIn("telmate", "3.0.1-rc1");
  const vm = await cluster.create(VM, {
    ...BLANK,
    clone: "debian",
    cloudinit_cdrom_storage: "local-lvm",
    boot: "order=scsi0;ide3",
  });
  const { ide2, ide3, boot } = await cluster.server.config();
  expect([ide2, ide3, boot]).toEqual([undefined, expect.stringContaining("cloudinit"), "order=scsi0;ide3"]);
  await vm.expectEmptyPlan();
  expect((await vm.planFailing({ ...vm.config, bootdisk: "true" })).text).toContain("Invalid bootdisk");
});

it("Telmate 3.0.2-rc07 numbers a container's cards, and a later spelling is no change", async () => {
  const cluster = await standIn("telmate", "3.0.2-rc07");
  const network = (id: string) => [{ id, name: "eth0", bridge: "vmbr0", ipv4_dhcp: true }];
  const guest = await cluster.create(GUEST, { ...newer, network: network("1") });
  expect((await cluster.sim.call("GET", "/nodes/pve/lxc/100/config")).net1).toContain("ip=dhcp");
  await guest.expectEmptyPlan();
  await guest.expectEmptyPlan({ ...newer, network: network("net1") });
  await cluster
    .seed(GUEST, { ...guest.state, network: [{ ...guest.state.network[0], id: 1 }] })
    .expectEmptyPlan(guest.config);
});

it("Telmate 2.9 tells disks of one size apart by their options, and says when it cannot", async () => {
  const cluster = await standIn("telmate", "2.9.14");
  const boot = { ...OLD_DISK, size: "7G" };
  const vm = await cluster.create(VM, { ...BLANK, disk: [boot, { ...OLD_DISK, ssd: 1 }, OLD_DISK, OLD_DISK] });
  const slots = async () => keysLike(await cluster.server.config(), /^scsi\d/);
  expect((await vm.apply({ ...BLANK, disk: [boot, OLD_DISK, OLD_DISK] })).text).not.toContain("what you removed");
  expect(await slots()).toEqual(["scsi0", "scsi2", "scsi3"]);
  await vm.expectEmptyPlan();
  expect((await vm.plan({ ...BLANK, disk: [boot, OLD_DISK] })).text).toContain("takes scsi3 to be what you removed");
  await vm.apply({ ...BLANK, disk: [boot, { ...OLD_DISK, slot: "3" }] });
  expect(await slots()).toEqual(["scsi0", "scsi3"]);
  await vm.expectEmptyPlan();
});

it("Telmate 3.0.2-rc01 writes no notes for an empty desc", async () => {
  const cluster = await standIn("telmate", "3.0.2-rc01");
  const vm = await cluster.create(VM, { ...BLANK, desc: "" });
  expect(await cluster.server.config()).not.toHaveProperty("description");
  await vm.expectEmptyPlan();
  await vm.apply({ ...BLANK, memory: 1024, desc: "" });
  expect(await cluster.server.config()).not.toHaveProperty("description");
  await vm.expectEmptyPlan();
});
