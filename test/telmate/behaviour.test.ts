// The arguments that name a slot, a source or a state, and so are beyond the generated tests.
import { describe, expect, it } from "vitest";
import {
  ARCHIVE,
  asRoot,
  cloudInitSlots,
  KEY,
  keysLike,
  makeTemplate,
  onServer,
  parts,
  powerCalls,
  writes,
} from "../support/guests.ts";
import { card, clone, container, disk, GUEST, LXC, lab, newer, stopped, VM } from "./support.ts";

type Cluster = Awaited<ReturnType<typeof lab>>;

const sent = ({ sim }: Cluster, ending: string) =>
  sim.requests.findLast(({ method, path }) => method === "POST" && path.endsWith(ending))?.params;

describe.each([
  [VM, stopped],
  [LXC, container],
  [GUEST, { ...newer, power_state: "stopped" }],
])("a %s", (type, base) => {
  it("joins, changes and leaves its pool, and mends a drift", async () => {
    const cluster = await lab();
    for (const poolid of ["a", "b"]) await cluster.sim.call("POST", "/pools", { poolid });
    const guest = await cluster.create(type, { ...base, pool: "a" });
    expect((await cluster.server.row()).pool).toBe("a");
    await guest.apply({ ...base, pool: "b" });
    await cluster.sim.call("PUT", "/pools", { poolid: "a", vms: 100, "allow-move": 1 });
    expect((await guest.apply()).changed).toContain("pool");
    expect((await cluster.server.row()).pool).toBe("b");
    await guest.apply(base);
    expect((await cluster.server.row()).pool).toBeUndefined();
    await guest.expectEmptyPlan();
  });

  it("is replaced for another VMID, and moves to the native resource with no write", async () => {
    const cluster = await lab();
    const guest = await cluster.create(type, base);
    const name = type === GUEST ? "guest_id" : "vmid";
    await guest.expectEmptyPlan({ ...base, [name]: 0 });
    expect((await guest.plan({ ...base, [name]: 101 })).action).toBe("replace");
    cluster.forget();
    await guest.move(type === VM ? "proxmox_vm" : "proxmox_container");
    await guest.apply({ node: "pve" });
    expect([guest.state.vm_id, writes(cluster.sim)]).toEqual([100, []]);
  });
});

describe.each([
  [VM, stopped, "vm:100"],
  [LXC, container, "ct:100"],
])("the HA state of a %s", (type, base, sid) => {
  it("is set, imported, changed, mended and removed", async () => {
    const cluster = await lab({ pve: 8 });
    const resources = () => cluster.sim.call("GET", "/cluster/ha/resources");
    await cluster.sim.call("POST", "/cluster/ha/groups", { group: "web", nodes: "pve2:1,pve", restricted: 1 });
    const group = await cluster.data("proxmox_ha_groups", { group_name: "web" });
    expect(group).toEqual({
      id: "web",
      group_name: "web",
      nodes: ["pve", "pve2:1"],
      type: "group",
      restricted: true,
      nofailback: false,
      comment: "",
    });
    const guest = await cluster.create(type, { ...base, hastate: "ignored", hagroup: "web" });
    expect(await resources()).toMatchObject([{ sid, state: "ignored", group: "web" }]);
    await (await cluster.import(type, "100")).expectEmptyPlan(guest.config);
    await guest.apply({ ...base, hastate: "disabled" });
    await cluster.sim.call("PUT", `/cluster/ha/resources/${sid}`, { state: "ignored" });
    expect((await guest.apply()).changed).toContain("hastate");
    expect(await resources()).toEqual([expect.not.objectContaining({ group: "web" })]);
    expect(await resources()).toMatchObject([{ state: "disabled" }]);
    await guest.apply(base);
    expect(await resources()).toEqual([]);
    await guest.expectEmptyPlan();
  });
});

