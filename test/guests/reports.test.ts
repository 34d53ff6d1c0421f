import { expect, it, vi } from "vitest";
import { describeEngines } from "../support/engine.ts";
import { cloudInitSlots, keysLike, makeTemplate, onServer, parts, powerCalls, writes } from "../support/guests.ts";

const vm = (body: string) => `resource "proxmox_vm" "a" {\n${body}\n}\n`;

describeEngines("what users reported", (engine) => {
  it("gives a clone's DHCP address as an output", async () => {
    const work = await engine.workspace();
    await work.apply(`${vm(`
      clone    = { name = "debian" }
      agent    = { enabled = true }
      networks = { net0 = { ipv4 = "dhcp" } }`)}
      output "address" { value = proxmox_vm.a.ipv4_address }`);
    const { result } = await onServer(work.sim, 100).call("GET", "/agent/network-get-interfaces");
    const reported = result
      .find(({ name }) => name !== "lo")
      ["ip-addresses"].find((each) => each["ip-address-type"] === "ipv4");
    expect(work.outputs().address).toBe(reported["ip-address"]);
    await work.expectEmptyPlan();
  });

  it("gives an imported VM an address, and keeps its CD-ROM, disk and MAC", async () => {
    const work = await engine.workspace();
    const made = {
      vmid: 102,
      scsi0: "local-lvm:8",
      ide2: "local:iso/tiny.iso,media=cdrom",
      net0: "virtio,bridge=vmbr0",
    };
    await work.sim.call("POST", "/nodes/pve/qemu", made);
    const server = onServer(work.sim, 102);
    const before = await server.config();
    const addressed = (ipv4: string) => vm(`networks = { net0 = { ipv4 = "${ipv4}" } }`);
    work.write(vm(""));
    await work.import("proxmox_vm.a", "102");

    const refused = await work.planFailing(addressed("10.0.0.102"));
    expect(refused.text).toMatch(/networks\.net0\.ipv4[\s\S]*no prefix length.*"10\.0\.0\.102\/24"/);
    const applied = await work.apply(addressed("10.0.0.102/24"));
    expect(applied.text).toMatch(/needs cloud-init inside the guest/);
    expect(applied.text).toContain("cdroms = { ide2 = null }");

    const after = await server.config();
    expect(after).toMatchObject({
      ide2: before.ide2,
      scsi0: before.scsi0,
      net0: before.net0,
      boot: before.boot,
      ipconfig0: "ip=10.0.0.102/24",
    });
    expect(cloudInitSlots(after)).toEqual(["ide0"]);
    expect(await server.status()).toBe("stopped");
    await work.expectEmptyPlan();
  });

  it("removes all cards at once, and keeps those of a clone that are not mentioned", async () => {
    const work = await engine.workspace();
    await makeTemplate(work.sim, 9001, {
      net0: "virtio,bridge=vmbr0",
      net1: "virtio,bridge=vmbr1",
      net2: "e1000,bridge=vmbr1",
    });
    const clone = `resource "proxmox_vm" "b" {
      vm_id    = 201
      clone    = { vm_id = 9001 }
      networks = { net1 = null }
    }`;
    await work.apply(vm(`vm_id = 200\nnetworks = { net0 = {}, net1 = { bridge = "vmbr1" } }`) + clone);
    expect(keysLike(await onServer(work.sim, 200).config(), /^net/)).toEqual(["net0", "net1"]);
    expect(keysLike(await onServer(work.sim, 201).config(), /^net/)).toEqual(["net0", "net2"]);

    await onServer(work.sim, 201).set({ net1: "virtio,bridge=vmbr0" });
    await work.apply(vm("vm_id = 200") + clone);
    expect(keysLike(await onServer(work.sim, 200).config({ current: 1 }), /^net/)).toEqual([]);
    expect(keysLike(await onServer(work.sim, 201).config({ current: 1 }), /^net/)).toEqual(["net0", "net2"]);
    await work.expectEmptyPlan();
  });

  it("creates a VM stopped, and leaves its power alone or starts it later", async () => {
    const work = await engine.workspace();
    const both = (description: string) => `${vm(`vm_id = 200\npower = "unmanaged"\ndescription = "${description}"`)}
      resource "proxmox_vm" "b" {
        vm_id           = 201
        power           = "running"
        start_on_create = false
      }`;
    await work.apply(both("one"));
    expect(powerCalls(work.sim)).toEqual([]);

    await onServer(work.sim, 200).call("POST", "/status/start");
    await work.apply(both("two"));
    expect(writes(work.sim).filter((call) => call.includes("/status/"))).toEqual([
      expect.stringMatching(/201\/status\/start/),
    ]);
    expect([await onServer(work.sim, 200).status(), await onServer(work.sim, 201).status()]).toEqual([
      "running",
      "running",
    ]);
    await onServer(work.sim, 200).call("POST", "/status/stop");
    await work.expectEmptyPlan();
  });

  it("builds disks in a module, and removes the middle one alone", async () => {
    const work = await engine.workspace();
    work.writeModule(
      "vm",
      `variable "disks" { type = list(object({ slot = string, size = number })) }
      ${vm(`disks = { for disk in var.disks : disk.slot => { storage = "local-lvm", size = disk.size, ssd = false } }`)}`,
    );
    const root = (...slots: string[]) => `module "vm" {
      source = "./vm"
      disks  = ${JSON.stringify(slots.map((slot) => ({ slot, size: 2 })))}
    }`;
    await work.init(root("sata0", "virtio1", "scsi2"));
    await work.apply();
    const before = await onServer(work.sim, 100).config();

    expect((await work.apply(root("sata0", "scsi2"))).text).toMatch(/virtio1 of VM 100 will be detached/);
    const after = await onServer(work.sim, 100).config({ current: 1 });
    expect(after).toMatchObject({ sata0: before.sata0, scsi2: before.scsi2, unused0: parts(before.virtio1)[""] });
    expect(after.virtio1).toBeUndefined();
    await work.expectEmptyPlan();
  });
});

