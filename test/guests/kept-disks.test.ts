// Data goes only when a plan names it.
import { describe, expect, it } from "vitest";
import { VMS } from "../reliability/dialects.ts";
import { driver } from "../support/driver.ts";
import {
  ARCHIVE,
  allGuests,
  keysLike,
  makeTemplate,
  onServer,
  parts,
  powerCalls,
  volumes,
  writes,
} from "../support/guests.ts";

const OFF = { node: "pve", power: "stopped" };
const DISK = { storage: "local-lvm", size: "1G" };
const CONTENT = "/nodes/pve/storage/local-lvm/content";

const volumeIn = async (sim, slot: string, vmid = 100) => parts((await onServer(sim, vmid).config())[slot])[""];
const isStored = async (sim, volume: string) => (await sim.call("GET", CONTENT)).some(({ volid }) => volid === volume);
const allocate = (sim, vmid: number) =>
  sim.call("POST", CONTENT, { vmid, filename: `vm-${vmid}-keep.raw`, size: "1G" });

describe("a destroy", () => {
  it.each(VMS)("of a $type names every disk that it frees, and frees no other", async ({ type, blank }) => {
    const cluster = await driver();
    const { sim } = cluster;
    const vm = await cluster.create(type, blank({ name: "db", node: "pve", running: true }));
    const server = onServer(sim, 100);
    await server.call("POST", "/config", { scsi5: "local-lvm:2" });
    const [boot, detached] = [await volumeIn(sim, "scsi0"), await volumeIn(sim, "scsi5")];
    await server.set({ delete: "scsi5" });
    const between = async ({ text }) => {
      expect(text).toContain(`scsi0 (${boot}, 1G), unused0 (${detached}, detached)`);
      await server.call("POST", "/config", { scsi6: "local-lvm:1" });
      sim.requests.length = 0;
    };
    const { text } = await vm.destroyFailing({ between });
    expect([text, writes(sim)]).toEqual([expect.stringContaining(`did not show: ${await volumeIn(sim, "scsi6")}`), []]);
    await vm.destroy();
    expect(await isStored(sim, detached)).toBe(false);
  });

  it("as part of a replacement names them too", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", { ...OFF, disks: { scsi0: DISK } });
    expect((await vm.plan({ ...vm.config, vm_id: 200 })).text).toContain(await volumeIn(cluster.sim, "scsi0"));
  });

  it("in bpg's form names the unreferenced volumes that it frees, and spares one that is in use", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    for (const used of [false, true]) {
      const vm = await cluster.create("proxmox_virtual_environment_vm", {
        node_name: "pve",
        vm_id: 100,
        started: false,
      });
      const volume = await allocate(sim, 100);
      if (used) await sim.call("POST", "/nodes/pve/qemu", { vmid: 101, scsi1: volume });
      const { text } = await vm.destroy();
      expect([text.includes(volume), await isStored(sim, volume)]).toEqual([!used, used]);
    }
  });

  it("spares a disk that another guest has, as does the deletion of that disk", async () => {
    const cluster = await driver();
    const old = await cluster.create("proxmox_vm", { ...OFF, disks: { scsi0: DISK, scsi1: DISK } });
    const volume = await volumeIn(cluster.sim, "scsi1");
    await cluster.create("proxmox_vm", { ...OFF, disks: { scsi1: { volume } } });
    expect((await old.destroyFailing()).text).toMatch(/which is scsi1 of VM 101/);
    const deleting = { ...OFF, disks: { scsi0: DISK }, on_disk_removal: "delete" };
    expect((await old.applyFailing(deleting)).text).toMatch(/which is scsi1 of VM 101/);
    expect(await isStored(cluster.sim, volume)).toBe(true);
  });
});