describe("a VM", () => {
  it("boots from the network with pxe, and is started once", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, {
      vmid: 100,
      pxe: true,
      boot: "order=net0",
      network: [card(0, { macaddr: "repeatable" })],
    });
    expect(powerCalls(cluster.sim)).toEqual(["start"]);
    expect(parts((await cluster.server.config()).net0).virtio).toBe("00:18:59:00:0C:80");
    await vm.refresh();
    await vm.expectEmptyPlan();
    await cluster.server.call("POST", "/status/stop");
    expect((await vm.apply()).changed).toContain("vm_state");
    await vm.apply({ ...vm.config, power_state: "stopped" });
    expect(await cluster.server.status()).toBe("stopped");
    await vm.expectEmptyPlan();
    await vm.apply({ ...vm.config, power_state: null });
    expect(await cluster.server.status()).toBe("running");
    await vm.expectEmptyPlan();
  });

  it("is linked to its template, and replaced for another source or trigger", async () => {
    const cluster = await lab();
    const config = {
      ...stopped,
      clone_id: 9000,
      full_clone: false,
      force_recreate_on_change_of: "a",
      disk: [disk("scsi0", "3G", { storage: "shared1" })],
    };
    const vm = await cluster.create(VM, config);
    expect(vm.state).toMatchObject({ linked_vmid: 9000, disk: [{ linked_disk_id: 0 }] });
    for (const change of [{ clone_id: 9001 }, { full_clone: true }, { force_recreate_on_change_of: "b" }]) {
      expect((await vm.plan({ ...config, ...change })).action).toBe("replace");
    }
    expect((await vm.plan({ ...config, clone_id: null })).action).toBe("update");
  });

  it("takes over the VMID's holder only with force_create", async () => {
    const cluster = await lab();
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 100, name: "old" });
    expect((await cluster.resource(VM).applyFailing(stopped)).text).toMatch(/VMID 100 is in use/);
    await (await cluster.create(VM, { ...stopped, name: "new", force_create: true })).expectEmptyPlan();
    expect((await cluster.server.config()).name).toBe("new");
  });

  it("sends its password when it changes or is lost, and unsets it", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...stopped, cipassword: "first" });
    const passwords = () => cluster.sim.requests.filter(({ params }) => "cipassword" in params).length;
    await vm.apply({ ...vm.config, tags: "a" });
    expect(passwords()).toBe(1);
    await vm.apply({ ...vm.config, cipassword: "second" });
    await cluster.server.set({ delete: "cipassword" });
    await vm.apply();
    expect(passwords()).toBe(3);
    await vm.apply(stopped);
    expect((await cluster.server.config()).cipassword).toBeUndefined();
  });

  it("changes between the disk syntaxes with no write, and leaves an ignored slot alone", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, {
      ...stopped,
      disk: [disk("scsi0"), disk("scsi1"), disk("sata0"), { slot: "ide1", type: "cloudinit", storage: "local-lvm" }],
    });
    cluster.forget();
    const scsi = [{ scsi0: [{ disk: [{ storage: "local-lvm", size: 1 }] }], scsi1: [{ ignore: true }] }];
    await vm.apply({
      ...stopped,
      disk: [{ slot: "sata0", type: "ignore" }],
      disks: [{ scsi, ide: [{ ide1: [{ cloudinit: [{ storage: "local-lvm" }] }] }] }],
    });
    expect(writes(cluster.sim)).toEqual([]);
    await vm.apply(stopped);
    const config = await cluster.server.config();
    expect([keysLike(config, /^(scsi|sata)\d/), cloudInitSlots(config)]).toEqual([["sata0", "scsi0", "scsi1"], []]);
  });

  it("puts back a disk's storage and a device that were changed by hand, and ignores a stranger's", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, {
      ...stopped,
      disk: [disk("scsi0"), { type: "ide", media: "cdrom", volume: "local:iso/tiny.iso", size: "1M" }],
      network: [card(2)],
    });
    await cluster.server.call("POST", "/move_disk", { disk: "scsi0", storage: "shared1", delete: 1 });
    await cluster.server.set({ scsi9: "local-lvm:1", delete: "net2", memory: 600 });
    await vm.apply();
    const config = await cluster.server.config();
    expect(keysLike(config, /^(scsi|net|ide)\d/)).toEqual(["ide1", "net2", "scsi0", "scsi9"]);
    expect(config).toMatchObject({
      memory: "512",
      scsi0: expect.stringMatching(/^local-lvm:/),
      ide1: expect.stringMatching(/tiny.iso,media=cdrom/),
    });
    await vm.expectEmptyPlan();
  });
});

