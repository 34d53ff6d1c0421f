// Inline cloud-init data, and the disk that carries it.
import { describe, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { cloudInitSlots, makeTemplate, onServer, powerCalls, tokenWith, volumes, writes } from "../support/guests.ts";
import { leftovers, seedOf } from "../support/seeds.ts";

const USER_DATA = "#cloud-config\npackages: [nginx]\n";
const CLONE = { vm_id: 200, node: "pve", clone: { name: "debian" } };
const seeded = (more = "", settings: Values = {}) => ({ cloud_init: { user_data: USER_DATA + more, ...settings } });
const EDITED = seeded("timezone: UTC\n");

async function lab(config: Values = {}) {
  const cluster = await driver({ timeScale: 0.001 });
  const vm = await cluster.create("proxmox_vm", { ...CLONE, ...seeded(), ...config });
  const edit = (change: Values) => vm.apply({ ...vm.config, ...change });
  cluster.sim.requests.length = 0;
  return { cluster, sim: cluster.sim, vm, edit, server: onServer(cluster.sim, 200) };
}

describe("inline data", () => {
  it("replaces Proxmox's drive, which returns when the data goes", async () => {
    const { sim, vm, edit } = await lab({ cloud_init: { user: "ops" } });
    await edit(seeded("", { user: "ops", password: "hunter22" }));
    expect((await seedOf(sim)).text).toMatch(/nginx[\s\S]*\$6\$/);
    expect((await seedOf(sim)).text).not.toContain("hunter22");
    await vm.expectEmptyPlan();
    await vm.apply(CLONE);
    expect((await seedOf(sim)).volume).toMatch(/^shared1:200\/vm-200-cloudinit/);
    expect([await leftovers(sim), powerCalls(sim)]).toEqual([[], []]);
    await vm.expectEmptyPlan();
  });

  it.each([
    ["next_boot", "update", []],
    ["restart", "update", ["reboot"]],
    ["replace", "replace", ["shutdown", "start"]],
  ])("on_change = %s decides what an edit does", async (on_change, action, power) => {
    const { sim, vm, edit } = await lab(seeded("", { on_change }));
    const plan = await edit(seeded("timezone: UTC\n", { on_change }));
    expect([plan.action, powerCalls(sim), await leftovers(sim)]).toEqual([action, power, []]);
    expect((await seedOf(sim)).text).toContain("timezone: UTC");
    await vm.expectEmptyPlan();
  });

  it("is taken as people type it", async () => {
    const { sim, edit } = await lab({ power: "stopped" });
    for (const [user_data, onDisk] of [
      ["\n  #Cloud-Config\n  timezone: UTC\n", "  #Cloud-Config\n  timezone: UTC\n"],
      ["\r\n#!/bin/sh\r\necho one\r\n", "#!/bin/sh\necho one\n"],
      ["#cloud-config\rlocale: C\r", "#cloud-config\nlocale: C\n"],
    ]) {
      expect((await edit({ cloud_init: { user_data } })).text).not.toMatch(/ignore|Invalid/);
      expect((await seedOf(sim)).text).toContain(`\0${onDisk}\0`);
    }
  });

  it("keeps the instance ID as it becomes write-only, and follows the version from then on", async () => {
    const settings = { on_change: "replace", password: "first-secret" };
    const { sim, vm, edit } = await lab(seeded("", settings));
    const hidden = (user_data_wo: string, user_data_wo_version: number, on_change = "replace") => ({
      cloud_init: {
        on_change,
        user_data_wo,
        user_data_wo_version,
        password_wo: "first-secret",
        password_wo_version: 1,
      },
    });
    expect((await edit(hidden(USER_DATA, 1))).text).toBe("");
    await vm.expectEmptyPlan({ ...vm.config, ...hidden("#cloud-config\nlocale: C\n", 1) });
    expect(writes(sim)).toEqual([]);
    expect((await edit(hidden("#cloud-config\nlocale: C\n", 2, "next_boot"))).text).toMatch(/SSH host keys/);
    expect((await seedOf(sim)).text).toContain("locale: C");
    await vm.expectEmptyPlan();
  });

  it("says that it puts a template's snippets out of use", async () => {
    const cluster = await driver();
    await makeTemplate(cluster.sim, 9001, { scsi0: "local-lvm:1", cicustom: "vendor=local:snippets/user.yaml" });
    const { text } = await cluster.resource("proxmox_vm").plan({ clone: { vm_id: 9001 }, ...seeded() });
    expect(text).toMatch(/snippets of the new VM out of use.*local:snippets\/user.yaml/s);
  });
});

describe("the seed disk", () => {
  it("is out of reach for another tenant of the storage, and goes with its VM", async () => {
    const { sim, vm, server } = await lab();
    const { volume, slot } = await seedOf(sim);
    expect([slot, (await server.config()).boot, Object.keys(vm.state.volumes)]).toEqual([
      "scsi30",
      "order=scsi0",
      ["scsi0"],
    ]);
    expect(await leftovers(sim)).toEqual([]);
    const tenant = await driver({
      sim,
      env: await tokenWith(sim, { "/vms/201": "PVEVMAdmin", "/storage": "PVEDatastoreUser" }),
    });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 201 });
    const theirs = await tenant.import("proxmox_vm", "201");
    expect((await theirs.applyFailing({ disks: { scsi0: { volume } } })).text).toMatch(/Permission|privilege/i);
    await vm.destroy();
    expect(await volumes(sim)).toEqual([]);
  });

  it.each([
    ["virtio0", "virtio15"],
    ["sata0", "sata5"],
    ["ide0", "ide3"],
  ])("goes behind a boot disk on %s", async (boot, slot) => {
    const { sim } = await lab({ clone: null, power: "stopped", disks: { [boot]: { size: "1G" } } });
    expect((await seedOf(sim)).slot).toBe(slot);
  });

  it("follows its VM to another node and storage with no new upload", async () => {
    const { sim, vm, edit } = await lab({ disks: { scsi0: { storage: "local-lvm" } } });
    const before = await seedOf(sim);
    expect(before.volume).toMatch(/^local-lvm:/);
    await edit({ node: "pve2" });
    await edit({ disks: { scsi0: { storage: "shared1" } } });
    expect(await seedOf(sim)).toMatchObject({ volume: expect.stringMatching(/^shared1:.*qcow2$/), text: before.text });
    expect([writes(sim).filter((call) => /upload|status/.test(call)), await leftovers(sim)]).toEqual([[], []]);
    await vm.expectEmptyPlan();
  });

  it("makes way for a disk that wants its slot", async () => {
    const { sim, vm, edit } = await lab({ unlisted_devices: "remove", disks: { scsi0: {} }, networks: { net0: {} } });
    const { instanceId } = await seedOf(sim);
    await edit({ disks: { scsi0: {}, scsi30: { size: "1G" } } });
    expect([await seedOf(sim), await leftovers(sim)]).toMatchObject([{ slot: "scsi29", instanceId }, []]);
    await vm.expectEmptyPlan();
  });

  it.each(["detached", "deleted"])("is made again with its instance ID after it was %s", async (what) => {
    const { sim, vm, server } = await lab({ power: "stopped" });
    const { slot, volume, instanceId } = await seedOf(sim);
    if (what === "detached") await server.set({ delete: slot });
    else await sim.call("DELETE", `/nodes/pve/storage/shared1/content/${encodeURIComponent(volume)}`);
    await sim.settle();
    expect((await vm.apply()).action).toBe("update");
    expect([(await seedOf(sim)).instanceId, await leftovers(sim)]).toEqual([instanceId, []]);
    await vm.expectEmptyPlan();
  });

  it.each([
    ["cannot plug disks", { hotplug: ["network"] }, false],
    ["does not let go of the old one", {}, true],
  ])("waits for the next start in a VM that %s, and the old one then goes", async (_, config, deaf) => {
    const { sim, vm, edit, server } = await lab(config);
    sim.faults.behave("*", { deaf });
    await edit(EDITED);
    expect([await server.pending(), powerCalls(sim)]).toEqual([["scsi30"], []]);
    await vm.expectEmptyPlan();
    for (const call of ["stop", "start"]) await server.call("POST", `/status/${call}`).then(() => sim.settle());
    expect((await vm.apply()).text).toMatch(/old cloud-init seed of VM 200.* will be deleted/);
    expect([(await seedOf(sim)).text.includes("timezone"), await leftovers(sim)]).toEqual([true, []]);
    await vm.expectEmptyPlan();
  });

  it("stays for a snapshot, comes back with a rollback, and goes after it", async () => {
    const { sim, vm, edit, server } = await lab({ power: "stopped" });
    const call = (method: string, path: string, params = {}) =>
      server.call(method, path, params).then(() => sim.settle());
    await call("POST", "/snapshot", { snapname: "before" });
    expect((await edit(EDITED)).text).not.toContain("not deleted");
    await vm.expectEmptyPlan();
    await call("POST", "/snapshot/before/rollback");
    expect((await seedOf(sim)).text).not.toContain("timezone");
    await vm.apply();
    await call("DELETE", "/snapshot/before");
    await vm.apply();
    expect([(await seedOf(sim)).text.includes("timezone"), await leftovers(sim)]).toEqual([true, []]);
    await vm.expectEmptyPlan();
  });

  it("comes back from a backup", async () => {
    const { sim, vm } = await lab({ power: "stopped" });
    const { text } = await seedOf(sim);
    await sim.call("POST", "/nodes/pve/vzdump", { vmid: 200, storage: "local" });
    await sim.settle();
    const [{ volid }] = await sim.call<{ volid: string }[]>("GET", "/nodes/pve/storage/local/content", {
      content: "backup",
    });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 200, archive: volid, force: 1 });
    await sim.settle();
    expect((await seedOf(sim)).text).toBe(text);
    await vm.expectEmptyPlan();
  });

  it("takes an edit in a protected VM, whose old seed goes with the protection", async () => {
    const { sim, vm, edit } = await lab({ protection: true });
    await edit(EDITED);
    expect((await seedOf(sim)).text).toContain("timezone");
    await vm.expectEmptyPlan();
    await edit({ protection: false });
    expect(await leftovers(sim)).toEqual([]);
  });

  it.each([false, true])("of a template can be edited without harm to its clones (linked: %s)", async (linked) => {
    const { cluster, sim, vm, edit } = await lab({ template: true });
    const clone = (vm_id: number, more: Values = {}) =>
      cluster.resource("proxmox_vm").apply({ vm_id, clone: { vm_id: 200, linked }, ...more });
    await onServer(sim, 200).call("POST", "/clone", { newid: 201, full: Number(!linked) });
    await sim.settle();
    await edit(EDITED);
    await vm.expectEmptyPlan();
    await onServer(sim, 201).call("POST", "/status/start");
    await clone(202, seeded("locale: C\n"));
    await clone(203, { cloud_init: { user: "ops" } });
    expect([await onServer(sim, 201).status(), (await seedOf(sim, 201)).text]).toEqual([
      "running",
      expect.stringContaining("nginx"),
    ]);
    expect((await seedOf(sim, 202)).text).toContain("locale: C");
    expect((await seedOf(sim, 203)).volume).toContain("cloudinit");
    expect(await leftovers(sim)).toHaveLength(linked ? 1 : 0);
  });

  it.each<[string, Values]>([
    ["proxmox_vm", { clone: { vm_id: 200 } }],
    ["proxmox_vm", { clone: { vm_id: 200, linked: true } }],
    ["proxmox_vm", { clone: { vm_id: 200 }, template: true }],
    ["proxmox_virtual_environment_vm", { node_name: "pve", clone: [{ vm_id: 200 }] }],
    ["proxmox_vm_qemu", { target_node: "pve", name: "copy", clone_id: 200, vmid: 201, vm_id: undefined }],
  ])("of a template does not reach a %s with %j", async (type, config) => {
    const { cluster, sim } = await lab({ template: true, ...seeded("", { user: "ops" }) });
    const clone = cluster.resource(type);
    const { text } = await clone.apply(JSON.parse(JSON.stringify({ vm_id: 201, ...config })));
    const made = await onServer(sim, 201).config();
    expect(JSON.stringify(made)).not.toMatch(/cidata-|unused/);
    expect([cloudInitSlots(made).length, made.ciuser, await leftovers(sim)]).toEqual([1, "ops", []]);
    expect(text).toContain("will not have the inline cloud-init data of its source");
    await clone.expectEmptyPlan();
  });

  it("leaves no upload after a failure, nor one that a killed run left", async () => {
    const { sim, vm } = await lab();
    sim.putFile("local:import/drover-200-seed-00ff.raw", Buffer.alloc(512));
    sim.faults.add({ kind: "error", method: "POST", path: "*/config", message: "no space left" });
    await vm.applyFailing({ ...vm.config, ...EDITED });
    expect([await leftovers(sim), (await seedOf(sim)).text.includes("nginx")]).toEqual([[], true]);
  });

  it("is refused at plan on a stock installation, with the command that mends that", async () => {
    const cluster = await driver();
    await cluster.sim.call("PUT", "/storage/local", { content: "iso,vztmpl,backup" });
    await cluster.sim.call("PUT", "/storage/shared1", { content: "images" });
    const vm = cluster.resource("proxmox_vm");
    const { text } = await vm.planFailing({ ...CLONE, ...seeded() });
    const [, storage, content] = /pvesm set (\S+) --content (\S+)/.exec(text) ?? [];
    expect(content?.split(",").sort()).toEqual(["backup", "import", "iso", "vztmpl"]);
    await cluster.sim.call("PUT", `/storage/${storage}`, { content });
    await vm.apply({ ...CLONE, ...seeded() });
    await vm.expectEmptyPlan();
  });
});

