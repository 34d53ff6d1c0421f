import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const common = { name: "renamed", comment: "Rack 4" };
const card = { node: "pve", id: "8086:1533", path: "0000:02:00.0", iommu_group: 3, subsystem_id: "8086:0001" };

describeLifeCycle("proxmox_hardware_mapping_dir", {
  config: { name: "media", map: [{ node: "pve", path: "/srv/media" }] },
  samples: { ...common, map: ["pve", "pve2"].map((node) => ({ node, path: "/srv/my films" })) },
});

describeLifeCycle("proxmox_hardware_mapping_pci", {
  config: { name: "nic", map: [{ node: "pve", id: "10de:2204", path: "0000:01:00" }] },
  samples: {
    ...common,
    mediated_devices: sample(true, { holds: { mdev: 1 } }),
    map: [card, { ...card, node: "pve2", comment: "Slot 2" }],
  },
});

describeLifeCycle("proxmox_hardware_mapping_usb", {
  config: { name: "key", map: [{ node: "pve", id: "1050:0407" }] },
  samples: { ...common, map: [{ node: "pve2", id: "0781:5581", path: "1-2", comment: "Front" }] },
});

describe("hardware mappings", () => {
  it("take addresses as lspci prints them, and notes with any character", async () => {
    const cluster = await driver();
    const note = " Büro, 100% = voll\nzwei";
    const map = [{ ...card, id: "0x8086:0x1533", path: "02:00.0", comment: note }];
    const mapping = await cluster.create("proxmox_hardware_mapping_pci", { name: "nic", comment: note, map });
    await mapping.expectEmptyPlan();
    expect(await cluster.data("proxmox_hardware_mapping_pci", { name: "nic" })).toMatchObject({
      comment: note,
      map: [{ ...card, comment: note }],
    });
    expect((await cluster.data("proxmox_hardware_mappings", { type: "pci", check_node: "pve" })).checks).toBeNull();
  });

  it("keep what the resource has no attribute for", async () => {
    const cluster = await driver();
    const mapping = await cluster.create("proxmox_hardware_mapping_pci", { name: "nic", map: [card] });
    const { map } = await cluster.sim.call("GET", "/cluster/mapping/pci/nic");
    await cluster.sim.call("PUT", "/cluster/mapping/pci/nic", { map, "live-migration-capable": 1 });
    await mapping.apply({ name: "nic", map: [card], comment: "new" });
    expect(await cluster.sim.call("GET", "/cluster/mapping/pci/nic")).toMatchObject({ "live-migration-capable": 1 });
  });

  it("let a VM start only where they fit the hardware", async () => {
    const cluster = await driver();
    const mapping = await cluster.create("proxmox_hardware_mapping_pci", {
      name: "nic",
      map: [{ ...card, iommu_group: 9 }],
    });
    const config = { name: "router", node: "pve", pci_devices: { hostpci0: { mapping: "nic" } } };
    const vm = await cluster.create("proxmox_vm", { ...config, power: "stopped" });
    expect((await vm.applyFailing(config)).text).toContain("'iommugroup' does not match for 'nic' (3 != 9)");
    await mapping.apply({ name: "nic", map: [card] });
    await vm.apply(config);
    const path = `/nodes/pve/qemu/${vm.state.vm_id}`;
    expect(await cluster.sim.call("GET", `${path}/status/current`)).toMatchObject({ status: "running" });
    expect(await cluster.sim.call("GET", `${path}/migrate`)).toMatchObject({
      allowed_nodes: [],
      not_allowed_nodes: { pve2: { "unavailable-resources": ["hostpci0"] } },
    });
  });

  it("refuse two directories on a node at plan", async () => {
    const map = ["/a", "/b"].map((path) => ({ node: "pve", path }));
    const { text } = await (await driver()).resource("proxmox_hardware_mapping_dir").planFailing({ name: "ab", map });
    expect(text).toContain("two directories on pve");
  });

  it("are listed with what a node's check finds", async () => {
    const cluster = await driver();
    await cluster.create("proxmox_hardware_mapping_usb", { name: "lost", map: [{ node: "pve", id: "dead:beef" }] });
    await cluster.create("proxmox_hardware_mapping_usb", { name: "far", map: [{ node: "pve2", id: "1050:0407" }] });
    expect(await cluster.data("proxmox_hardware_mappings", { type: "usb", check_node: "pve" })).toMatchObject({
      ids: ["far", "lost"],
      checks: [
        { mapping_id: "far", severity: "warning", message: "No mapping for node pve." },
        { mapping_id: "lost", severity: "error", message: "Invalid configuration: usb device 'dead:beef' not found" },
      ],
    });
  });
});

it("lists a node's PCI devices by prefix and class", async () => {
  const cluster = await driver();
  const ids = async (config) =>
    (await cluster.data("proxmox_hardware_pci", { node_name: "pve", ...config })).devices.map(({ id }) => id);
  expect(await ids({ filters: { vendor_id: "10DE", class: "0x03" } })).toEqual(["0000:01:00.0"]);
  expect(await ids({ filters: { class: "06" } })).toEqual([]);
  expect(await ids({ filters: { class: "06" }, pci_class_blacklist: [] })).toEqual(["0000:00:00.0"]);
});
