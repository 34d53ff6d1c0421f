// The ways in which providers have failed their users, each tried in Telmate's dialect.
import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import {
  allGuests,
  cloudInitSlots,
  KEY,
  keysLike,
  makeTemplate,
  onServer,
  parts,
  powerCalls,
  tokenWith,
  volumes,
  writes,
} from "../support/guests.ts";
import { card, clone, container, disk, GUEST, LXC, lab, newer, stopped, VM } from "./support.ts";

describe("plans tell the truth", () => {
  it("settles whatever the spelling", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, {
      ...stopped,
      ...{ tags: "Web, db;app", desc: "One \r\ntwo\n", nameserver: "192.0.2.1,192.0.2.2", startup: "up=5, order=1" },
      ...{
        ipconfig0: "IP=DHCP,gw=",
        hotplug: "usb, disk",
        boot: "order=scsi1; net0",
        agent: "true",
        pool: "",
        args: "",
      },
      disk: [disk("scsi1", "1024M"), disk("scsi0", "2")],
      network: [card(0, { macaddr: "02:aa:bb:cc:dd:ee", tag: -1 })],
    });
    cluster.forget();
    await vm.refresh();
    await vm.expectEmptyPlan();
    expect(writes(cluster.sim)).toEqual([]);
    expect(await cluster.server.config()).toMatchObject({ tags: "app;db;web", ipconfig0: "ip=dhcp" });
  });

  it("keeps the addresses known through an edit that cannot change them", async () => {
    const vm = await (await lab()).create(VM, clone);
    expect((await vm.apply({ ...clone, tags: "a" })).changed).toEqual(["tags"]);
  });

  it("has every output after a create on another node, while the cluster's list lags", async () => {
    const cluster = await lab({ timeScale: 0.05 });
    const { state } = await cluster.create(VM, { ...clone, vmid: 0, target_node: "pve2", network: [card(0)] });
    const config = await cluster.sim.call<Record<string, string>>("GET", "/nodes/pve2/qemu/100/config");
    expect(state).toMatchObject({
      id: "pve2/qemu/100",
      vmid: 100,
      current_node: "pve2",
      memory: 1024,
      vm_state: "running",
      ssh_port: "22",
    });
    expect(state.network[0].macaddr).toBe(parts(config.net0).virtio.toLowerCase());
    expect(state.smbios[0].uuid).toBe(parts(config.smbios1).uuid);
  });

  it("keeps its plan when values are known only at apply", async () => {
    const cluster = await lab();
    const config = {
      ...stopped,
      cores: 2,
      boot: "order=scsi0",
      disk: [disk("scsi0")],
      network: [card(0)],
      ciuser: "a",
    };
    const vm = cluster.resource(VM);
    await vm.apply(config, { atPlan: { ...config, disk: UNKNOWN, ciuser: UNKNOWN } });
    const more = { ...config, disk: [disk("scsi0"), disk("scsi1")] };
    const plan = await vm.apply(more, {
      atPlan: { ...more, disk: UNKNOWN, cores: UNKNOWN, network: [card(0, { tag: UNKNOWN })] },
    });
    expect(plan.text).toMatch(/scsi0 of VM 100 may be detached/);
    expect(plan.text).not.toMatch(/will be detached/);
    await vm.apply(
      { ...more, tags: "a" },
      { atPlan: { ...more, tags: UNKNOWN, network: [{ ...card(0), id: UNKNOWN }] } },
    );
    await vm.expectEmptyPlan();
  });

  it("keeps its plan when a late value adds a device or moves the VM", async () => {
    const cluster = await lab();
    const vm = cluster.resource(VM);
    await vm.apply({ ...clone, disk: [disk("scsi1")] }, { atPlan: { ...clone, disk: UNKNOWN, power_state: UNKNOWN } });
    const other = { ...clone, disk: [disk("scsi2")], network: [card(1)] };
    await vm.apply(other, { atPlan: { ...other, disk: UNKNOWN, network: UNKNOWN } });
    await vm.apply({ ...other, target_node: "pve2" }, { atPlan: { ...other, target_node: UNKNOWN } });
    await vm.expectEmptyPlan();
  });

  it("leaves a boot order alone that is in the old form, or names a device that was never there", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...stopped, boot: "c", bootdisk: "scsi0", disk: [disk("scsi0")] });
    await vm.expectEmptyPlan();
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 101, boot: "order=scsi0;ide2" });
    const loose = await cluster.import(VM, "101");
    await loose.expectEmptyPlan({ boot: "order=scsi0;ide2" });
    await loose.apply({ boot: "order=scsi0;ide2", tags: "a" });
  });

  it("removes the last cards, though the server has put one in the boot order", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...stopped, network: [card(0), card(1)] });
    await vm.apply(stopped);
    expect(keysLike(await cluster.server.config(), /^net/)).toEqual([]);
    await vm.expectEmptyPlan();
  });
});

