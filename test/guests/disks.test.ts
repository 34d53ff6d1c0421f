import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import {
  ARCHIVE,
  atRequest,
  keysLike,
  makeTemplate,
  onServer,
  parts,
  powerCalls,
  volumes,
  writes,
} from "../support/guests.ts";

async function vmWith(config: object, options = {}) {
  const cluster = await driver(options);
  const base = { vm_id: 200, node: "pve", ...config };
  const vm = await cluster.create("proxmox_vm", base);
  cluster.sim.requests.length = 0;
  return { sim: cluster.sim, vm, server: onServer(cluster.sim, 200), change: (more: object) => ({ ...base, ...more }) };
}

const ROOT = { scsi0: { size: "2G" } };
const FOREIGN = "local-lvm:vm-9999-pvc-1";

async function attachForeign({ sim, server }, slot: string) {
  await sim.call("POST", "/nodes/pve/storage/local-lvm/content", { vmid: 9999, filename: "vm-9999-pvc-1", size: "1G" });
  await server.set({ [slot]: FOREIGN });
}

describe("a VM's disks", () => {
  it("fills one from an image and grows it, and takes a new image only on opt-in", async () => {
    const disks = (image: string) => ({ scsi0: { image, size: "5G", discard: true } });
    const { sim, vm, server, change } = await vmWith({ disks: disks("local:import/tiny.qcow2") });
    expect(await server.config()).toMatchObject({ scsi0: "local-lvm:vm-200-disk-0,discard=on,size=5G" });
    expect((await server.config()).boot).toContain("scsi0");
    const newer = change({ disks: disks("local:import/newer.qcow2") });
    expect((await vm.plan({ ...newer, replace_on_source_change: true })).action).toBe("replace");
    expect((await vm.planFailing(newer)).text).toMatch(/disks\.scsi0\.image cannot be changed/);
    await vm.apply({ ...newer, replace_on_source_change: false });
    expect(writes(sim)).toEqual([]);
    await vm.expectEmptyPlan();
  });

  it("moves, grows and reconfigures one while the VM runs", async () => {
    const { sim, vm, server, change } = await vmWith({ disks: ROOT });
    await vm.apply(change({ disks: { scsi0: { size: "3G", storage: "shared1", format: "qcow2", backup: false } } }));
    expect((await server.config()).scsi0).toBe("shared1:200/vm-200-disk-0.qcow2,backup=0,size=3G");
    expect([powerCalls(sim), await volumes(sim, "local-lvm")]).toEqual([[], []]);
    await vm.expectEmptyPlan();
  });

  it("keeps the size true when a resize meets a pending option", async () => {
    const { vm, server, change } = await vmWith({ disks: ROOT, restart: "never" });
    await vm.apply(change({ disks: { scsi0: { size: "2G", ssd: true } } }));
    await vm.apply(change({ disks: { scsi0: { size: "4G", ssd: true } } }));
    await vm.expectEmptyPlan();
    await vm.apply(change({ disks: { scsi0: { size: "4G", ssd: true } }, restart: "if_needed" }));
    expect(parts((await server.config({ current: 1 })).scsi0)).toMatchObject({ size: "4G", ssd: "1" });
    await vm.expectEmptyPlan();
  });

  it("leaves no removal pending when an update fails", async () => {
    const { vm, server, change } = await vmWith({ disks: ROOT, keyboard: "de", power: "stopped" });
    const { text } = await vm.applyFailing(
      change({ keyboard: null, disks: { ...ROOT, scsi1: { size: "1G", format: "qcow2" } } }),
    );
    expect(text).toMatch(/qcow2/);
    expect([await server.pending(), vm.state.keyboard]).toEqual([[], "de"]);
    await vm.apply(change({ keyboard: null }));
    expect((await server.config()).keyboard).toBeUndefined();
    await vm.expectEmptyPlan();
  });

  it.each([
    ["its cloud-init drive", "ide2", { cloud_init: null }],
    ["an unlisted disk", "sata1", { unlisted_devices: "remove" }],
  ])("restarts for the removal of %s that a failed update began", async (_, slot, edit) => {
    const { sim, vm, server, change } = await vmWith({ disks: ROOT, cloud_init: { user: "ops" }, power: "stopped" });
    await server.set({ sata1: "local-lvm:1" });
    await vm.apply(change({ power: "running" }));
    sim.faults.add({ kind: "error", path: "*/resize", message: "no space left" });
    await vm.applyFailing(change({ ...edit, disks: { scsi0: { size: "3G" } }, power: "running" }));
    expect(await server.pending()).toContain(slot);
    expect((await vm.apply()).text).toMatch(new RegExp(`restart.*${slot}`, "s"));
    expect([await server.pending(), (await server.config())[slot]]).toEqual([[], undefined]);
    await vm.expectEmptyPlan();
  });

  it.each([
    ["running", "scsi1"],
    ["running", "sata1"],
    ["stopped", "scsi1"],
  ])("deletes one of a %s VM, on %s, only when told to", async (power, slot) => {
    const { sim, vm, server, change } = await vmWith({ disks: { ...ROOT, [slot]: { size: "1G" } }, power });
    const kept = vm.state.volumes.scsi0;
    const { text } = await vm.apply(change({ disks: ROOT, on_disk_removal: "delete" }));
    expect(text).toMatch(new RegExp(`${slot} of VM 200 will be deleted`));
    expect([await volumes(sim), keysLike(await server.config(), /^unused/)]).toEqual([[`pve ${kept}`], []]);
    await vm.expectEmptyPlan();
  });

  it("leaves alone what someone else attached, even on destroy", async () => {
    const made = await vmWith({ disks: ROOT, unlisted_devices: "remove", on_disk_removal: "delete" });
    const { sim, vm, server, change } = made;
    await attachForeign(made, "scsi5");
    await vm.expectEmptyPlan();
    await vm.apply(change({ description: "edited" }));
    expect(parts((await server.config()).scsi5)[""]).toBe(FOREIGN);
    await vm.destroy();
    expect(await sim.call("GET", "/nodes/pve/storage/local-lvm/content", { vmid: 9999 })).toHaveLength(1);
  });

  it("takes a detached disk back by its volume, in another slot", async () => {
    const { vm, server, change } = await vmWith({ disks: { ...ROOT, scsi1: { size: "1G" } } });
    const volume = vm.state.volumes.scsi1;
    await vm.apply(change({ disks: { ...ROOT, virtio3: { volume } }, on_disk_removal: "delete" }));
    const config = await server.config({ current: 1 });
    expect([parts(config.virtio3)[""], keysLike(config, /^(?:unused|scsi1)/)]).toEqual([volume, []]);
    await vm.expectEmptyPlan();
  });

  it("plans to attach a disk again that someone detached", async () => {
    const { vm, server } = await vmWith({ disks: ROOT, power: "stopped" });
    await server.set({ delete: "scsi0" });
    expect((await vm.plan()).text).toMatch(/scsi0 of VM 200 will be attached again\n.*local-lvm:vm-200-disk-0/);
    await server.set({ scsi0: "local-lvm:vm-200-disk-0" });
    await vm.expectEmptyPlan();
  });

  it("adds one whose size is known only at apply", async () => {
    const { vm, server, change } = await vmWith({ disks: ROOT });
    const disks = (size: unknown) => change({ disks: { ...ROOT, scsi1: { size } } });
    await vm.apply(disks("3G"), { atPlan: disks(UNKNOWN) });
    await vm.apply(disks("4G"), { atPlan: change({ disks: UNKNOWN }) });
    expect(parts((await server.config()).scsi1).size).toBe("4G");
    await vm.expectEmptyPlan();
  });

  it("adds an EFI disk and a TPM with one restart", async () => {
    const { sim, vm, server, change } = await vmWith({ disks: ROOT });
    const plan = await vm.apply(change({ firmware: "ovmf", efi_disk: {}, tpm: {}, machine: { type: "q35" } }));
    expect([plan.action, powerCalls(sim)]).toEqual(["update", ["reboot"]]);
    expect(keysLike(await server.config({ current: 1 }), /^(?:efidisk|tpmstate|bios)/)).toHaveLength(3);
    await vm.expectEmptyPlan();
  });
});

