/** What one recorded node without a guest system could not show of VMs. */
import { describe, expect, test } from "vitest";
import { buildIso } from "../../src/pve/cidata/iso.ts";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

const VM = "/nodes/pve/qemu/100";
const MOVED = "/nodes/pve2/qemu/100";
const MAC = "BC:24:11:00:00:01";
const ONLINE = { agent: 1, net0: `virtio=${MAC},bridge=vmbr0` };

function lab(behaviour = {}, options = {}) {
  const storages = [
    { id: "tank", type: "zfspool", content: "images" },
    { id: "thick", type: "lvm", content: "images", nodes: ["pve"] },
  ];
  const nodes = [{ name: "pve3", bridges: ["vmbr1"] }];
  const cluster = { extends: "lab" as const, storages, nodes, behaviours: { 100: behaviour } };
  return simulator({ cluster, timeScale: 0.002, ...options });
}

async function withVm(config = {}, behaviour = {}, options = {}) {
  const sim = await lab(behaviour, options);
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, ...config });
  await sim.settle();
  return sim;
}

async function volumes(sim, node: string, storage: string) {
  return (await sim.call("GET", `/nodes/${node}/storage/${storage}/content`, { vmid: 100 })).map(({ volid }) => volid);
}

async function lastLog(sim) {
  const [{ upid }] = await sim.call("GET", "/nodes/pve/tasks", { typefilter: "qmigrate" });
  const lines = await sim.call("GET", `/nodes/pve/tasks/${encodeURIComponent(upid)}/log`);
  return lines.map(({ t }) => t).join("\n");
}

async function addresses(sim) {
  const { result } = await sim.call("GET", `${VM}/agent/network-get-interfaces`);
  const text = (row) => row["ip-addresses"].map((each) => `${each["ip-address"]}/${each.prefix}`);
  const rows = result.map((row) => [row.name, text(row).filter((address) => !address.startsWith("fe80"))]);
  return Object.fromEntries(rows.slice(1));
}

describe("clones and disks", () => {
  test("the lab's template is cloned to another node, linked or in full, but not onto its local storage", async () => {
    const sim = await lab();
    const clone = (params) => sim.call("POST", "/nodes/pve/qemu/9000/clone", params);
    await clone({ newid: 100, target: "pve2" });
    await clone({ newid: 101, full: 1, storage: "tank" });
    expect((await sim.call("GET", `${MOVED}/config`)).scsi0).toBe(
      "shared1:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2,size=3G",
    );
    expect(await sim.call("GET", "/nodes/pve/qemu/101/config")).toMatchObject({
      scsi0: "tank:vm-101-disk-0,size=3G",
      ide2: "tank:vm-101-cloudinit,media=cdrom,size=4M",
    });
    await expect(clone({ newid: 102, full: 1, storage: "tank", target: "pve2" })).rejects.toThrow("non-shared storage");
    await expect(clone({ newid: 100 })).rejects.toThrow("File exists");
    await expect(sim.call("DELETE", "/nodes/pve/qemu/9000")).rejects.toThrow("still in use by linked cloned");
  });

  test.each([
    ["local-lvm", "local-lvm:vm-101-disk-0,size=1G"],
    ["tank", "tank:base-100-disk-0/vm-101-disk-0,size=1G"],
    ["thick", "Linked clone feature is not supported for 'thick:vm-100-disk-0' (scsi0)"],
  ])("a linked clone on %s gives %s", async (storage, outcome) => {
    const sim = await withVm({ scsi0: `${storage}:1` });
    await sim.call("POST", `${VM}/template`);
    const disk = async () => (await sim.call("GET", "/nodes/pve/qemu/101/config")).scsi0;
    expect(await sim.call("POST", `${VM}/clone`, { newid: 101 }).then(disk, ({ reason }) => reason)).toBe(outcome);
  });

  test("LVM rounds a disk up, which shows at the next write of its key", async () => {
    const sim = await withVm({ scsi0: "local-lvm:0.001" });
    expect((await sim.call("GET", `${VM}/config`)).scsi0).toBe("local-lvm:vm-100-disk-0,size=1049K");
    await sim.call("PUT", `${VM}/config`, { scsi0: "local-lvm:vm-100-disk-0" });
    expect((await sim.call("GET", `${VM}/config`)).scsi0).toBe("local-lvm:vm-100-disk-0,size=4M");
  });

  test("a disk handed to another VM takes its name and outlives the first", async () => {
    const sim = await withVm({ scsi0: "tank:2,ssd=1" });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 101 });
    const move = (key) =>
      sim.call("POST", `${VM}/move_disk`, { disk: "scsi0", "target-vmid": 101, "target-disk": key });
    await expect(move("virtio0")).rejects.toThrow("failed to parse source disk for target disk format");
    await move("sata1");
    await sim.call("DELETE", VM, { "destroy-unreferenced-disks": 1 });
    expect((await sim.call("GET", "/nodes/pve/qemu/101/config")).sata1).toBe("tank:vm-101-disk-0,size=2G,ssd=1");
    expect(await sim.call("GET", "/nodes/pve/storage/tank/content")).toMatchObject([{ vmid: 101 }]);
  });
});

