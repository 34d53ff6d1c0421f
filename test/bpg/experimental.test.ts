import { describe, expect, it } from "vitest";
import { keysLike, parts } from "../support/guests.ts";
import { lab } from "./support.ts";

const VM2 = "proxmox_virtual_environment_vm2";

const settings = {
  node_name: "pve",
  name: "edge",
  description: "One\n",
  tags: ["B", "a"],
  cpu: { cores: 2, sockets: 2, vcpus: 3, type: "host", flags: ["+aes"], limit: 1.5, units: 200, numa: true },
  vga: { type: "qxl", memory: 32, clipboard: "vnc" },
  cdrom: { ide1: { file_id: "local:iso/tiny.iso" } },
  rng: { source: "/dev/urandom", period: 500, max_bytes: 64 },
};
const held = {
  name: "edge",
  tags: "a;b",
  cores: 2,
  sockets: 2,
  vcpus: 3,
  cpu: "host,flags=+aes",
  cpuunits: 200,
  numa: 1,
  rng0: expect.stringContaining("period=500"),
  vga: expect.stringContaining("memory=32"),
  ide1: expect.stringContaining("tiny.iso"),
};

describe("cloned_vm", () => {
  it("sets what it names, deletes what it is told to, and lets go of the rest", async () => {
    const { sim, cluster, on, edit, writesOf } = await lab();
    await sim.call("POST", "/pools", { poolid: "web" });
    const guest = await cluster.create("proxmox_virtual_environment_cloned_vm", {
      ...settings,
      clone: {
        source_vm_id: 9000,
        pool_id: "web",
        target_datastore: "shared1",
        target_format: "qcow2",
        bandwidth_limit: 5000,
      },
      memory: { size: 3072, balloon: 1024, shares: 500 },
      network: { net1: { bridge: "vmbr1", tag: 50, trunks: [20, 3], firewall: true } },
      disk: {
        scsi0: { size_gb: 20, ssd: true },
        virtio1: { datastore_id: "local-lvm", size_gb: 1, ssd: true },
        sata0: { media: "cdrom", file: "local:iso/tiny.iso" },
      },
      delete: { network: ["net0"] },
    });
    const config = await on(guest).config();
    expect(config).toMatchObject({
      ...held,
      memory: "3072",
      balloon: 1024,
      shares: 500,
      sata0: expect.stringContaining("media=cdrom"),
    });
    expect([keysLike(config, /^net/), parts(config.net1).trunks, config.scsi0]).toEqual([
      ["net1"],
      "3;20",
      expect.stringMatching(/^shared1:.*qcow2.*size=20G,ssd=1/),
    ]);
    expect([await on(guest).status(), (await on(guest).row()).pool]).toEqual(["running", "web"]);
    await guest.move("proxmox_cloned_vm");
    await guest.expectEmptyPlan();

    await on(guest).set({ net0: "virtio,bridge=vmbr0" });
    await edit(guest, {});
    await on(guest).set({ name: "drifted" });
    await edit(guest, { started: false });
    expect([
      keysLike(await on(guest).config(), /^net/),
      (await on(guest).config()).name,
      await on(guest).status(),
    ]).toEqual([["net1"], "edge", "stopped"]);
    const imported = await cluster.import("proxmox_cloned_vm", "pve/100");
    expect(await writesOf(() => imported.apply(guest.config))).toEqual([]);
    expect(
      await writesOf(() => edit(guest, { cpu: null, disk: null, network: { net1: { bridge: "vmbr1" } } })),
    ).toEqual([]);
    expect((await guest.plan({ ...guest.config, clone: { source_vm_id: 9001 } })).action).toBe("replace");
    await guest.destroy();
    expect(await on(imported).row()).toBeUndefined();
  });
});

describe("vm2", () => {
  it("goes through its life, and to the native VM and back with no write", async () => {
    const { cluster, on, edit, writesOf } = await lab();
    const guest = await cluster.create(VM2, settings);
    expect([await on(guest).config(), await on(guest).status()]).toEqual([expect.objectContaining(held), "stopped"]);
    expect(await cluster.data(VM2, { id: 100, node_name: "pve" })).toMatchObject({
      ...settings,
      description: "One",
      tags: ["a", "b"],
      status: "stopped",
      template: false,
    });

    const asBpgLeftIt = () => cluster.seed("proxmox_vm", guest.state, 0);
    const [upgraded, renamed] = [asBpgLeftIt(), asBpgLeftIt()];
    const moves = async () => {
      await upgraded.apply({ name: "edge" });
      await renamed.move(VM2);
      await renamed.expectEmptyPlan(settings);
      await upgraded.move(VM2);
      await upgraded.apply(settings);
      await upgraded.move("proxmox_vm");
      await upgraded.apply({ vm_id: 100 });
    };
    expect(await writesOf(moves)).toEqual([]);

    await edit(guest, { cpu: { cores: 4 }, vga: null, rng: null, cdrom: null, description: null, tags: [] });
    expect(keysLike(await on(guest).config(), /^(?:cpu|cores|sockets|vga|rng|ide|description|tags)/)).toEqual([
      "cores",
    ]);
    await edit(guest, { template: true });
    expect([
      (await on(guest).config()).template,
      (await guest.plan({ ...guest.config, template: null })).action,
    ]).toEqual([1, "replace"]);
  });
});
