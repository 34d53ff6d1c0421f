import { describe, expect, it } from "vitest";
import { UNKNOWN, type Values } from "../../src/schema/values.ts";
import { type DriverOptions, driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { ARCHIVE, allGuests, onServer, writes } from "../support/guests.ts";
import { website } from "../support/servers.ts";
import { listed, qcow2 } from "./support.ts";

const TYPE = "proxmox_volume";
const GiB = 2 ** 30;
const base = { node: "pve", storage: "local-lvm", size: "1G", name: "data" };
const ID = "local-lvm:vm-999999999-data";

async function open(options: DriverOptions = {}) {
  const cluster = await driver(options);
  return { cluster, sim: cluster.sim, volume: cluster.resource(TYPE) };
}

describe("a volume", () => {
  it.each([
    [9, base, ID],
    [8, { ...base, storage: "shared1", format: "qcow2", owner_vm_id: 5000 }, "shared1:5000/vm-5000-data.qcow2"],
  ] as const)("is made, grown alone, imported and deleted on version %i", async (pve, config, id) => {
    const { cluster, sim, volume } = await open({ pve });
    await volume.apply(config);
    expect([volume.state.id, (await listed(sim, config.storage))[id]]).toEqual([id, GiB]);
    await volume.expectEmptyPlan({ ...config, size: "1024M" });

    const plan = await volume.apply({ ...config, size: "3" });
    expect([plan.action, plan.text]).toEqual(["update", expect.stringContaining("A temporary VM")]);
    expect([(await listed(sim, config.storage))[id], await allGuests(sim)]).toEqual([3 * GiB, []]);
    expect(await sim.call("GET", "/cluster/resources", { type: "vm" })).toHaveLength(1);

    await (await cluster.import(TYPE, id)).expectEmptyPlan({ ...config, size: "3G" });
    expect((await volume.destroy()).text).toContain("will be deleted, with its data");
    expect(await listed(sim, config.storage)).not.toHaveProperty([id]);
  });
});

describe("edits", () => {
  it("are refused at plan where they would lose the data, also when they are known only at apply", async () => {
    const { sim, volume } = await open();
    await volume.apply({ ...base, size: "2G" });
    sim.requests.length = 0;
    const edits = { size: "1G", storage: "shared1", node: "pve2", name: "other", format: "qcow2", owner_vm_id: 5000 };

    for (const [name, value] of Object.entries(edits)) {
      const config = { ...base, size: "2G", [name]: value };
      expect((await volume.planFailing(config)).text).toMatch(RegExp(`^\\[${name}\\].* cannot`));
      await volume.applyFailing(config, { atPlan: { ...config, [name]: UNKNOWN } });
    }

    expect([writes(sim), volume.state]).toMatchObject([[], { ...base, size: "2G", id: ID }]);
  });

  it("of the node are made in place on shared storage", async () => {
    const { sim, volume } = await open();
    await volume.apply({ ...base, storage: "shared1" });
    sim.requests.length = 0;
    expect((await volume.apply({ ...base, storage: "shared1", node: "pve2" })).action).toBe("update");
    expect(writes(sim)).toEqual([]);
    await volume.expectEmptyPlan();
  });

  it("of the size go through the VM that has it, which sees no drift, and cannot through a container", async () => {
    const { cluster, sim, volume } = await open();
    await volume.apply(base);
    const mounted = await cluster.create(TYPE, { ...base, name: "mounted" });
    const vm = await cluster.create("proxmox_vm", { vm_id: 100, node: "pve", disks: { scsi1: { volume: ID } } });
    const mp0 = `${mounted.state.id},mp=/data`;
    await sim.call("POST", "/nodes/pve/lxc", { vmid: 101, ostemplate: ARCHIVE, rootfs: "local-lvm:1", mp0 });
    sim.requests.length = 0;

    await volume.apply({ ...base, size: "2G" });
    const refusal = await mounted.planFailing({ ...mounted.config, size: "2G" });

    expect(writes(sim)).toEqual(["PUT /nodes/pve/qemu/100/resize"]);
    expect(await listed(sim, "local-lvm")).toMatchObject({ [ID]: 2 * GiB, [mounted.state.id]: GiB });
    expect(refusal.text).toMatch(/mp0 of .*101.*Detach it/);
    await Promise.all([vm, volume, mounted].map((each) => each.expectEmptyPlan()));
    expect((await volume.destroyFailing()).text).toMatch(/still attached[\s\S]*scsi1 of VM 100/);
    expect(volume.state.id).toBe(ID);
  });
});

describe("an owner", () => {
  it("that is a guest is refused, at plan and at import", async () => {
    const { cluster, sim, volume } = await open();
    const [disk] = String((await onServer(sim, 9000).config()).scsi0).split(",");
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, scsi0: "local-lvm:1" });

    expect((await volume.planFailing({ ...base, owner_vm_id: 9000 })).text).toContain(
      "[owner_vm_id] VMID 9000 belongs",
    );
    expect((await volume.importFailing("local-lvm:vm-100-disk-0")).text).toContain("VMID 100 belongs to a guest");
    expect((await cluster.resource(TYPE).importFailing(`pve/${disk}`)).text).toContain("is not a disk");
  });

  const stopped = { node: "pve", power: "stopped" };

  it("is not given to a guest of the same run", async () => {
    const { cluster, volume } = await open();
    cluster.warm = true;
    expect((await volume.apply({ ...base, owner_vm_id: 100 })).text).toContain("Proxmox may give VMID 100 to a guest");
    const vm = cluster.resource("proxmox_vm");

    for (const vm_id of [100, 999_999_999])
      expect((await vm.planFailing({ ...stopped, vm_id })).text).toContain(`[vm_id] VMID ${vm_id} is reserved`);
    await vm.apply(stopped);

    expect(vm.state.vm_id).toBe(101);
  });

  it("is not given to a later guest that attaches the volume, and is warned of once a stranger has it", async () => {
    const { cluster, sim, volume } = await open();
    await volume.apply({ ...base, owner_vm_id: 100 });

    const vm = await cluster.create("proxmox_vm", { ...stopped, disks: { scsi1: { volume: volume.state.id } } });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100 });

    expect(vm.state.vm_id).toBe(101);
    expect((await volume.expectEmptyPlan()).text).toContain("A guest has taken VMID 100");
  });
});