describe("migration", () => {
  test("a running VM takes its local disks along only when told to", async () => {
    const sim = await withVm({ scsi0: "local-lvm:1", start: 1 });
    const migrate = (params) => sim.call("POST", `${VM}/migrate`, { target: "pve2", ...params });
    await expect(migrate({})).rejects.toThrow("without --online");
    await expect(migrate({ online: 1 })).rejects.toThrow("migration aborted");
    expect(await lastLog(sim)).toContain("without with-local-disks option");
    await migrate({ online: 1, "with-local-disks": 1, targetstorage: "tank" });
    expect((await sim.call("GET", `${MOVED}/status/current`)).status).toBe("running");
    expect(await volumes(sim, "pve2", "tank")).toEqual(["tank:vm-100-disk-0"]);
    expect(await volumes(sim, "pve", "local-lvm")).toEqual([]);
  });

  test.each([
    [{ ide2: "local:iso/tiny.iso,media=cdrom" }, "migration aborted", "local cdrom image"],
    [{ usb0: "host=1-2" }, "migration aborted", "uses local devices: usb0"],
    [{ ...ONLINE, start: 1 }, "migration problems", "bridge 'vmbr0' does not exist"],
  ])("%j keeps a VM on its node", async (config, status, cause) => {
    const sim = await withVm(config);
    await expect(sim.call("POST", `${VM}/migrate`, { target: "pve3", online: 1 })).rejects.toThrow(status);
    expect(await lastLog(sim)).toContain(cause);
    expect((await sim.call("GET", `${VM}/config`)).lock).toBeUndefined();
  });

  test("a stopped VM's disk cannot cross to ZFS from another kind of storage", async () => {
    const sim = await withVm({ scsi0: "local-lvm:1" });
    await expect(sim.call("POST", `${VM}/migrate`, { target: "pve2", targetstorage: "tank" })).rejects.toThrow(
      "aborted",
    );
    expect(await lastLog(sim)).toContain("cannot migrate from storage type 'lvmthin' to 'zfspool'");
    expect(await volumes(sim, "pve", "local-lvm")).toEqual(["local-lvm:vm-100-disk-0"]);
  });

  test("the preconditions name what is local and where it is missing", async () => {
    const sim = await withVm({ scsi0: "thick:1", serial0: "/dev/ttyS0", serial1: "socket" });
    expect(await sim.call("GET", `${VM}/migrate`)).toMatchObject({
      allowed_nodes: [],
      not_allowed_nodes: { pve2: { unavailable_storages: ["thick"] } },
      local_disks: [{ volid: "thick:vm-100-disk-0", drivename: "scsi0" }],
      local_resources: ["serial0"],
    });
  });
});

describe("power", () => {
  test.each([
    [9, "got timeout"],
    [8, "written"],
  ])("on PVE %i, a write after a quick restart ends as: %s", async (pve, outcome) => {
    const sim = await withVm({ start: 1 }, {}, { pve });
    // The tasks queue on the VM's lock, so their order does not depend on the host's speed.
    const actions = ["stop", "start"].map((action) => sim.call("POST", `${VM}/status/${action}`));
    const blockers = Array.from({ length: 40 }, (_, index) =>
      sim.call("POST", `${VM}/snapshot`, { snapname: `s${index}` }),
    );
    await Promise.all([...actions, ...blockers]);
    const write = sim.call("PUT", `${VM}/config`, { name: "a" });
    expect(await write.then(() => "written", String)).toContain(outcome);
  });

  test("the HA manager, not the task, starts a managed VM", async () => {
    const sim = await withVm({ "ha-managed": 1 });
    expect(await sim.call("POST", `${VM}/status/start`)).toContain(":hastart:");
    await expect
      .poll(() => sim.call("GET", `${VM}/status/current`), { timeout: 10_000 })
      .toMatchObject({ status: "running", ha: { state: "started" } });
  });

  test.each([
    [{ net0: "virtio,bridge=vmbr0,mtu=9000" }, "bigger than the bridge MTU '1500'"],
    [{ cores: 17 }, "MAX 16 vcpus"],
    [{ hotplug: "memory", memory: 2048 }, "NUMA needs to be enabled"],
    [{ ide2: "local-lvm:cloudinit", cicustom: "user=local:snippets/none.yaml" }, "does not exist"],
  ])("%j is stored, and fails the start", async (config, cause) => {
    const sim = await withVm(config);
    await expect(sim.call("POST", `${VM}/status/start`)).rejects.toThrow(cause);
  });
});

