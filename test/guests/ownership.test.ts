import { expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { cloudInitSlots, onServer, tokenWith } from "../support/guests.ts";

const CLONE = { name: "web", node: "pve", clone: { name: "debian" } };

it("sets, hands over and unsets a key through extra_config, also one that has an attribute", async () => {
  const cluster = await driver();
  const vm = await cluster.create("proxmox_vm", { ...CLONE, extra_config: { cpuunits: "200", serial1: "socket" } });
  const server = onServer(cluster.sim, 100);
  expect(await server.config()).toMatchObject({ cpuunits: 200, serial1: "socket" });
  await vm.expectEmptyPlan();
  await server.set({ cpuunits: 50 });
  expect((await vm.apply()).changed).toEqual(["extra_config.cpuunits"]);
  await vm.apply({ ...CLONE, cpu: { units: 300 } });
  const { cpuunits, serial1 } = await server.config({ current: 1 });
  expect([cpuunits, serial1]).toEqual([300, undefined]);
  await vm.expectEmptyPlan();
});

it.each([8, 9] as const)(
  "refuses nothing on Proxmox %i for what a group of unknown settings might hold",
  async (pve) => {
    const cluster = await driver({ pve });
    const vm = cluster.resource("proxmox_vm");
    const atPlan = { ...CLONE, cpu: UNKNOWN, machine: UNKNOWN, hugepages: UNKNOWN, cloud_init: UNKNOWN };
    await vm.apply({ ...CLONE, cpu: { cores: 2 } }, { atPlan });
    await vm.apply({ ...CLONE, cpu: { cores: 3 }, cloud_init: { user: "ops" } }, { atPlan });
    expect(await onServer(cluster.sim, 100).config({ current: 1 })).toMatchObject({ cores: 3, ciuser: "ops" });
    await vm.expectEmptyPlan();
  },
);

it.each(["at creation", "later"])("moves an inherited cloud-init drive out of a CD-ROM's way %s", async (when) => {
  const cluster = await driver();
  const vm = cluster.resource("proxmox_vm");
  if (when === "later") await vm.apply(CLONE);
  const withMedium = { ...CLONE, cdroms: { ide2: { file: "local:iso/tiny.iso" } } };
  const slots = async () => cloudInitSlots(await onServer(cluster.sim, 100).config({ current: 1 }));
  await vm.apply(withMedium);
  expect(await slots()).toEqual(["ide0"]);
  await vm.apply({ ...withMedium, cloud_init: { slot: "scsi5" } });
  await vm.apply(CLONE);
  expect(await slots()).toEqual(["scsi5"]);
  await vm.expectEmptyPlan();
});

it("manages a VM with rights on its pool and its template alone", async () => {
  const cluster = await driver();
  await cluster.sim.call("POST", "/pools", { poolid: "web" });
  const grants = { "/pool/web": "PVEVMAdmin,PVEPoolUser", "/vms/9000": "PVETemplateUser" };
  Object.assign(
    cluster.env,
    await tokenWith(cluster.sim, { ...grants, "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser" }),
  );
  const vm = await cluster.create("proxmox_vm", { ...CLONE, pool: "web", disks: { scsi1: { size: "1G" } } });
  expect(await onServer(cluster.sim, 100).row()).toMatchObject({ pool: "web" });
  await vm.expectEmptyPlan();
  const { errors, text } = await vm.applyFailing({ ...vm.config, cloud_init: { user_data: "#cloud-config\n" } });
  expect(errors[0].detail).toMatch(/needs Datastore\.AllocateTemplate and Datastore\.Allocate on \/storage\/local/);
  expect(text).not.toMatch(/was not deleted/);
  await vm.destroy();
});

it("takes over or avoids a cloud-init volume that was left on the storage", async () => {
  const cluster = await driver();
  const vm = await cluster.create("proxmox_vm", { node: "pve", power: "stopped" });
  const leftover = { vmid: 100, filename: "vm-100-cloudinit", size: "4M" };
  await cluster.sim.call("POST", "/nodes/pve/storage/local-lvm/content", leftover);
  await vm.apply({ ...vm.config, cloud_init: { user: "ops" } });
  expect((await onServer(cluster.sim, 100).config()).ide2).toMatch(/^local-lvm:vm-100-cloudinit,media=cdrom/);
  await vm.expectEmptyPlan();

  await cluster.sim.call("POST", "/nodes/pve/storage/local-lvm/content", {
    ...leftover,
    vmid: 101,
    filename: "vm-101-cloudinit",
  });
  const clone = await cluster.create("proxmox_vm", { ...CLONE, clone: { name: "debian", storage: "local-lvm" } });
  expect(clone.state.vm_id).toBe(102);
  const { text } = await cluster.resource("proxmox_vm").applyFailing({ ...clone.config, vm_id: 101 });
  expect(text).toMatch(/An old cloud-init volume blocks VMID 101[\s\S]*pvesm free/);
});