describe("nothing is lost", () => {
  it("replaces no guest for a routine edit", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...clone, power_state: "stopped" });
    const edits = {
      cicustom: "user=local:snippets/user.yaml",
      ssh_user: "a",
      efidisk: [{ storage: "local-lvm" }],
      tpm_state: [{ storage: "local-lvm" }],
    };
    expect((await vm.apply({ ...vm.config, ...edits, target_node: "pve2" })).action).toBe("update");
    expect(vm.state.id).toBe("pve2/qemu/100");
    await vm.expectEmptyPlan();

    const mount = { key: "0", slot: 0, mp: "/data", storage: "local-lvm", size: "10G" };
    const ct = await cluster.create(LXC, { ...container, vmid: 101, mountpoint: [mount] });
    const { volume } = ct.state.mountpoint[0];
    expect((await ct.apply({ ...ct.config, mountpoint: [{ ...mount, size: "20G" }] })).action).toBe("update");
    expect(parts((await onServer(cluster.sim, 101).config()).mp0)).toMatchObject({ "": volume, size: "20G" });
  });

  it("matches disks by slot, keeps a removed one, and refuses a smaller size", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, {
      ...stopped,
      disk: [disk("scsi0", "4G"), disk("scsi1"), disk("scsi2", "2G")],
    });
    const before = await cluster.server.config();
    const plan = await vm.apply({ ...stopped, disk: [disk("scsi2", "2G"), disk("scsi0", "4G")] });
    expect(plan.text).toMatch(/scsi1 .* will be detached/);
    expect(plan.planned.disk.map(({ id }) => id)).toEqual([2, 0]);
    expect(await cluster.server.config()).toMatchObject({
      scsi0: before.scsi0,
      scsi2: before.scsi2,
      unused0: parts(before.scsi1)[""],
    });
    expect(vm.state.unused_disk).toEqual([{ storage: "local-lvm", slot: 0, file: "vm-100-disk-1" }]);
    expect((await vm.planFailing({ ...stopped, disk: [disk("scsi2", "2G"), disk("scsi0", "3G")] })).text).toMatch(
      /disk\[1\].size.*from 4G to 3G/,
    );
  });

  it("lets blocks that name no slot keep theirs when an earlier one goes", async () => {
    const cluster = await lab();
    const disks = ["1G", "2G", "3G"].map((size) => ({ type: "scsi", storage: "local-lvm", size }));
    const vm = await cluster.create(VM, { ...stopped, disk: disks, network: [card(null), card(null, { tag: 7 })] });
    const before = await cluster.server.config();
    await vm.apply({ ...stopped, disk: [disks[0], disks[2]], network: [card(null, { tag: 7 })] });
    const after = await cluster.server.config();
    expect(keysLike(after, /^(net|scsi)\d/)).toEqual(["net1", "scsi0", "scsi2"]);
    expect([after.net1, after.scsi2]).toEqual([before.net1, before.scsi2]);
    await vm.expectEmptyPlan();

    const [eth0, eth1] = ["eth0", "eth1"].map((name) => ({ name, bridge: "vmbr0" }));
    const ct = await cluster.create(LXC, { ...container, vmid: 101, network: [eth0, eth1] });
    const { hwaddr } = ct.state.network[1];
    await ct.apply({ ...ct.config, network: [eth1] });
    expect(ct.state.network).toMatchObject([{ id: 1, hwaddr }]);
    expect(keysLike(await onServer(cluster.sim, 101).config(), /^net/)).toEqual(["net1"]);
    await ct.expectEmptyPlan();
  });

  it("leaves a clone what its template had, through later edits too", async () => {
    const cluster = await lab();
    const inherited = {
      bios: "ovmf",
      memory: "4096",
      cores: 4,
      cpu: "x86-64-v3",
      scsihw: "pvscsi",
      tablet: 0,
      balloon: 2048,
      ciuser: "base",
      tags: "base",
      description: "Base",
    };
    const devices = {
      scsi0: "local-lvm:2",
      efidisk0: "local-lvm:1",
      ide0: "local-lvm:cloudinit",
      net0: "virtio,bridge=vmbr0",
      net1: "e1000,bridge=vmbr1",
    };
    await makeTemplate(cluster.sim, 9001, { name: "uefi", ...inherited, ...devices });
    const vm = await cluster.create(VM, { ...clone, clone: "uefi" });
    await vm.expectEmptyPlan();
    await vm.apply({ ...vm.config, name: "renamed" });
    const config = await cluster.server.config();
    expect(config).toMatchObject(inherited);
    expect(Object.keys(config)).toEqual(expect.arrayContaining(Object.keys(devices)));
    expect(vm.state).toMatchObject({ memory: 4096, bios: "ovmf", efidisk: [{ storage: "local-lvm" }] });
    await vm.expectEmptyPlan();
    await vm.apply({ ...vm.config, tablet: true, numa: false, memory: 3000 });
    await vm.apply({ ...clone, clone: "uefi" });
    expect(await cluster.server.config()).toMatchObject({ memory: "512", balloon: 0 });
    await vm.expectEmptyPlan();
    await (await cluster.create(VM, { ...stopped, vmid: 101, clone: "uefi", memory: 1024 })).expectEmptyPlan();
  });

  it.each([
    [
      VM,
      {
        ...clone,
        full_clone: false,
        pool: "p",
        cores: 2,
        vm_state: "running",
        network: [card(0)],
        ciuser: "a",
        os_type: "cloud-init",
      },
    ],
    [
      VM,
      {
        ...clone,
        disk: [{ type: "scsi", storage: "local-lvm", size: "8G" }],
        network: [card(null)],
        desc: "a",
        oncreate: true,
      },
    ],
    [
      LXC,
      {
        ...container,
        pool: "p",
        start: true,
        password: "secret-1",
        ssh_public_keys: KEY,
        network: [{ name: "eth0", bridge: "vmbr0" }],
      },
    ],
    [GUEST, { ...newer, password: "secret-1", networks: [{ net0: [{ name: "eth0", bridge: "vmbr0" }] }] }],
  ])("plans nothing for the original configuration of an imported %s", async (type, config) => {
    const cluster = await lab();
    await cluster.sim.call("POST", "/pools", { poolid: "p" });
    await cluster.create(type, config);
    await cluster.sim.settle();
    const imported = await cluster.import(type, "100");
    await imported.expectEmptyPlan(config);
    const before = await cluster.server.config();
    cluster.forget();
    await imported.apply({ ...config, tags: type === GUEST ? ["a"] : "a" });
    expect(powerCalls(cluster.sim)).toEqual([]);
    expect({ ...(await cluster.server.config()), digest: "" }).toEqual({ ...before, tags: "a", digest: "" });
    await imported.expectEmptyPlan();
  });

  it("writes no defaults to an imported VM, and learns its password without sending it", async () => {
    const cluster = await lab();
    const made = {
      memory: 4096,
      bios: "ovmf",
      scsi0: "shared1:1,format=qcow2,cache=unsafe",
      ide2: "local:iso/tiny.iso,media=cdrom",
      ide0: "local-lvm:cloudinit",
      cipassword: "first",
    };
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 100, ...made, start: 1 });
    await cluster.sim.settle();
    const vm = await cluster.import(VM, "pve/qemu/100");
    const config = {
      cipassword: "first",
      disks: [{ scsi: [{ scsi0: [{ disk: [{ storage: "shared1", size: 1 }] }] }] }],
    };
    cluster.forget();
    expect((await vm.apply(config)).text).toMatch(/ide2 stays on VM 100/);
    expect(writes(cluster.sim)).toEqual([]);
    await vm.expectEmptyPlan();
    await vm.apply({ ...config, cipassword: "second" });
    expect(cluster.sim.requests.some(({ params }) => "cipassword" in params)).toBe(true);
  });
});