test.each([
  [8, "b,A", 400],
  [9, "a;b", 200],
])("PVE %i stores a new VM's tags as %s, and answers allow-ksm with %i", async (pve, tags, status) => {
  const sim = await withVm({ tags: "b,A" }, {}, { pve });
  expect((await sim.call("GET", `${VM}/config`)).tags).toBe(tags);
  const write = sim.call("PUT", `${VM}/config`, { "allow-ksm": 0 });
  expect(await write.then(() => 200).catch((error) => error.status)).toBe(status);
});

describe("the guest", () => {
  test.each([
    [{}, { eth0: ["198.18.0.10/16"] }],
    [{ dhcp: "ipv6" }, { eth0: ["2001:db8::100/64"] }],
    [
      { dhcp: "none", interfaces: { docker0: "172.17.0.1/16" } },
      { docker0: ["172.17.0.1/16"], eth0: [] },
    ],
  ])("that behaves as %j has %j", async (behaviour, expected) => {
    expect(await addresses(await withVm({ ...ONLINE, start: 1 }, behaviour))).toEqual(expected);
  });

  test.each([{ bootMs: 1e9 }, { agent: "late", agentMs: 1e9 }, { agent: "dead" }])(
    "that behaves as %j does not answer",
    async (behaviour) => {
      const sim = await withVm({ ...ONLINE, start: 1 }, behaviour);
      const { reason } = await tokenRequest(sim, "POST", `${VM}/agent/ping`);
      expect(reason).toBe("QEMU guest agent is not running");
    },
  );

  test("takes a new ipconfig0 only when it boots from a new image", async () => {
    const sim = await withVm({ ...ONLINE, ide2: "tank:cloudinit", ipconfig0: "ip=192.0.2.5/25", start: 1 });
    await sim.call("PUT", `${VM}/config`, { ipconfig0: "ip=192.0.2.6/24,ip6=2001:db8::6/64" });
    await sim.call("POST", `${VM}/status/reset`);
    expect(await addresses(sim)).toEqual({ eth0: ["192.0.2.5/25"] });
    await sim.call("PUT", `${VM}/cloudinit`);
    await sim.call("POST", `${VM}/status/reset`);
    expect(await addresses(sim)).toEqual({ eth0: ["192.0.2.6/24", "2001:db8::6/64"] });
  });

  test.each([
    "version: 1\nconfig:\n- {type: physical, name: lan, mac_address: 'MAC', subnets: [{type: static, address: 192.0.2.7/24}]}",
    "network:\n  version: 2\n  ethernets:\n    a: {match: {macaddress: 'MAC'}, set-name: lan, addresses: [192.0.2.7/24]}",
  ])("reads a cidata CD with %j", async (network) => {
    const sim = await lab();
    const files = { "user-data": "#cloud-config\nhostname: seeded\n", "meta-data": "" };
    const image = buildIso({ ...files, "network-config": network.replace("MAC", MAC) });
    sim.putFile("local:iso/seed.iso", Buffer.from(image));
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, ...ONLINE, cdrom: "local:iso/seed.iso" });
    await sim.call("POST", `${VM}/status/start`);
    expect(await addresses(sim)).toEqual({ lan: ["192.0.2.7/24"] });
    expect(await sim.call("GET", `${VM}/agent/file-read`, { file: "/etc/hostname" })).toMatchObject({
      content: "seeded\n",
    });
  });

  test.each([
    ["done", { exited: 1, exitcode: 0, "out-data": "status: done\n" }],
    ["degraded", { exited: 1, exitcode: 2 }],
    ["error", { exited: 1, exitcode: 1, "out-data": "status: error\n" }],
    ["running", { exited: 0 }],
  ])("reports a cloud-init that is %s", async (cloudInit, expected) => {
    const sim = await withVm({ ...ONLINE, ide2: "tank:cloudinit", start: 1 }, { cloudInit, cloudInitMs: 0 });
    const { pid } = await sim.call("POST", `${VM}/agent/exec`, { command: ["cloud-init", "status", "--wait"] });
    expect(await sim.call("GET", `${VM}/agent/exec-status`, { pid })).toMatchObject(expected);
  });
});