describe("a container", () => {
  it("is given what Proxmox takes only at creation, and is replaced when that changes", async () => {
    const cluster = await lab();
    const birth = {
      password: "secret-1",
      ssh_public_keys: `${KEY}\r\n`,
      bwlimit: 500,
      ignore_unpack_errors: true,
      force: true,
    };
    const ct = await cluster.create(LXC, { ...container, ...birth, unprivileged: null });
    expect(sent(cluster, "/lxc")).toMatchObject({
      ostemplate: ARCHIVE,
      "ssh-public-keys": KEY,
      bwlimit: "500",
      "ignore-unpack-errors": "1",
      force: "1",
      unprivileged: "0",
      password: expect.any(String),
    });
    await ct.expectEmptyPlan({ ...ct.config, ssh_public_keys: KEY });
    for (const change of [
      { password: "secret-2" },
      { ssh_public_keys: `${KEY} b` },
      { ostemplate: "local:vztmpl/other.tar.gz" },
    ]) {
      expect((await ct.plan({ ...ct.config, ...change })).action).toBe("replace");
    }
    expect((await ct.planFailing({ ...ct.config, unprivileged: true })).text).toMatch(/unprivileged cannot be changed/);
    cluster.sim.faults.add({ kind: "error", method: "POST", path: "*/lxc", message: "not a backup" });
    await cluster.resource(LXC).applyFailing({ ...container, vmid: 101, restore: true, unique: true });
    expect(sent(cluster, "/lxc")).toMatchObject({ restore: "1", unique: "1" });
  });

  it("is started and stopped when start changes, migrates, and becomes a template that both types clone", async () => {
    const cluster = await lab();
    const ct = await cluster.create(LXC, {
      ...container,
      hostname: "base",
      memory: 700,
      start: true,
      network: [{ name: "eth0", bridge: "vmbr0", type: "veth" }],
    });
    expect(await cluster.server.status()).toBe("running");
    cluster.forget();
    expect((await ct.apply({ ...ct.config, features: [{ nesting: true }] })).text).toMatch(/needs a restart/);
    expect(powerCalls(cluster.sim)).toEqual([]);
    await ct.apply({ ...ct.config, target_node: "pve3" });
    expect([await cluster.server.status(), await cluster.server.pending()]).toEqual(["running", []]);
    await ct.apply({ ...ct.config, start: null, target_node: "pve2" });
    expect([await cluster.server.status(), ct.state.id]).toEqual(["stopped", "pve2/lxc/100"]);
    await ct.apply({ ...ct.config, template: true });
    await ct.expectEmptyPlan();
    const { template: _, ...guest } = newer;
    const copies = [
      [LXC, { vmid: 101, clone: "base" }, /^local-lvm:/],
      [LXC, { vmid: 102, clone: "100", full: true, clone_storage: "shared1" }, /^shared1:/],
      [
        GUEST,
        {
          ...guest,
          guest_id: 103,
          clone: [{ name: "base", linked: true }],
          root_mount: [{ storage: "local-lvm", size: "4G" }],
        },
        /^local-lvm:/,
      ],
      [
        GUEST,
        {
          ...guest,
          guest_id: 104,
          clone: [{ id: 100, storage: "shared1" }],
          root_mount: [{ storage: "shared1", size: "5G" }],
        },
        /^shared1:/,
      ],
    ] as const;
    for (const [index, [type, config, rootfs]] of copies.entries()) {
      const copy = await cluster.create(type, { ...config, target_node: "pve2" });
      expect(sent(cluster, "/clone")?.full).toBe(String(index % 2));
      expect(await onServer(cluster.sim, 101 + index).config()).toMatchObject({
        memory: 700,
        rootfs: expect.stringMatching(rootfs),
        net0: expect.any(String),
      });
      await copy.expectEmptyPlan();
    }
  });

  it("of the newer form keeps its power state, and is replaced for another privilege", async () => {
    const cluster = await lab();
    const ct = await cluster.create(GUEST, { ...newer, password: "secret-1", ssh_public_keys: KEY });
    expect(sent(cluster, "/lxc")).toMatchObject({
      ostemplate: ARCHIVE,
      unprivileged: "1",
      "ssh-public-keys": KEY,
      password: expect.any(String),
    });
    await cluster.server.call("POST", "/status/stop");
    expect((await ct.apply()).changed).toContain("power_state");
    expect(await cluster.server.status()).toBe("running");
    await ct.apply({ ...ct.config, power_state: "stopped" });
    expect(await cluster.server.status()).toBe("stopped");
    expect((await ct.apply({ ...ct.config, unprivileged: null, privileged: true })).action).toBe("replace");
    expect((await cluster.server.config()).unprivileged).toBeFalsy();
  });

  it("moves from the older form to the newer with no write", async () => {
    const cluster = await lab();
    const ct = await cluster.create(LXC, { ...container, rootfs: newer.root_mount });
    await ct.move(GUEST);
    await ct.expectEmptyPlan(newer);
  });
});