describe("inside the guest", () => {
  it("keeps the one cloud-init drive where it is, and the keys intact", async () => {
    const cluster = await lab();
    await makeTemplate(cluster.sim, 9001, { name: "old", scsi0: "local-lvm:1", ide0: "local-lvm:cloudinit" });
    const sshkeys = `${KEY} card:12 34+x\r\n${KEY} b\n\n`;
    const vm = await cluster.create(VM, {
      ...clone,
      clone: "old",
      sshkeys,
      cloudinit_cdrom_storage: "local-lvm",
      disk: [disk("scsi0", "2G")],
    });
    await vm.apply({ ...vm.config, disk: [disk("scsi0", "3G")], cloudinit_cdrom_storage: null });
    const config = await cluster.server.config();
    expect(cloudInitSlots(config)).toEqual(["ide0"]);
    expect(decodeURIComponent(config.sshkeys)).toBe(`${KEY} card:12 34+x\n${KEY} b\n`);
    expect(config.cipassword).toBeUndefined();
    await vm.expectEmptyPlan();
  });

  it.each([{ ipconfig0: "ip=dhcp" }, { cicustom: "user=local:snippets/user.yaml" }])(
    "adds a drive beside the CD-ROM for %o",
    async (setting) => {
      const cluster = await lab();
      const vm = await cluster.create(VM, { ...stopped, iso: "local:iso/tiny.iso" });
      await vm.apply({ ...vm.config, ...setting });
      const config = await cluster.server.config();
      expect([cloudInitSlots(config), parts(config.ide2)[""]]).toEqual([["ide0"], "local:iso/tiny.iso"]);
      await vm.expectEmptyPlan();
    },
  );

  it("waits for the card's own address, and keeps it while the agent is silent", async () => {
    const cluster = await lab({ timeScale: 0.01 });
    cluster.sim.faults.behave("web", { dhcpMs: 8000, interfaces: { docker0: "172.17.0.1/16" } });
    const vm = await cluster.create(VM, { ...clone, ipconfig0: "ip=dhcp" });
    const { default_ipv4_address: address, ssh_host } = vm.state;
    expect([address, ssh_host]).toEqual([expect.stringMatching(/^(?!172\.17|127|169)\d+\./), address]);
    cluster.sim.faults.behave("web", { agent: "dead" });
    expect((await vm.expectEmptyPlan()).planned.default_ipv4_address).toBe(address);
  });

  it.each([{ ipconfig0: "ip6=auto" }, { skip_ipv4: true }, { agent_timeout: 1, ipconfig0: "ip=dhcp,ip6=dhcp" }])(
    "does not hang on IPv6 alone, with %o",
    async (setting) => {
      const cluster = await lab();
      cluster.sim.faults.behave("web", { dhcp: "ipv6" });
      const vm = cluster.resource(VM);
      expect((await vm.apply({ ...clone, ...setting })).warnings).toEqual([]);
      expect(vm.state).toMatchObject({ default_ipv4_address: "", ssh_host: expect.stringContaining(":") });
    },
  );

  it.each([{ ipconfig0: "ip=192.0.2.9/24" }, { define_connection_info: false }])(
    "never asks the agent with %o",
    async (setting) => {
      const cluster = await lab();
      const vm = await cluster.create(VM, { ...clone, ...setting });
      await vm.expectEmptyPlan();
      expect(vm.state.ssh_host).toBe("ipconfig0" in setting ? "192.0.2.9" : "");
      expect(cluster.sim.requests.filter(({ path }) => path.includes("/agent/"))).toEqual([]);
    },
  );

  it("restarts only when it must and may, and says so first", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...clone, cores: 1 });
    cluster.forget();
    await vm.apply({ ...vm.config, tags: "a", description: "b", sshkeys: KEY });
    const held = { ...vm.config, cores: 2, automatic_reboot: false };
    expect((await vm.planFailing(held)).text).toMatch(/automatic_reboot.*would have to restart/);
    expect((await vm.apply({ ...held, automatic_reboot_severity: "warning" })).text).toMatch(/need a restart/);
    expect([powerCalls(cluster.sim), vm.state.reboot_required]).toEqual([[], true]);
    await vm.expectEmptyPlan();
    expect((await vm.apply({ ...held, automatic_reboot: true, ipconfig0: "ip=192.0.2.7/24" })).text).toMatch(
      /will be restarted/,
    );
    expect([powerCalls(cluster.sim), await cluster.server.pending()]).toEqual([["reboot"], []]);
    expect(vm.state).toMatchObject({ reboot_required: false, default_ipv4_address: "192.0.2.7" });
    await vm.expectEmptyPlan();
  });

  it("creates a VM stopped with oncreate, and enforces the state later", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...clone, oncreate: false, vm_state: "running" });
    expect(await cluster.server.status()).toBe("stopped");
    expect((await vm.apply()).changed).toContain("vm_state");
    expect(await cluster.server.status()).toBe("running");
    await vm.expectEmptyPlan();
  });

  it.each([
    [{ oncreate: false }, "stopped", "start"],
    [{ vm_state: "started" }, "running", "stop"],
  ])("leaves the power to others with %o", async (setting, atFirst, action) => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...clone, ...setting });
    expect(await cluster.server.status()).toBe(atFirst);
    await vm.expectEmptyPlan();
    await cluster.server.call("POST", `/status/${action}`);
    cluster.forget();
    await vm.expectEmptyPlan();
    await vm.apply({ ...vm.config, description: "edited" });
    expect(powerCalls(cluster.sim)).toEqual([]);
  });
});