describe('unlisted_devices = "remove"', () => {
  it("lists what goes, and removes only that", async () => {
    const { sim, vm, server, change } = await vmWith({ disks: ROOT, efi_disk: {}, power: "stopped" });
    await server.set({ scsi1: "local-lvm:1", net3: "virtio,bridge=vmbr0", ide2: "local-lvm:cloudinit" });
    await vm.expectEmptyPlan();
    const strict = change({ unlisted_devices: "remove", on_disk_removal: "delete" });
    await vm.refresh();
    await server.set({ net4: "virtio,bridge=vmbr0" });
    const plan = await vm.apply(strict, { refresh: false });
    expect(plan.planned.removed_devices).toEqual(["net3", "scsi1"]);
    expect(plan.text).toMatch(/net3, scsi1 will be removed/);
    const devices = async () => keysLike(await server.config(), /^(?:scsi|net|ide|efidisk|unused)\d/);
    expect(await devices()).toEqual(["efidisk0", "ide2", "net4", "scsi0", "unused0"]);
    expect((await vm.apply()).planned.removed_devices).toEqual(["net4"]);
    expect(await volumes(sim)).toHaveLength(4);
    await vm.expectEmptyPlan();
  });

  it("refuses to take a clone's boot disk, and sweeps the rest before the first boot", async () => {
    const cluster = await driver();
    await makeTemplate(cluster.sim, 9001, { scsi0: "local-lvm:1", net0: "virtio,bridge=vmbr0", serial0: "socket" });
    const config = { clone: { vm_id: 9001 }, node: "pve", unlisted_devices: "remove" };
    expect((await cluster.resource("proxmox_vm").planFailing(config)).text).toMatch(/scsi0 is the boot disk/);
    const vm = await cluster.create("proxmox_vm", { ...config, disks: { scsi0: {} } });
    expect(keysLike(await onServer(cluster.sim, 100).config(), /^(?:scsi|net|serial)\d/)).toEqual(["scsi0"]);
    await vm.expectEmptyPlan();
  });
});