describe("an attached volume", () => {
  it("that bears the VM's own VMID is not destroyed with it, attached, detached or tainted", async () => {
    const cluster = await driver();
    const volume = await allocate(cluster.sim, 100);
    const attached = { ...OFF, vm_id: 100, disks: { scsi1: { volume } } };
    const vm = await cluster.create("proxmox_vm", attached);
    const refusal = /would delete a volume that it only attached/;
    expect((await vm.planFailing(null)).text).toMatch(refusal);
    await vm.apply({ ...attached, disks: {} });
    expect((await vm.planFailing({ ...vm.config, vm_id: 200 })).text).toMatch(refusal);
    vm.tainted = true;
    expect((await vm.applyFailing()).text).toMatch(refusal);
    expect(await isStored(cluster.sim, volume)).toBe(true);

    vm.tainted = false;
    await vm.apply(attached);
    await vm.apply({ ...attached, disks: { scsi1: {} } });
    expect((await vm.destroy()).text).toContain(volume);
  });

  it("keeps a guest from becoming a template", async () => {
    const cluster = await driver();
    const disks = { scsi1: { volume: await allocate(cluster.sim, 9999) } };
    const vm = await cluster.create("proxmox_vm", { ...OFF, disks });
    for (const each of [vm, cluster.resource("proxmox_vm")])
      expect((await each.planFailing({ ...OFF, disks, template: true })).text).toMatch(/rename the volume in scsi1/);
  });

  it("never has two running VMs, unless it is shared", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const volume = await allocate(sim, 9999);
    const config = { node: "pve", timeout: "3s", disks: { scsi1: { volume } } };
    await cluster.create("proxmox_vm", config);
    const [second, inUse] = [cluster.resource("proxmox_vm"), /is in use\nIt is scsi1 of VM 100/];
    sim.requests.length = 0;
    expect([(await second.applyFailing(config)).text, writes(sim)]).toEqual([expect.stringMatching(inUse), []]);
    await second.apply({ ...config, power: "stopped" });
    expect([(await second.applyFailing(config)).text, powerCalls(sim)]).toEqual([expect.stringMatching(inUse), []]);
    await second.apply({ ...config, disks: { scsi1: { volume, shared: true } } });
  });
});

describe("deleting a disk's line", () => {
  it("leaves what a clone inherited, less the line's options, and null removes it", async () => {
    const cluster = await driver();
    await makeTemplate(cluster.sim, 9100, { scsi0: "local-lvm:1", scsi1: "local-lvm:1,ssd=1" });
    const clone = { ...OFF, clone: { vm_id: 9100 }, on_disk_removal: "delete" };
    const disks = { scsi0: { size: "2G" }, scsi1: { size: "2G", cache: "none" }, scsi2: DISK };
    const vm = await cluster.create("proxmox_vm", { ...clone, disks });
    expect((await vm.apply(clone)).text).toMatch(/scsi1 stays on VM 100/);
    const config = await onServer(cluster.sim, 100).config();
    expect([keysLike(config, /^scsi\d/), config.scsi1]).toEqual([
      ["scsi0", "scsi1"],
      expect.stringMatching(/disk-1,size=2G,ssd=1$/),
    ]);
    await vm.expectEmptyPlan();
    await vm.apply({ ...clone, disks: { scsi1: null } });
    expect(keysLike(await onServer(cluster.sim, 100).config(), /^scsi\d/)).toEqual(["scsi0"]);
  });

  it.each(VMS)("leaves the boot disk of a $type", async ({ type, blank }) => {
    const cluster = await driver();
    const { disk, disks, ...diskless } = blank({ name: "db", node: "pve", running: false });
    const vm = await cluster.create(type, { ...diskless, ...(disk ? { disk } : { disks }) });
    const volume = await volumeIn(cluster.sim, "scsi0");
    await vm.apply(diskless);
    expect(await volumeIn(cluster.sim, "scsi0")).toBe(volume);
    await vm.expectEmptyPlan();
  });

  it("detaches the boot disk when the same edit boots from a new one, and not while the order names it", async () => {
    const cluster = await driver();
    const size = { storage: "local-lvm", size: "1G" };
    const base = { node: "pve", power: "stopped" };
    const vm = await cluster.create("proxmox_vm", { ...base, disks: { scsi0: size } });
    const volume = await volumeIn(cluster.sim, "scsi0");
    const swapped = (...boot_order: string[]) => ({ ...base, disks: { virtio0: size }, boot_order });
    expect((await vm.planFailing(swapped("virtio0", "scsi0"))).text).toContain("will have no scsi0");
    expect((await vm.apply(swapped("virtio0"))).text).not.toContain("stays on");
    expect(await volumeIn(cluster.sim, "unused0")).toBe(volume);
    await vm.expectEmptyPlan();
  });
});