describe("a container's disk", () => {
  const DISK = "proxmox_lxc_disk";

  it("takes its volume to another slot, never takes a used one, and is only detached", async () => {
    const cluster = await lab();
    const ct = await cluster.create(LXC, { ...container, start: true });
    const config = { container: ct.state.id, slot: 0, mp: "/a", storage: "local-lvm", size: "2G" };
    const [first, second] = await Promise.all([
      cluster.create(DISK, config),
      cluster.create(DISK, { ...config, slot: 1, mp: "/b" }),
    ]);
    const { volume } = first.state;
    await ct.expectEmptyPlan();
    await first.expectEmptyPlan({ ...config, container: "pve2/lxc/100" });
    expect((await first.planFailing({ ...config, size: "1G" })).text).toMatch(/cannot shrink/);
    expect((await first.planFailing({ ...config, slot: 1 })).text).toMatch(/mp1 .* is taken/);
    expect((await cluster.resource(DISK).applyFailing(config)).text).toMatch(/mp0 .* is taken/);
    await first.apply({ ...config, slot: 5, size: "3G" });
    expect(parts((await cluster.server.config()).mp5)).toMatchObject({ "": volume, size: "3G" });
    await first.expectEmptyPlan();
    expect((await first.destroy()).text).toMatch(/needs a restart/);
    await cluster.server.call("POST", "/status/reboot");
    await cluster.sim.settle();
    expect(await cluster.server.config()).toMatchObject({ unused0: volume });
    const again = await cluster.create(DISK, { ...config, size: "3G", volume });
    expect(parts((await cluster.server.config()).mp0)[""]).toBe(volume);
    await again.expectEmptyPlan();
    await cluster.server.set({ delete: "mp1" });
    expect((await second.plan()).action).toBe("create");
    await ct.destroy();
    await again.destroy({ refresh: false });
  });

  it("binds a host path", async () => {
    const cluster = await lab();
    Object.assign(cluster.env, asRoot(cluster.sim));
    await cluster.create(LXC, container);
    const bind = await cluster.create(DISK, { container: "100", slot: 0, mp: "/a", storage: "/srv/a", size: "1G" });
    expect(parts((await cluster.server.config()).mp0)).toEqual({ "": "/srv/a", mp: "/a" });
    await bind.expectEmptyPlan();
  });
});

