// A mistake gives one error, before any write, that names the attribute, what was found and what would be valid.
import { beforeAll, describe, expect, it } from "vitest";
import { formatPath } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, KEY, makeTemplate, onServer, writes } from "../support/guests.ts";

let cluster: Awaited<ReturnType<typeof driver>>;
beforeAll(async () => {
  cluster = await driver();
  cluster.warm = true;
  for (const vmid of [9001, 9002]) await makeTemplate(cluster.sim, vmid, { name: "twin" });
  await makeTemplate(cluster.sim, 9003, { name: "local", scsi0: "local-lvm:1" });
  await makeTemplate(cluster.sim, 9004, { name: "installer", ide2: "local:iso/tiny.iso,media=cdrom" });
  await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 500, name: "taken" });
  await cluster.sim.call("POST", "/storage", { storage: "vms", type: "dir", path: "/mnt/vms", content: "images" });
});

type Case = [path: string, config: object, message: RegExp];
const disk = (scsi0: object) => ({ disks: { scsi0 } });
const card = (net0: object) => ({ networks: { net0 } });
const init = (cloud_init: object) => ({ cloud_init });
const mount = (mp0: object) => ({ image: ARCHIVE, mounts: { mp0: { path: "/data", ...mp0 } } });

const VM_AT_PLAN: Case[] = [
  ["name", { name: "web_1" }, /"web_1".*"web-1"/],
  ["node", { node: "pve9" }, /"pve9"[\s\S]*pve, pve2, pve3/],
  ["allowed_nodes", { allowed_nodes: ["pve", "nope"] }, /"nope"[\s\S]*pve, pve2, pve3/],
  ["node_name", { node_name: "pve" }, /Rename node_name to node/],
  ["vm_id", { vm_id: 99 }, /100/],
  ["vm_id", { vm_id: 999_999_999 }, /reserved/],
  ["memory", { memory: "lots" }, /"lots".*G/],
  ["memory", { memory: "4" }, /means MiB.*"4G"/],
  ["cpu.cores", { cpu: { cores: 64 } }, /64 cores.*node's 16/],
  ["cpu.online", { cpu: { cores: 2, online: 4 } }, /4 cores are to be plugged in, and it has 2/],
  ["hotplug", { hotplug: ["memory"] }, /needs NUMA/],
  ["node", { clone: { name: "installer" }, node: "pve2" }, /ide2 holds local:iso\/tiny\.iso/],
  ["tags", { tags: ["a/b"] }, /"a\/b" is not a tag/],
  ["power", { power: "on" }, /"on".*running/],
  ["clone", { clone: {} }, /name, vm_id or tags/],
  ["clone", { clone: { name: "twin" } }, /ambiguous[\s\S]*9001.*9002/],
  ["clone", { clone: { vm_id: 500, linked: true } }, /Only a template/],
  ["clone", { clone: { name: "local", linked: true }, node: "pve2" }, /local storage of pve\b/],
  ["disks.scsi31", { disks: { scsi31: { size: "1G" } } }, /"scsi31" is not a slot.*scsi0 to scsi30/],
  ["disks.scsi0", disk({}), /needs a size/],
  ["disks.scsi0.size", disk({ size: "-5G" }), /"-5G"/],
  ["disks.scsi0.size", { clone: { name: "debian" }, ...disk({ size: "1M" }) }, /cannot shrink from \w+ to 1M/],
  ["disks.scsi0.storage", disk({ size: "1G", storage: "local" }), /does not take images[\s\S]*local-lvm, shared1/],
  ["disks.scsi0.volume", disk({ volume: "local-lvm:8" }), /storage and size/],
  ["disks.scsi0.volume", disk({ volume: "local-lvm:vm-1-disk-0,backup=0" }), /comma/],
  ["disks.scsi0.mbps_burst", disk({ size: "1G", mbps_burst: 5 }), /needs the steady limit/],
  ["disks.scsi0.read_iops", disk({ size: "1G", iops: 5, read_iops: 2 }), /disks\.scsi0\.iops limits reads and writes/],
  ["disks.virtio0.ssd", { disks: { virtio0: { size: "1G", ssd: true } } }, /ide, sata, scsi/],
  ["cdroms.ide2", { disks: { ide2: { size: "1G" } }, cdroms: { ide2: {} } }, /disks\.ide2 has that slot/],
  ["boot_order", { boot_order: ["scsi0"] }, /no scsi0/],
  ["networks.eth0", { networks: { eth0: {} } }, /net0 to net31/],
  ["networks.net0.bridge", card({ bridge: "vmbr0,tag=5" }), /comma/],
  ["networks.net0.vlan", card({ vlan: 5000 }), /4094/],
  ["networks.net0.mac", card({ mac: "01:00:00:00:00:01" }), /multicast/],
  ["networks.net0.gateway4", card({ ipv4: "dhcp", gateway4: "192.0.2.1" }), /static ipv4/],
  ["cloud_init.ssh_keys", init({ ssh_keys: ["~/.ssh/id_ed25519.pub"] }), /use file\(\)/],
  ["cloud_init.user_data", init({ user_data: "\n#cloud-config\nusers:\n  - a\n b: [\n" }), /Line 5 is not valid YAML/],
  ["cloud_init.user_data", init({ user_data: `#!/bin/sh\n${"#".repeat(2 ** 20)}` }), /larger than 1 MiB/],
  ["wait_for.timeout", { wait_for: { timeout: "soon" } }, /"soon".*"5m"/],
  ["wait_for.networks", { clone: { name: "debian" }, wait_for: { networks: ["net3"] } }, /no net3/],
  ["wait_for", { ...card({}), wait_for: { ipv4: true } }, /no guest agent/],
  ["extra_config.cores", { cpu: { cores: 2 }, extra_config: { cores: "4" } }, /cpu\.cores sets cores too/],
  ["qemu_args", { qemu_args: "-S" }, /root@pam with its password/],
];

/** What this very run might have created is only warned of at plan. */
const VM_AT_APPLY: Case[] = [
  ["clone", { clone: { name: "ubuntu" } }, /"ubuntu"[\s\S]*debian \(9000\)/],
  ["disks.scsi0.storage", disk({ size: "1G", storage: "lvm" }), /"lvm"[\s\S]*local-lvm, shared1/],
  ["disks.scsi0.image", disk({ image: "local:import/gone.qcow2" }), /gone\.qcow2[\s\S]*tiny\.qcow2/],
  ["disks.scsi0.volume", disk({ volume: "shared1:7/vm-7-disk-0.raw" }), /has no shared1:7/],
  ["cdroms.ide2.file", { cdroms: { ide2: { file: "local:iso/gone.iso" } } }, /gone\.iso[\s\S]*tiny\.iso/],
  ["networks.net0.bridge", card({ bridge: "br0" }), /"br0"[\s\S]*vmbr0, vmbr1/],
  ["pool", { pool: "web" }, /no pool "web"/],
];

const CONTAINER_AT_PLAN: Case[] = [
  ["image", {}, /needs a source/],
  ["password", { image: ARCHIVE, password: "abc" }, /at least 5/],
  ["root_disk.storage", { image: ARCHIVE, root_disk: { storage: "vms" } }, /does not take rootdir[\s\S]*local-lvm/],
  ["mounts.mp0.path", mount({ path: "data", size: "1G" }), /absolute path/],
  ["mounts.mp0", mount({ volume: "/mnt/data" }), /instead of a bind mount/],
  ["devices.dev0", { image: ARCHIVE, devices: { dev0: { path: "/dev/fuse" } } }, /root@pam with its password/],
  ["features.keyctl", { image: ARCHIVE, features: { keyctl: true } }, /Keep to nesting/],
];

const CONTAINER_AT_APPLY: Case[] = [["image", { image: "local:vztmpl/gone.tar.zst" }, /gone[\s\S]*tiny\.tar\.gz/]];

describe.each([
  ["proxmox_vm", VM_AT_PLAN, VM_AT_APPLY],
  ["proxmox_container", CONTAINER_AT_PLAN, CONTAINER_AT_APPLY],
])("%s", (type, atPlan, atApply) => {
  function expectRefusal({ errors }, path: string, message: RegExp) {
    expect(errors.map((error) => formatPath(error.path ?? []))).toEqual([path]);
    expect(`${errors[0].summary}\n${errors[0].detail}`).toMatch(message);
    expect(writes(cluster.sim)).toEqual([]);
  }

  it.each(atPlan)("refuses a bad %s at plan", async (path, config, message) => {
    cluster.sim.requests.length = 0;
    expectRefusal(await cluster.resource(type).planFailing({ ...config }), path, message);
  });

  it.each(atApply)("warns of a missing %s at plan, and refuses it at apply", async (path, config, message) => {
    cluster.sim.requests.length = 0;
    const guest = cluster.resource(type);
    expect((await guest.plan({ ...config })).text).toMatch(/Unless this run creates it first/);
    expectRefusal(await guest.applyFailing({ ...config }), path, message);
    expect(guest.state).toBeNull();
  });
});

it("leaves the guest that has a wanted VMID alone", async () => {
  const before = await onServer(cluster.sim, 500).config();
  const vm = cluster.resource("proxmox_vm");
  expect((await vm.applyFailing({ vm_id: 500, name: "mine" })).text).toMatch(/VMID 500 is in use[\s\S]*import 500/);
  expect([vm.state, await onServer(cluster.sim, 500).config()]).toEqual([null, before]);
});

it("takes input as people type and save it", async () => {
  const vm = await cluster.create("proxmox_vm", {
    name: "Web-1\n",
    node: "pve\n",
    clone: { name: " Debian" },
    memory: "1.5 GiB",
    tags: ["B", "a"],
    disks: { scsi0: { size: "20gb", storage: "local-lvm\r\n" } },
    networks: { net0: { ipv4: "DHCP", mac: "bc-24-11-aa-bb-cc", ipv6: "2001:DB8::0A/64" } },
    cloud_init: { ssh_keys: [`\uFEFF${KEY} me\r\n`], dns_servers: ["192.0.2.53, 192.0.2.54"] },
  });
  expect(await onServer(cluster.sim, vm.state.vm_id).config()).toMatchObject({
    name: "Web-1",
    memory: "1536",
    tags: "a;b",
    scsi0: expect.stringContaining("size=20G"),
    net0: expect.stringContaining("BC:24:11:AA:BB:CC"),
    ipconfig0: expect.stringContaining("ip=dhcp"),
    sshkeys: encodeURIComponent(`${KEY} me`),
    nameserver: "192.0.2.53 192.0.2.54",
  });
  await vm.expectEmptyPlan();
});
