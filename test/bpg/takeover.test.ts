// States in bpg's shape, on a server as bpg leaves it.
import { describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { describeEngines } from "../support/engine.ts";
import { ARCHIVE, KEY, keysLike, onServer, writes } from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";
import { CLONE, lab, STOPPED } from "./support.ts";

const MAC = "02:00:00:00:02:00";
const card = {
  bridge: "vmbr0",
  disconnected: false,
  enabled: true,
  firewall: false,
  mac_address: MAC,
  model: "virtio",
  mtu: 0,
  trunks: "",
  vlan_id: 0,
};

/** It is an old release's: it lacks today's newer attributes, and has some that are gone. */
const vmState = {
  id: "200",
  vm_id: -1,
  name: "web",
  node_name: "pve",
  started: false,
  description: null,
  tags: ["a", "web"],
  boot_order: ["scsi0", "net0"],
  cpu: [{ architecture: "x86_64", cores: 2, flags: null, type: "qemu64", units: 1024 }],
  disk: [
    {
      interface: "scsi0",
      datastore_id: "local-lvm",
      size: 2,
      file_format: "raw",
      path_in_datastore: "vm-200-disk-0",
      speed: [{ read: 0 }],
    },
  ],
  initialization: [
    { interface: "", user_account: [{ keys: [KEY], password: "**********", username: "ops" }], gone_since: true },
  ],
  network_device: [card],
  vga: [{ enabled: true, memory: 16, type: "std" }],
  timeout_gone: 5,
};

const containerState = {
  id: "201",
  vm_id: 201,
  node_name: "pve",
  started: false,
  unprivileged: true,
  description: "Cache\n",
  disk: [{ datastore_id: "local-lvm", size: 4 }],
  initialization: [{ hostname: "CT201", ip_config: [], user_account: [] }],
  mount_point: [{ path: "/data", size: "1G", volume: "local-lvm:vm-201-disk-1" }],
  operating_system: [{ template_file_id: ARCHIVE, type: "unmanaged" }],
};

async function leaveAsBpgDid(sim: Simulator) {
  const hardware = {
    cores: 2,
    cpu: "qemu64",
    cpuunits: 1024,
    arch: "x86_64",
    scsihw: "virtio-scsi-pci",
    scsi0: "local-lvm:2.2",
    net0: `virtio=${MAC},bridge=vmbr0,firewall=0`,
  };
  const cloudInit = {
    ide2: "local-lvm:cloudinit",
    ciuser: "ops",
    cipassword: "hunter22",
    sshkeys: encodeURIComponent(KEY),
  };
  await sim.call("POST", "/nodes/pve/qemu", {
    vmid: 200,
    name: "web",
    onboot: 1,
    tags: "a;web",
    boot: "order=scsi0;net0",
    ...hardware,
    ...cloudInit,
  });
  const volumes = { rootfs: "local-lvm:4", mp0: "local-lvm:1,mp=/data" };
  await sim.call("POST", "/nodes/pve/lxc", {
    vmid: 201,
    ostemplate: ARCHIVE,
    ostype: "unmanaged",
    description: "Cache",
    unprivileged: 1,
    onboot: 1,
    swap: 0,
    cores: 1,
    ...volumes,
  });
  await sim.settle();
}

const instance = (type: string, attributes: object) => ({
  mode: "managed",
  type,
  name: "a",
  provider: 'provider["registry.terraform.io/bpg/proxmox"]',
  instances: [{ schema_version: 0, attributes, private: btoa('{"schema_version":"0"}') }],
});
const state = {
  version: 4,
  terraform_version: "1.5.7",
  serial: 1,
  lineage: "bpg",
  resources: [instance(VM, vmState), instance(CONTAINER, containerState)],
};

const hcl = (cards: string) => `
  resource "${VM}" "a" {
    name      = "web"
    node_name = "pve"
    started   = false
    tags      = ["Web", "a"]
    cpu { cores = 2 }
    vga { enabled = true }
    disk {
      interface = "scsi0"
      size      = 2
    }
    initialization {
      user_account {
        username = "ops"
        password = "hunter22"
        keys     = ["${KEY}\\n"]
      }
    }
    ${cards}
  }
  resource "${CONTAINER}" "a" {
    node_name    = "pve"
    started      = false
    unprivileged = true
    description  = "Cache"
    operating_system { template_file_id = "${ARCHIVE}" }
    disk { datastore_id = "local-lvm" }
    mount_point {
      volume = "local-lvm"
      size   = "1G"
      path   = "data"
    }
  }`;

describeEngines("bpg's guests", (engine) => {
  it("are taken over with an empty plan, and then lose their last card", async () => {
    const work = await engine.workspace();
    await leaveAsBpgDid(work.sim);
    work.seedState(state);
    const run = await work.apply(hcl("network_device {}"));
    expect([run.actions, writes(work.sim), run.text]).toEqual([
      {},
      [],
      expect.stringContaining("vga[0].enabled is deprecated"),
    ]);
    const { digest, boot, net0, ...before } = await onServer(work.sim, 200).config();
    expect((await work.apply(hcl(""))).actions).toEqual({ [`${VM}.a`]: "update" });
    expect(await onServer(work.sim, 200).config()).toEqual({
      ...before,
      boot: "order=scsi0",
      digest: expect.any(String),
    });
    expect(work.sim.requests.filter(({ params }) => params.cipassword)).toEqual([]);
    await work.expectEmptyPlan();
  });

  it("move to the native resources straight from bpg's address, with no write", async () => {
    const work = await engine.workspace();
    await leaveAsBpgDid(work.sim);
    work.seedState(
      JSON.stringify(state).replaceAll(
        "registry.terraform.io",
        engine.name === "tofu" ? "registry.opentofu.org" : "$&",
      ),
      { keepProviders: true },
    );
    const moved = (from: string, to: string, body: string) =>
      `moved {\n from = ${from}.a\n to = ${to}.a\n}\nresource "${to}" "a" {\n${body}\n}\n`;
    const run = await work.apply(
      moved(VM, "proxmox_vm", 'name = "web"\ncpu = { cores = 2 }') +
        moved(CONTAINER, "proxmox_container", "vm_id = 201"),
    );
    expect(Object.values(run.actions).filter((action) => !/move|update/.test(action))).toEqual([]);
    expect([work.resource("proxmox_vm.a").vm_id, work.resource("proxmox_container.a").vm_id, writes(work.sim)]).toEqual(
      [200, 201, []],
    );
    await work.expectEmptyPlan();
  });
});

describe("a clone's cards in bpg's state", () => {
  it("stay, with a warning, until the configuration says otherwise", async () => {
    const { sim, cluster, on, edit } = await lab();
    await sim.call("POST", "/nodes/pve/qemu", {
      vmid: 200,
      onboot: 1,
      bios: "ovmf",
      net0: `virtio=${MAC},bridge=vmbr0`,
    });
    const guest = cluster.seed(VM, { id: "200", vm_id: 200, ...STOPPED, ...CLONE, network_device: [card] });
    // A module passes its variables' defaults, which bpg never sent to a clone.
    guest.config = { ...STOPPED, ...CLONE, bios: "seabios", description: "" };
    expect((await guest.expectEmptyPlan()).text).toMatch(/net0 stays on VM 200.*network_device = \[\]/s);
    await edit(guest, { name: "edited" });
    expect(await on(guest).config()).toMatchObject({ bios: "ovmf", net0: expect.stringContaining(MAC) });
    await edit(guest, { network_device: [] });
    expect(keysLike(await on(guest).config(), /^net/)).toEqual([]);
  });
});