describe("bad input", () => {
  const cdrom = [{ cdrom: [{ iso: "local:iso/tiny.iso" }] }];
  const nic = { id: "net0", name: "eth0", bridge: "vmbr0" };

  it("is refused at plan, with the argument and the remedy", async () => {
    const cluster = await lab();
    cluster.warm = true;
    await makeTemplate(cluster.sim, 9001, { name: "big", scsi0: "local-lvm:8" });
    const cases = [
      [VM, { name: "web_1" }, /\[name\].*such as "web-1"/s],
      [VM, { ipconfig0: "ip=192.0.2.5" }, /\[ipconfig0\].*no prefix length/s],
      [VM, { ipconfig0: "ip=dhcp,gw=192.0.2.1" }, /static address/],
      [VM, { cicustom: "local:snippets/user.yaml" }, /Write it as "user=/],
      [VM, { agent: "yes please" }, /neither on nor off/],
      [VM, { vmid: 7 }, /at least 100/],
      [VM, { cores: 2, cpu: [{ cores: 4 }] }, /cpu\[0\].cores sets that too/],
      [VM, { disk: [disk("scsi0"), disk("scsi0")] }, /disk\[0\] takes scsi0 too/],
      [VM, { disk: [disk("scsi31")] }, /is not a slot/],
      [VM, { disk: [{ storage: "local-lvm", size: "1G" }] }, /Name the slot/],
      [VM, { disk: [disk("scsi0", "big")] }, /is not a size/],
      [VM, { iso: "local:iso/tiny.iso", disks: [{ ide: [{ ide2: cdrom }] }] }, /takes ide2 too/],
      [VM, { disks: [{ virtio: [{ virtio0: cdrom }] }] }, /VirtIO has no CD-ROM/],
      [VM, { pxe: true }, /must name a network card/],
      [VM, { hagroup: "web" }, /needs hastate/],
      [VM, { target_node: "pve", target_nodes: ["pve"] }, /Remove one of the two/],
      [VM, { clone: "big", disk: [disk("scsi0", "4G")] }, /from 8G to 4G/],
      [LXC, {}, /needs a source/],
      [LXC, { ...container, mountpoint: [{ key: "a", slot: 0, mp: "/a", size: "0G" }] }, /mountpoint\[0\].size/],
      [VM, { disk: [disk("scsi0", "1G", { volume: "shared1:100/vm-100-disk-0.raw" })] }, /volume is on shared1/],
      [VM, { ...clone, disk: [disk("scsi0", "4G", { format: "qcow2" })] }, /does not take qcow2/],
      [VM, { hastate: "stopped", vm_state: "running" }, /HA manager stops/],
      [GUEST, { ...newer, network: [{ ...nic, ipv4_dhcp: true, ipv4_address: "192.0.2.5/24" }] }, /sets that too/],
      [GUEST, { ...newer, network: [{ ...nic, slaac: true, host_managed: true }] }, /together with slaac/],
      [GUEST, { ...newer, mount: [{ slot: "mp0", type: "bind", guest_path: "/a" }] }, /bind mount needs it/],
    ] as const;
    for (const [type, config, message] of cases)
      await expect(cluster.resource(type).plan(config), String(message)).rejects.toThrow(message);
    expect((await cluster.resource(VM).importFailing("pve/lxc/100")).text).toMatch(/not the ID of a VM/);
    expect((await cluster.dataFailing("proxmox_ha_groups", { group_name: "web" })).text).toMatch(
      /HA rules|no HA group/,
    );
    expect(writes(cluster.sim)).toEqual([]);
  });

  it("is warned of where it only has no effect", async () => {
    const vm = (await lab()).resource(VM);
    const { text } = await vm.apply({ ...clone, disk_gb: 4, disk: [disk("sata0", "1G", { iothread: true })] });
    expect(text).toMatch(/disk_gb is deprecated.*disk\[0\].iothread has no effect/s);
    await vm.expectEmptyPlan();
  });
});