describe("clusters", () => {
  it.each([
    [VM, clone],
    [GUEST, { ...newer, power_state: "stopped" }],
  ])("accepts a move of a %s among target_nodes, and migrates to target_node", async (type, base) => {
    const cluster = await lab();
    const guest = await cluster.create(type, { ...base, target_node: null, target_nodes: ["pve", "pve2"] });
    const { node } = await cluster.server.row();
    const other = node === "pve" ? "pve2" : "pve";
    await cluster.server.call("POST", "/migrate", { target: other, ...(type === VM && { online: 1 }) });
    await cluster.sim.settle();
    await guest.expectEmptyPlan();
    expect((await guest.apply({ ...base, target_node: node })).action).toBe("update");
    expect((await cluster.server.row()).node).toBe(node);
    await guest.expectEmptyPlan();
  });

  it("clones from another node's local storage, and leaves nothing there", async () => {
    const cluster = await lab();
    await makeTemplate(cluster.sim, 9001, { name: "local", scsi0: "local-lvm:1" });
    await cluster.create(VM, { ...stopped, target_node: "pve2", clone_id: 9001 });
    expect(await volumes(cluster.sim)).toEqual(["pve2 local-lvm:vm-100-disk-0"]);
  });

  it("gives parallel runs distinct VMIDs", async () => {
    const cluster = await lab();
    const made = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((each) =>
        cluster.create(VM, { ...clone, vmid: null, name: `web-${each}`, oncreate: false }),
      ),
    );
    await cluster.sim.settle();
    expect(new Set(made.map(({ state }) => state.vmid)).size).toBe(6);
    expect(await allGuests(cluster.sim)).toHaveLength(6);
  });

  it("tells a VM that is gone from one that cannot be seen", async () => {
    const cluster = await lab();
    const [gone, far, hidden] = await Promise.all(
      ["pve", "pve2", "pve"].map((node, index) =>
        cluster.create(VM, { ...stopped, vmid: 100 + index, target_node: node }),
      ),
    );
    await cluster.sim.call("DELETE", "/nodes/pve/qemu/100");
    cluster.sim.faults.setOnline("pve2", false);
    expect((await gone.plan()).action).toBe("create");
    expect((await far.expectEmptyPlan()).text).toMatch(/pve2 cannot be reached/);
    Object.assign(cluster.env, await tokenWith(cluster.sim, { "/storage": "PVEAuditor" }));
    expect((await hidden.planFailing()).text).toMatch(/Permission/);
  });

  it("outlasts failed polls and a task's warning", async () => {
    const cluster = await lab();
    cluster.sim.faults.add({ kind: "596", path: "*/tasks/*" });
    cluster.sim.faults.add({ kind: "599", path: "*/tasks/*" });
    cluster.sim.faults.add({ kind: "task-warning", path: "*/clone", message: "thin pool is overcommitted" });
    const vm = cluster.resource(VM);
    expect((await vm.apply(clone)).text).toMatch(/overcommitted/);
    expect(await allGuests(cluster.sim)).toHaveLength(1);
    await vm.expectEmptyPlan();
  });

  it("keeps a half-made VM in the state", async () => {
    const cluster = await lab();
    cluster.sim.faults.add({ kind: "task-error", path: "*/status/start", message: "no such bridge" });
    const vm = cluster.resource(VM);
    await vm.applyFailing({ ...clone, network: [card(0)] });
    expect(vm.state).toMatchObject({ id: "pve/qemu/100", network: [{ id: 0 }] });
    vm.tainted = false;
    await vm.apply();
    expect(await cluster.server.status()).toBe("running");
  });

  it("destroys a deaf HA member, and not a protected VM", async () => {
    const cluster = await lab();
    const vm = await cluster.create(VM, { ...clone, name: "deaf", agent: 0, hastate: "started", protection: true });
    expect((await vm.destroyFailing()).text).toMatch(/is protected/);
    expect(await cluster.server.status()).toBe("running");
    await vm.apply({ ...vm.config, protection: false });
    await vm.destroy();
    await cluster.sim.settle();
    expect([await allGuests(cluster.sim), await cluster.sim.call("GET", "/cluster/ha/resources")]).toEqual([[], []]);
  });

  it("refreshes with one request a VM, and lists no storage", async () => {
    const cluster = await lab();
    cluster.warm = true;
    const vms = await Promise.all(
      [0, 1, 2, 3, 4, 5].map((index) => cluster.create(VM, { ...stopped, vmid: 100 + index, hastate: "stopped" })),
    );
    await cluster.sim.settle();
    cluster.forget();
    await Promise.all(vms.map((vm) => vm.expectEmptyPlan()));
    expect(cluster.sim.requests.length).toBeLessThanOrEqual(vms.length + 4);
    expect(cluster.sim.requests.filter(({ path }) => path.includes("storage"))).toEqual([]);
  });
});