describe("faults", () => {
  it("make no second volume, and take no stranger's", async () => {
    const { cluster, sim, volume } = await open();
    sim.faults.add({ kind: "lost-reply", method: "POST", path: "*/content" });
    await volume.apply({ ...base, name: null });
    expect(Object.keys(await listed(sim, "local-lvm"))).toEqual([volume.state.id]);

    const twin = cluster.resource(TYPE);
    const failure = async (more: Values) => (await twin.applyFailing({ ...base, ...more })).text;
    expect(await failure({ name: volume.state.name })).toMatch(/\[name\].*already exists\nImport it/);
    expect(await failure({ format: "vmdk" })).toMatch(/\[format\].*cannot hold/);
    expect(await failure({ storage: "local" })).toMatch(/\[storage\].*does not take images/);
    expect(twin.state).toBeNull();
  });

  it("while it grows leave no temporary VM, and the old size in the state", async () => {
    const { sim, volume } = await open();
    await volume.apply(base);
    sim.faults.add({ kind: "task-error", path: "*/resize" });

    await volume.applyFailing({ ...base, size: "2G" });

    expect([volume.state.size, await listed(sim, "local-lvm")]).toEqual(["1G", { [ID]: GiB }]);
    expect(await sim.call("GET", "/cluster/resources", { type: "vm" })).toHaveLength(1);
  });
});

it("outlives a VM that is rebuilt from an image, which new bytes upstream or a lost file do not disturb", async () => {
  const [work, site] = await Promise.all([tofu.workspace(), website({ "noble.img": qcow2() })]);
  const hcl = (vm: string) => `
    resource "proxmox_image" "noble" {
      node    = "pve"
      storage = "local"
      url     = "${site.url}/noble.img"
    }
    resource "proxmox_volume" "data" {
      node    = "pve"
      storage = "local-lvm"
      size    = 1
      name    = "data"
    }
    resource "proxmox_vm" "db" {
      ${vm}
      disks = {
        scsi0 = { storage = "local-lvm", image = proxmox_image.noble.id }
        scsi1 = { volume = proxmox_volume.data.id }
      }
    }`;
  const first = await work.apply(hcl('vm_id = 100\nnode = "pve"'));
  expect(first.text).not.toContain("has no local:import");

  site.files["noble.img"] = Buffer.concat([qcow2(), qcow2()]);
  await work.sim.call("DELETE", "/nodes/pve/storage/local/content/local:import/noble.qcow2");
  expect((await work.apply()).actions).toEqual({ "proxmox_image.noble": "create" });

  const rebuilt = await work.apply(hcl("vm_id = 101"));
  expect(rebuilt.actions).toEqual({ "proxmox_vm.db": "replace" });
  expect(rebuilt.text).toMatch("scsi1 pins the VM to one node");
  expect((await onServer(work.sim, 101).config()).scsi1).toContain(ID);
  expect(writes(work.sim).filter((call) => call.endsWith("local-lvm/content"))).toHaveLength(1);

  await work.destroy();
  expect(await listed(work.sim, "local-lvm")).toEqual({});
});