describe("a slot that is written again", () => {
  it.each([
    ["proxmox_vm", "disks", "scsi1", { disks: { scsi0: DISK } }, DISK],
    ["proxmox_container", "mounts", "mp0", { image: ARCHIVE, mounts: {} }, { ...DISK, path: "/data" }],
  ])("gets its volume back in a %s, also on another node", async (type, name, slot, base, disk) => {
    const cluster = await driver();
    const { sim } = cluster;
    const withDisk = (wanted, more = {}) => ({ ...OFF, ...base, ...more, [name]: { ...base[name], [slot]: wanted } });
    const guest = await cluster.create(type, withDisk({ ...disk, size: "3G" }));
    await guest.apply({ ...OFF, ...base, node: "pve2" });
    const volume = await volumeIn(sim, "unused0");
    expect((await guest.planFailing(withDisk(disk))).text).toMatch(/has a kept disk[\s\S]*set the size to 3G/);
    const { text } = await guest.apply(withDisk({ ...disk, size: "4G" }, { node: "pve3" }));
    const config = await onServer(sim, 100).config();
    expect(text).toContain(`${volume} was detached from it`);
    expect([parts(config[slot]), keysLike(config, /^unused/)]).toMatchObject([{ "": volume, size: "4G" }, []]);
    await guest.expectEmptyPlan();
  });

  it("stops a running VM to grow a disk that it cannot plug in", async () => {
    const cluster = await driver();
    const base = { node: "pve", disks: { scsi0: DISK } };
    const withDisk = (size: string) => ({ ...base, disks: { scsi0: DISK, sata2: { ...DISK, size } } });
    const vm = await cluster.create("proxmox_vm", withDisk("1G"));
    const volume = await volumeIn(cluster.sim, "sata2");
    await vm.apply(base);
    expect((await vm.apply(withDisk("2G"))).text).toContain("will be restarted");
    const server = onServer(cluster.sim, 100);
    expect(parts((await server.config()).sata2)).toMatchObject({ "": volume, size: "2G" });
    expect([await server.status(), await server.pending()]).toEqual(["running", []]);
    await vm.expectEmptyPlan();
  });

  it("gets back what someone detached from an imported VM", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, scsi0: "local-lvm:1", scsi1: "local-lvm:1" });
    const [vm, volume] = [await cluster.import("proxmox_vm", "100"), await volumeIn(sim, "scsi1")];
    await onServer(sim, 100).set({ delete: "scsi1" });
    await vm.apply({ node: "pve", disks: { scsi0: DISK, scsi1: DISK } });
    expect(await volumeIn(sim, "scsi1")).toBe(volume);
    await vm.expectEmptyPlan();
  });
});

it("clones by name only a template", async () => {
  const cluster = await driver();
  await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 200, name: "live" });
  const { text } = await cluster.resource("proxmox_vm").applyFailing({ clone: { name: "live" } });
  expect([text, writes(cluster.sim)]).toEqual([expect.stringMatching(/VM 200 has that name.*give its vm_id/), []]);
});

it("destroys a container whose root volume an earlier destroy has freed", async () => {
  const cluster = await driver();
  const disk = { storage: "local-lvm", size: "1G" };
  const config = {
    node: "pve",
    image: ARCHIVE,
    power: "stopped",
    root_disk: disk,
    mounts: { mp0: { ...disk, path: "/srv" } },
  };
  const guest = await cluster.create("proxmox_container", config);
  await cluster.sim.call("DELETE", "/nodes/pve/storage/local-lvm/content/vm-100-disk-0");
  await guest.destroy();
  expect([await allGuests(cluster.sim), await volumes(cluster.sim)]).toEqual([[], []]);
});
