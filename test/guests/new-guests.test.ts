// What a new guest gets without asking.
import { describe, expect, it } from "vitest";
import { ARCHIVE, onServer, parts } from "../support/guests.ts";
import { lab, TANK } from "../support/uneven.ts";

describe("a new VM that is no clone", () => {
  it("starts from the wizard's settings, which stay its own", async () => {
    const cluster = await lab();
    const vm = await cluster.create("proxmox_vm", { os_type: "l26", cpu: { flags: ["+pcid"] } });
    const server = onServer(cluster.sim, 100);
    const { cpu, scsihw, memory, bios } = await server.config();
    expect([cpu, scsihw, Number(memory), bios]).toEqual([
      "x86-64-v2-AES,flags=+pcid",
      "virtio-scsi-single",
      2048,
      undefined,
    ]);
    await server.set({ scsihw: "lsi", memory: 512 });
    await vm.expectEmptyPlan();
  });

  it("gets what Windows 11 needs, but for what the configuration says otherwise", async () => {
    const cluster = await lab();
    const plain = await cluster.create("proxmox_vm", { os_type: "win11" });
    const own = await cluster.create("proxmox_vm", {
      os_type: "win11",
      firmware: "seabios",
      memory: "8G",
      tpm: { absent: true },
    });
    const [first, second] = [await onServer(cluster.sim, 100).config(), await onServer(cluster.sim, 101).config()];
    expect([first.bios, Number(first.memory), parts(first.tpmstate0).version]).toEqual(["ovmf", 4096, "v2.0"]);
    expect([first.machine, first.efidisk0]).toEqual([
      expect.stringContaining("q35"),
      expect.stringContaining("pre-enrolled-keys=1"),
    ]);
    expect([second.bios, Number(second.memory), second.efidisk0, second.tpmstate0]).toEqual([
      "seabios",
      8192,
      undefined,
      undefined,
    ]);
    await plain.expectEmptyPlan();
    await own.expectEmptyPlan();
  });
});

it("gives a clone only what its source has, and does not miss a template that the same run makes", async () => {
  const cluster = await lab();
  await cluster.create("proxmox_vm", { name: "copy", clone: { name: "debian" } });
  expect((await onServer(cluster.sim, 100).config()).cpu).toBeUndefined();
  cluster.warm = true;
  await cluster.resource("proxmox_vm").plan({ vm_id: 3952, template: true });
  expect((await cluster.resource("proxmox_vm").plan({ clone: { vm_id: 3952 } })).text).toBe("");
});

describe("a subvol", () => {
  async function mounted(more: object, pve: 8 | 9 = 9, used?: number) {
    const cluster = await lab({ storages: [TANK], pve });
    const { state } = await cluster.create("proxmox_volume", {
      node: "pve",
      storage: "tank",
      size: "1G",
      format: "subvol",
    });
    if (used)
      cluster.sim.faults.add({
        kind: "reply",
        path: /\/content\//,
        body: JSON.stringify({ data: { used } }),
        times: 99,
      });
    const ct = cluster.resource("proxmox_container");
    const { text } = await ct.apply({
      node: "pve",
      image: ARCHIVE,
      mounts: { mp0: { path: "/data", volume: state.id } },
      ...more,
    });
    await ct.expectEmptyPlan();
    return { text, keepattrs: parts((await onServer(cluster.sim, 100).config()).mp0).keepattrs };
  }

  it("is handed to an unprivileged container", async () => {
    expect((await mounted({})).keepattrs).toBe("1");
  });

  it("keeps its owner if it holds data, or the container is privileged", async () => {
    expect((await mounted({}, 9, 2 ** 24)).keepattrs).toBeUndefined();
    expect((await mounted({ unprivileged: false })).keepattrs).toBeUndefined();
  });

  it("comes with the command that makes it writable, where the server cannot", async () => {
    expect((await mounted({}, 8)).text).toMatch(/may not be able to write to mp0.*chown/s);
  });
});

it("reports a container's new fixed address, and not the lease that it still has", async () => {
  const cluster = await lab();
  const config = (ipv4: string) => ({ image: ARCHIVE, networks: { net0: { ipv4 } } });
  const ct = await cluster.create("proxmox_container", config("dhcp"));
  const addresses = [ct.state.ipv4_address, "192.0.2.77"].map((address) => ({ "ip-address": address }));
  const data = [{ name: "eth0", "hardware-address": ct.state.interfaces.net0.mac, "ip-addresses": addresses }];
  cluster.sim.faults.add({ kind: "reply", path: /\/interfaces$/, body: JSON.stringify({ data }), times: 99 });
  await ct.apply(config("192.0.2.77/24"));
  expect(ct.state.ipv4_address).toBe("192.0.2.77");
  await ct.expectEmptyPlan();
});