describe("access and versions", () => {
  it("needs no more than the privileges of what is written, and names root's own login at plan", async () => {
    const cluster = await lab();
    Object.assign(
      cluster.env,
      await tokenWith(cluster.sim, { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser" }),
    );
    await (await cluster.create(VM, { ...clone, vmid: 101, cpu: [{ cores: 2 }] })).expectEmptyPlan();
    const ct = await cluster.create(LXC, { ...container, features: [{ nesting: true, fuse: false }] });
    expect((await cluster.server.config()).features).toBe("nesting=1");
    const bind = { key: "0", slot: 0, mp: "/data", storage: "/srv/data", size: "1G" };
    expect((await ct.planFailing({ ...ct.config, mountpoint: [bind] })).text).toMatch(
      /Only root@pam can change mountpoint\[0\]/,
    );
  });

  it("keeps a password out of errors and logs", async () => {
    const cluster = await lab({ env: { TF_LOG: "TRACE" } });
    cluster.sim.faults.add({
      kind: "error",
      params: { cipassword: "marker-secret" },
      message: "cannot take marker-secret",
    });
    const { text } = await cluster.resource(VM).applyFailing({ ...clone, cipassword: "marker-secret" });
    expect(text).toMatch(/cannot take/);
    expect(text + cluster.log.join()).not.toContain("marker-secret");
  });

  it("works on version 8, and keeps a sub-option that it has no argument for", async () => {
    const cluster = await lab({ pve: 8 });
    const vm = await cluster.create(VM, { ...stopped, network: [card(0)] });
    await cluster.server.set({ net0: `${(await cluster.server.config()).net0},trunks=5` });
    await vm.apply({ ...stopped, network: [card(0, { tag: 9 })] });
    expect(parts((await cluster.server.config()).net0)).toMatchObject({ trunks: "5", tag: "9" });
    const network = { id: "net0", name: "eth0", bridge: "vmbr0" };
    const ct = await cluster.create(GUEST, { ...newer, guest_id: 101, network: [network] });
    await ct.expectEmptyPlan();
    expect((await ct.planFailing({ ...ct.config, network: [{ ...network, host_managed: true }] })).text).toMatch(
      /needs Proxmox VE 9.1/,
    );
  });
});