describeEngines("a VM's identity", (engine) => {
  it("leaves a stranger that took the VMID untouched, though it came from the same template", async () => {
    const work = await engine.workspace();
    const config = (cores: number) =>
      vm(`name = "ours"\nnode = "pve"\nclone = { name = "debian" }\ncpu = { cores = ${cores} }\npower = "stopped"`);
    await work.apply(config(1));
    await work.sim.call("DELETE", "/nodes/pve/qemu/100");
    await work.sim.call("POST", "/nodes/pve/qemu/9000/clone", { newid: 100, name: "ours", full: 1 });
    const stranger = await onServer(work.sim, 100).config();
    work.sim.requests.length = 0;

    expect((await work.applyFailing(config(4))).text).toMatch(/state rm[\s\S]*import/);
    expect((await work.applyFailing(config(4), "-refresh=false")).text).toMatch(/state rm/);
    expect((await work.destroyFailing()).text).toMatch(/state rm/);
    await work.command("taint", "proxmox_vm.a");
    expect((await work.applyFailing()).text).toMatch(/state rm/);
    expect(writes(work.sim)).toEqual([]);
    expect(await onServer(work.sim, 100).config()).toEqual(stranger);
  });

  it("keeps a VM in the state after Ctrl-C, and finishes it after untaint", async () => {
    const work = await engine.workspace();
    work.sim.faults.behave("slow", { agent: "dead" });
    const running = work.startApply(vm(`name = "slow"\nclone = { name = "debian" }\nwait_for = { ipv4 = true }`));
    await vi.waitUntil(() => work.sim.requests.some(({ path }) => path.includes("/agent/")), { timeout: 60_000 });
    running.interrupt();
    expect((await running.done).code).toBe(1);
    expect(work.instances()["proxmox_vm.a"]).toMatchObject({ status: "tainted", attributes: { vm_id: 100 } });

    await work.command("untaint", "proxmox_vm.a");
    await work.expectEmptyPlan();
  });
});