it("refuses at plan to grow a vmdk, and grows it once it is converted", async () => {
  const cluster = await driver();
  const config = (size: string, format: string) => ({ disks: { scsi0: { storage: "shared1", size, format } } });
  const vm = await cluster.create("proxmox_vm", config("1G", "vmdk"));
  expect((await vm.planFailing(config("2G", "vmdk"))).text).toMatch(/scsi0 cannot grow\n.*qcow2 or raw/);
  await vm.apply(config("2G", "qcow2"));
  expect((await onServer(cluster.sim, 100).config()).scsi0).toMatch(/\.qcow2,.*size=2G/);
  await vm.expectEmptyPlan();
});

describe("a container's new mount points", () => {
  it.each(["running", "stopped"])("leave no volume behind when one's storage goes away, while %s", async (power) => {
    const cluster = await driver({ timeScale: 0.001 });
    const { sim } = cluster;
    const base = { image: ARCHIVE, node: "pve", power, wait_for: {} };
    const guest = await cluster.create("proxmox_container", base);
    const mount = (path: string, storage: string) => ({ path, storage, size: "1G" });
    const mounts = { mp0: mount("/a", "local-lvm"), mp1: mount("/b", "shared1") };
    atRequest(sim, /^PUT /, () => sim.faults.setStorageAway("shared1", true));
    await guest.applyFailing({ ...base, mounts });
    sim.faults.setStorageAway("shared1", false);
    await guest.apply({ ...base, mounts });
    const held = await onServer(sim, 100).config();
    expect(await volumes(sim)).toEqual(["rootfs", "mp0", "mp1"].map((key) => `pve ${parts(held[key])[""]}`).sort());
    await guest.expectEmptyPlan();
  });
});