describe("Proxmox's drive", () => {
  it.each([
    [{ name: "www" }, true],
    [{ networks: { net0: { ipv4: "dhcp", mac: "BC:24:11:00:00:09" } } }, true],
    [{ networks: { net0: { ipv4: "dhcp", vlan: 7 } } }, false],
  ])("has a new instance ID after %j only if the plan says so", async (change, renewed) => {
    const { edit, server } = await lab({ name: "web", cloud_init: null, networks: { net0: { ipv4: "dhcp" } } });
    const instanceId = () => server.call("GET", "/cloudinit/dump", { type: "meta" });
    const before = await instanceId();
    const { text } = await edit(change);
    expect([/SSH host keys/.test(text), (await instanceId()) !== before]).toEqual([renewed, renewed]);
    expect(cloudInitSlots(await server.config())).toEqual(["ide2"]);
  });

  it("is sent a password only when that changes", async () => {
    const cluster = await driver();
    const config = (user: string, password: string) => ({ ...CLONE, cloud_init: { user, password } });
    const sent = () => cluster.sim.requests.flatMap(({ params }) => params.cipassword ?? []);
    const vm = await cluster.create("proxmox_vm", config("a", "first-secret"));
    await vm.apply(config("b", "first-secret"));
    await vm.apply(config("b", "second-secret"));
    expect(sent()).toEqual(["first-secret", "second-secret"]);
    await vm.apply({ ...CLONE, cloud_init: { user: "b" } });
    expect((await onServer(cluster.sim, 200).config()).cipassword).toBeUndefined();
    cluster.sim.requests.length = 0;
    await vm.expectEmptyPlan();
    expect(writes(cluster.sim)).toEqual([]);
  });
});
