// The kinds of fault that bpg has, in its own syntax.
import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import {
  ARCHIVE,
  allGuests,
  asRoot,
  cloudInitSlots,
  KEY,
  keysLike,
  makeTemplate,
  parts,
  powerCalls,
  tokenWith,
  volumes,
} from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";
import { address, CLONE, FROM_ARCHIVE, lab, STOPPED } from "./support.ts";

const disk = (slot: string, size: number, more = {}) => ({ interface: slot, size, ...more });
const mount = (path: string, size: string) => ({ volume: "local-lvm", path, size });
const AGENT = { agent: [{ enabled: true }] };

describe("plans that lie", () => {
  it("settles tags, descriptions, MACs, pinned machine types and the order of disks", async () => {
    const { vm, container, writesOf } = await lab();
    const settings = { ...STOPPED, tags: ["Web", "db", "app"], description: "one \r\ntwo\n" };
    const disks = [disk("virtio0", 1), disk("scsi10", 1), disk("scsi2", 1)];
    const windows = { operating_system: [{ type: "win11" }], hotplug: "usb,disk" };
    const guests = [
      await vm({ ...settings, ...windows, disk: disks, network_device: [{ mac_address: "bc:24:11:aa:bb:0c" }] }),
      await vm({ ...settings, ...windows, machine: "q35" }),
      await container(settings),
    ];
    const settled = async () => {
      for (const guest of guests) await guest.expectEmptyPlan({ ...guest.config, tags: ["APP", "web", "db"] });
      await guests[0].expectEmptyPlan({ ...guests[0].config, disk: disks.toReversed() });
    };
    expect(await writesOf(settled)).toEqual([]);
  });

  it("creates on another node while the cluster's list hides the guest", async () => {
    const { sim, vm } = await lab();
    const body = JSON.stringify({ data: await sim.call("GET", "/cluster/resources") });
    sim.faults.add({ kind: "reply", path: "/cluster/resources", body, times: 1000 });
    const guest = await vm({ node_name: "pve2" });
    expect(guest.state).toMatchObject({ id: "100", vm_id: 100, node_name: "pve2", started: true });
    await guest.expectEmptyPlan();
  });

  it("removes the last cards, ports and settings", async () => {
    const { vm, container, on, edit } = await lab();
    const cloudInit = { initialization: [{ dns: [{ domain: "a.example" }], ...address("dhcp") }] };
    const guest = await vm({
      network_device: [{}, {}],
      serial_device: [{}],
      cdrom: [{ file_id: "none" }],
      ...cloudInit,
    });
    await edit(guest, { network_device: null, serial_device: null, cdrom: null, initialization: null });
    expect(keysLike(await on(guest).config(), /^(?:net|serial|ide|ipconfig|search)/)).toEqual([]);
    expect([guest.state.network_device, guest.state.mac_addresses]).toEqual([[], []]);
    const box = await container({
      unprivileged: true,
      features: [{ nesting: true }],
      network_interface: [{ name: "eth0" }],
    });
    await edit(box, { features: null, network_interface: null });
    expect(keysLike(await on(box).config(), /^(?:net|features)/)).toEqual([]);
  });

  it("leaves a slot empty for a device that is not enabled", async () => {
    const { vm, container, on, edit } = await lab();
    const switched = (enabled: boolean) => ({
      network_device: [{ enabled }, {}],
      watchdog: [{ enabled }],
      audio_device: [{ enabled }],
    });
    const guest = await vm({ ...STOPPED, ...switched(false) });
    const devices = async (of = guest) => keysLike(await on(of).config(), /^(?:net|watchdog|audio)/);
    expect([await devices(), (await guest.expectEmptyPlan()).text]).toEqual([
      ["net1"],
      expect.stringContaining("enabled is deprecated"),
    ]);
    await edit(guest, switched(true));
    expect(await devices()).toEqual(["audio0", "net0", "net1", "watchdog"]);
    await edit(guest, switched(false));
    expect(await devices()).toEqual(["net1"]);
    const box = await container({
      ...STOPPED,
      network_interface: [{ name: "eth0", enabled: false }, { name: "eth1" }],
    });
    await box.expectEmptyPlan();
    expect(await devices(box)).toEqual(["net1"]);
  });

  it("keeps to its plan when values are known only at apply", async () => {
    const { cluster, vm, on } = await lab();
    const config = (size, snippet, bridge) => ({
      ...STOPPED,
      ...CLONE,
      disk: [disk("scsi0", size)],
      network_device: [{ bridge }],
      initialization: [{ user_data_file_id: snippet }],
    });
    const known = config(20, "local:snippets/user.yaml", "vmbr1");
    const guest = cluster.resource(VM);
    await guest.apply(known, { atPlan: config(UNKNOWN, UNKNOWN, UNKNOWN) });
    await guest.apply(config(30, null, "vmbr0"), {
      atPlan: { ...known, disk: UNKNOWN, network_device: UNKNOWN, initialization: UNKNOWN },
    });
    expect(parts((await on(guest).config()).scsi0).size).toBe("30G");
    await guest.expectEmptyPlan();
    const imported = await cluster.import(VM, (await vm(known)).state.id);
    await imported.apply(known, { atPlan: config(20, UNKNOWN, "vmbr1") });
    await imported.expectEmptyPlan();
  });
});

describe("losing data", () => {
  it("adds, grows and moves a VM's disks, and edits its user data, in place", async () => {
    const { vm, on, edit } = await lab();
    const guest = await vm({ disk: [disk("scsi0", 1)], initialization: [{}] });
    await edit(guest, {
      disk: [disk("scsi0", 2, { datastore_id: "shared1" }), { interface: "scsi1" }],
      efi_disk: [{}],
      tpm_state: [{}],
      initialization: [{ interface: "sata1", user_data_file_id: "local:snippets/user.yaml" }],
    });
    const config = await on(guest).config();
    expect([
      parts(config.scsi0).size,
      parts(config.scsi1).size,
      parts(config.tpmstate0).version,
      cloudInitSlots(config),
    ]).toEqual(["2G", "8G", "v2.0", ["sata1"]]);
    expect(`shared1:${guest.state.disk[0].path_in_datastore}`).toBe(parts(config.scsi0)[""]);
  });

  it("grows, adds and deletes mount points, each keeping its own volume", async () => {
    const { container, on, edit } = await lab();
    const guest = await container({ mount_point: [mount("/a", "1G"), mount("/b", "10G")] });
    const { mp0, mp1 } = await on(guest).config();
    expect((await edit(guest, { mount_point: [mount("/b", "20G")] })).text).toContain(
      "mp0 of container 100 (CT100) will be detached",
    );
    await edit(guest, {
      mount_point: [mount("/c", "1G"), mount("/b", "20G")],
      disk: [{ datastore_id: "local-lvm", size: 6 }],
    });
    const after = await on(guest).config();
    expect([parts(after.mp1), after.unused0, parts(after.mp0).mp]).toEqual([
      { ...parts(mp1), size: "20G" },
      parts(mp0)[""],
      "/c",
    ]);
    expect(guest.state.mount_point[1].path_in_datastore).toBe(parts(mp1)[""]);
    expect((await guest.planFailing({ ...guest.config, disk: [{ size: 5 }] })).text).toContain(
      "cannot shrink from 6G to 5G",
    );
  });

  it("detaches only the disk that goes, and refuses to shrink", async () => {
    const { vm, on, edit } = await lab();
    const guest = await vm({ ...STOPPED, disk: [disk("scsi0", 8), disk("scsi1", 2), disk("scsi2", 3)] });
    const { scsi0, scsi1, scsi2 } = await on(guest).config();
    await edit(guest, { disk: [disk("scsi0", 8), disk("scsi2", 3)] });
    expect(await on(guest).config()).toMatchObject({ scsi0, scsi2, unused0: parts(scsi1)[""] });
    expect((await guest.planFailing({ ...STOPPED, disk: [disk("scsi0", 4)] })).text).toContain(
      "cannot shrink from 8G to 4G",
    );
  });

  it("lets a card keep its MAC when the one before it goes", async () => {
    const { vm, container, on, edit } = await lab();
    const guest = await vm({ network_device: [{ vlan_id: 1 }, { vlan_id: 2 }] });
    const box = await container({ network_interface: [{ name: "eth0" }, { name: "eth1" }] });
    const before = [(await on(guest).config()).net1, (await on(box).config()).net1];
    await edit(guest, { network_device: [{ vlan_id: 2 }] });
    await edit(box, { network_interface: [{ name: "eth1" }] });
    expect([(await on(guest).config()).net0, (await on(box).config()).net0]).toEqual(before);
  });

  it("attaches another VM's volume, leaves hand-made devices alone, and destroys neither", async () => {
    const { sim, vm, on, edit } = await lab();
    const data = await vm({ ...STOPPED, disk: [disk("scsi0", 2)] });
    const { path_in_datastore } = data.state.disk[0];
    const guest = await vm({ ...STOPPED, disk: [{ interface: "scsi1", path_in_datastore }], network_device: [{}] });
    await on(guest).set({ scsi5: "local-lvm:1", net1: "virtio,bridge=vmbr1" });
    await guest.expectEmptyPlan();
    await edit(guest, { name: "edited" });
    expect(keysLike(await on(guest).config(), /^(?:scsi|net)\d/)).toEqual(["net0", "net1", "scsi1", "scsi5"]);
    await guest.destroy();
    expect(await volumes(sim)).toEqual([`pve local-lvm:${path_in_datastore}`]);
  });

  it("lets a clone keep all that its template has, until cards are named", async () => {
    const { sim, vm, on, edit } = await lab();
    const kept = {
      bios: "ovmf",
      memory: "4096",
      scsihw: "virtio-scsi-single",
      description: "golden",
      tags: "base",
      vga: "serial0",
    };
    await makeTemplate(sim, 9001, {
      ...kept,
      efidisk0: "local-lvm:1,efitype=4m",
      scsi0: "local-lvm:20",
      net0: "virtio,bridge=vmbr0,tag=7",
      net1: "virtio,bridge=vmbr1",
    });
    const guest = await vm({
      ...STOPPED,
      clone: [{ vm_id: 9001, datastore_id: "shared1" }],
      efi_disk: [{}],
      disk: [{ interface: "scsi0" }],
    });
    await edit(guest, { name: "copy" });
    await guest.expectEmptyPlan({ ...guest.config, clone: null });
    const config = await on(guest).config();
    expect([config, config.efidisk0, parts(config.scsi0).size]).toEqual([
      expect.objectContaining(kept),
      expect.stringContaining("efitype=4m"),
      "20G",
    ]);
    expect(guest.state.network_device.map(({ vlan_id }) => vlan_id)).toEqual([7, 0]);
    await edit(guest, { network_device: [] });
    expect(keysLike(await on(guest).config(), /^net/)).toEqual([]);
    const linked = await vm({ ...STOPPED, clone: [{ vm_id: 9001, full: false }], network_device: [{}] });
    expect(keysLike(await on(linked).config(), /^net/)).toEqual(["net0"]);
    expect(
      sim.requests
        .filter(({ path }) => path.endsWith("/clone"))
        .map(({ params }) => `${params.full} ${params.storage}`),
    ).toEqual(["1 shared1", "0 undefined"]);
    await edit(linked, { network_device: null });
    expect(keysLike(await on(linked).config(), /^net/)).toEqual([]);
  });

  it("gives a cloned container's inherited card an address, and takes only that away", async () => {
    const { sim, cluster, on, edit } = await lab();
    await makeTemplate(
      sim,
      9001,
      { ostemplate: ARCHIVE, rootfs: "local-lvm:8", unprivileged: 1, net0: "name=eth0,bridge=vmbr1" },
      "pve",
      "lxc",
    );
    const guest = await cluster.create(CONTAINER, {
      ...STOPPED,
      clone: [{ vm_id: 9001 }],
      initialization: [address("192.0.2.9/24")],
    });
    expect(parts((await on(guest).config()).net0)).toMatchObject({ bridge: "vmbr1", ip: "192.0.2.9/24" });
    await edit(guest, { initialization: null });
    expect((await on(guest).config()).net0).toMatch(/^name=eth0,bridge=vmbr1,hwaddr=[^,]+,type=veth$/);
  });

  it("writes nothing when the original configuration follows an import", async () => {
    const { sim, cluster, vm, container, writesOf } = await lab();
    await sim.call("POST", "/pools", { poolid: "web" });
    const account = { user_account: [{ password: "hunter22", keys: [KEY] }] };
    const made = [
      await vm({ ...CLONE, ...AGENT, pool_id: "web", stop_on_destroy: true, initialization: [account] }),
      await vm({
        disk: [disk("scsi0", 1, { import_from: "local:import/tiny.qcow2" })],
        cdrom: [{ interface: "ide2", file_id: "none" }],
      }),
      await container({
        pool_id: "web",
        unprivileged: true,
        mount_point: [mount("/a", "1G")],
        initialization: [account],
      }),
    ];
    expect((await allGuests(sim)).map(({ pool }) => pool)).toEqual(["web", undefined, "web"]);
    for (const { type, state, config } of made) {
      const again = await cluster.import(type, `pve/${state.id}`);
      expect(await writesOf(() => again.apply(config))).toEqual([]);
      await again.expectEmptyPlan();
    }
  });

  it("replaces a guest only for another VMID, source or privilege", async () => {
    const { sim, vm, container, on, edit } = await lab();
    await sim.call("POST", "/pools", { poolid: "web" });
    const [guest, box] = [await vm({ ...STOPPED, ...CLONE }), await container(STOPPED)];
    const action = async (of, change: object) => (await of.plan({ ...of.config, ...change })).action;
    expect([
      await action(guest, { vm_id: 555 }),
      await action(guest, { clone: [{ vm_id: 9001 }] }),
      await action(box, { unprivileged: true }),
      await action(box, { operating_system: [{ template_file_id: "local:vztmpl/other.tar.gz" }] }),
      await action(guest, { vm_id: -1 }),
      await action(guest, { clone: [{ vm_id: 9000, retries: 3, node_name: "pve" }] }),
    ]).toEqual(["replace", "replace", "replace", "replace", "none", "update"]);
    for (const each of [guest, box]) {
      await edit(each, { pool_id: "web" });
      expect((await on(each).row()).pool).toBe("web");
      await edit(each, { pool_id: null, template: true, started: null });
      expect([(await on(each).row()).pool, (await on(each).config()).template]).toEqual([undefined, 1]);
    }
  });
});

describe("inside the guest", () => {
  it("keeps the template's cloud-init drive and the keys intact, and rotates the password", async () => {
    const { sim, vm, on, edit } = await lab();
    await makeTemplate(sim, 9001, { scsi0: "local-lvm:2", ide0: "local-lvm:cloudinit" });
    const account = (password: string | null) => ({
      initialization: [{ user_account: [{ password, keys: [`${KEY} card:12 34+x\r\n${KEY} two\n\n`] }] }],
    });
    const guest = await vm({ ...STOPPED, clone: [{ vm_id: 9001 }], ...account(null) });
    const config = await on(guest).config();
    expect([cloudInitSlots(config), decodeURIComponent(config.sshkeys), config.cipassword]).toEqual([
      ["ide0"],
      `${KEY} card:12 34+x\n${KEY} two`,
      undefined,
    ]);
    for (const password of ["first", "second", null]) await edit(guest, account(password));
    expect(sim.requests.filter(({ params }) => params.cipassword)).toHaveLength(2);
    expect((await on(guest).config()).cipassword).toBeUndefined();
  });

  it("adds cloud-init to an imported VM beside its CD-ROM, and refuses an address with no prefix", async () => {
    const { sim, cluster, on } = await lab();
    const hardware = {
      cores: 4,
      bios: "ovmf",
      ide2: "local:iso/tiny.iso,media=cdrom",
      scsi0: "local-lvm:4,discard=on",
      net0: "virtio,bridge=vmbr1",
    };
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 300, ...hardware });
    const guest = await cluster.import(VM, "pve/300");
    const { digest, boot, ...before } = await on(guest).config();
    const config = (ip: string) => ({ ...STOPPED, disk: [{ interface: "scsi0" }], initialization: [address(ip)] });
    expect((await guest.planFailing(config("192.0.2.5"))).text).toMatch(/ipv4\[0\]\.address.*\n.*no prefix length/);
    await guest.apply(config("192.0.2.5/24"));
    expect(await on(guest).config()).toMatchObject({
      ...before,
      ipconfig0: "ip=192.0.2.5/24",
      ide0: expect.stringContaining("cloudinit"),
    });
    await guest.expectEmptyPlan();
  });

  it("waits for the card's own address, and never in a refresh", async () => {
    const { sim, vm, container } = await lab();
    sim.faults.behave("*", { dhcpMs: 8000, interfaces: { docker0: "172.17.0.1/16" } });
    const guest = await vm({ ...CLONE, ...AGENT, initialization: [address("dhcp")] });
    const { ipv4_addresses, mac_addresses, network_device, network_interface_names } = guest.state;
    const card = mac_addresses.indexOf(network_device[0].mac_address);
    expect([ipv4_addresses[network_interface_names.indexOf("lo")], ipv4_addresses[card]]).toEqual([
      ["127.0.0.1"],
      [expect.stringMatching(/^(?!169)\d/)],
    ]);
    const box = await container({ network_interface: [{ name: "eth0" }], initialization: [address("dhcp")] });
    expect(box.state.ipv4.eth0).toMatch(/^\d+\./);
    sim.faults.behave("*", { agent: "dead" });
    sim.requests.length = 0;
    expect((await guest.expectEmptyPlan()).prior.ipv4_addresses).toEqual(ipv4_addresses);
    expect(sim.requests.filter(({ path }) => path.includes("/agent/"))).toHaveLength(1);
    const silent = (agent: object) => ({
      node_name: "pve",
      network_device: [{}],
      agent: [{ enabled: true, ...agent }],
    });
    expect((await guest.driver.resource(VM).apply(silent({ timeout: "50ms" }))).text).toContain("did not report");
    expect((await guest.driver.resource(VM).apply(silent({ wait_for_ip: [{ disabled: true }] }))).text).not.toContain(
      "report",
    );
  });

  it("restarts only when needed, allowed and announced", async () => {
    const { sim, vm, on, edit } = await lab();
    const guest = await vm({ reboot: true });
    expect(powerCalls(sim)).toEqual(["start", "reboot"]);
    sim.requests.length = 0;
    expect((await edit(guest, { tags: ["a"] })).warnings).toEqual([]);
    expect((await edit(guest, { cpu: [{ cores: 2 }], reboot_after_update: false })).text).toContain(
      "will need a restart",
    );
    expect([await on(guest).pending(), powerCalls(sim)]).toEqual([["cores"], []]);
    expect((await edit(guest, { reboot_after_update: true })).text).toContain("will be restarted");
    expect([await on(guest).pending(), powerCalls(sim)]).toEqual([[], ["reboot"]]);
  });

  it("follows started, and never starts a template", async () => {
    const { sim, vm, on, edit } = await lab();
    await (await vm({ template: true })).expectEmptyPlan();
    const guest = await vm(STOPPED);
    expect(powerCalls(sim)).toEqual([]);
    await on(guest).call("POST", "/status/start");
    // What the engine hands on under `ignore_changes = [started]`.
    await edit(guest, { started: true, description: "edited" });
    expect(powerCalls(sim)).toEqual([]);
    await edit(guest, { started: false });
    expect(await on(guest).status()).toBe("stopped");
  });
});

describe("clusters", () => {
  it("leaves a moved guest where it is, and migrates when told to", async () => {
    const { sim, vm, container, on, edit, writesOf } = await lab();
    const guests = [await vm({ disk: [disk("scsi0", 1)] }), await container()];
    await on(guests[0]).call("POST", "/migrate", { target: "pve2", online: 1, "with-local-disks": 1 });
    await on(guests[1]).call("POST", "/migrate", { target: "pve2", restart: 1 });
    for (const guest of guests) {
      expect((await guest.expectEmptyPlan()).text).toContain("moved from pve to pve2");
      const calls = await writesOf(() => edit(guest, { description: "edited" }));
      expect([calls, guest.state.node_name]).toEqual([[expect.stringContaining("/nodes/pve2/")], "pve2"]);
    }
    await edit(guests[0], { migrate: true });
    await edit(guests[1], { node_name: "pve3" });
    expect(await volumes(sim)).toEqual(["pve local-lvm:vm-100-disk-0", "pve3 local-lvm:vm-101-disk-0"]);
  });

  it("clones across nodes and in parallel, through failing polls", async () => {
    const { sim, cluster, vm } = await lab();
    await makeTemplate(sim, 9001, { scsi0: "local-lvm:2" });
    for (const kind of ["596", "599"] as const) sim.faults.add({ kind, path: "*/tasks/*/status" });
    const guests = await Promise.all(
      [1, 2, 3].map(() => vm({ ...STOPPED, node_name: "pve2", clone: [{ vm_id: 9001 }] })),
    );
    expect(await volumes(sim)).toEqual([100, 101, 102].map((id) => `pve2 local-lvm:vm-${id}-disk-0`));
    await guests[0].expectEmptyPlan();
    sim.faults.add({ kind: "task-error", path: "*/status/start", message: "no KVM", times: 9 });
    const failed = cluster.resource(VM);
    await failed.applyFailing({ node_name: "pve", disk: [disk("scsi0", 1)] });
    await failed.destroy();
    expect(await allGuests(sim)).toHaveLength(3);
  });

  it("tells gone from unreachable from forbidden", async () => {
    const { sim, cluster, vm, on } = await lab();
    Object.assign(cluster.env, await tokenWith(sim, { "/": "Administrator" }));
    const [gone, far, hidden] = [await vm(STOPPED), await vm({ ...STOPPED, node_name: "pve2" }), await vm(STOPPED)];
    await on(gone).call("DELETE", "");
    sim.faults.setOnline("pve2", false);
    await sim.call("PUT", "/access/acl", { path: "/vms/102", roles: "NoAccess", users: "ci@pve" });
    expect((await gone.plan()).action).toBe("create");
    expect((await far.expectEmptyPlan()).text).toContain("pve2 cannot be reached");
    expect((await hidden.planFailing()).text).toContain("VM.Audit");
  });

  it("destroys a VM that ignores shutdown, and not one that is protected", async () => {
    const { sim, vm, on } = await lab();
    sim.faults.behave("*", { deaf: true });
    const [deaf, abrupt, safe] = [
      await vm({ timeout_shutdown_vm: 5 }),
      await vm({ stop_on_destroy: true, purge_on_destroy: false }),
      await vm({ protection: true }),
    ];
    sim.requests.length = 0;
    await deaf.destroy();
    await abrupt.destroy();
    expect((await safe.destroyFailing()).text).toContain("is protected");
    expect([powerCalls(sim), (await allGuests(sim)).length, await on(safe).status()]).toEqual([
      ["shutdown", "stop"],
      1,
      "running",
    ]);
    expect(sim.requests.filter(({ method }) => method === "DELETE").map(({ params }) => String(params.purge))).toEqual([
      "1",
      "0",
    ]);
  });
});

describe("access, versions and speed", () => {
  it("needs no root for plain guests, and says at plan what does", async () => {
    const { sim, cluster, vm, container } = await lab();
    Object.assign(
      cluster.env,
      await tokenWith(sim, { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser" }),
    );
    const guest = await vm({ cpu: [{}], memory: [{}], network_device: [{}], disk: [disk("scsi0", 1)] });
    const box = await container({
      unprivileged: true,
      features: [{}],
      initialization: [{ user_account: [{ password: "MARKER-secret" }] }],
    });
    expect(sim.requests.filter(({ params }) => "features" in params)).toEqual([]);
    const bind = { ...box.config, mount_point: [{ volume: "/mnt/srv", path: "/srv" }] };
    expect((await box.planFailing(bind)).text).toMatch(/mount_point\[0\].*\n.*root@pam with its password/);
    expect(
      (await guest.planFailing({ ...guest.config, hostpci: [{ device: "hostpci0", id: "01:00.0" }] })).text,
    ).toContain("resource mapping");
    Object.assign(cluster.env, asRoot(sim));
    await box.apply(bind);
    await box.expectEmptyPlan();
    sim.faults.add({ kind: "error", path: "*/101/config", method: "PUT", message: "refused MARKER-secret" });
    expect((await box.applyFailing({ ...bind, description: "x" })).text + cluster.log.join()).not.toContain("MARKER");
  });

  it("runs on Proxmox 8, keeps options that it has no attribute for, and names what is too new", async () => {
    const { cluster, vm, container, on, edit } = await lab({ pve: 8 });
    const guest = await vm({ ...STOPPED, cpu: [{ type: "EPYC-Milan-v2" }], disk: [disk("scsi0", 1)] });
    await on(guest).set({ scsi0: `${(await on(guest).config()).scsi0},wwn=0x5000c50015ea71ad` });
    await edit(guest, { disk: [disk("scsi0", 1, { ssd: true })] });
    expect(parts((await on(guest).config()).scsi0)).toMatchObject({ ssd: "1", wwn: "0x5000c50015ea71ad" });
    await (await container({ network_interface: [{ name: "eth0" }], initialization: [{}] })).expectEmptyPlan();
    const tooNew = { ...STOPPED, ...FROM_ARCHIVE, environment_variables: { A: "1" } };
    expect((await cluster.resource(CONTAINER).planFailing(tooNew)).text).toContain(
      "environment_variables needs Proxmox VE 9.1",
    );
  });

  it("plans a VM with one request of its own, and lists no storage", async () => {
    const { sim, vm } = await lab();
    const guest = await vm({ ...STOPPED, ...CLONE, disk: [disk("scsi0", 20)], efi_disk: [{}] });
    sim.requests.length = 0;
    await guest.expectEmptyPlan();
    expect(sim.requests.map(({ path }) => path).filter((path) => /100|storage/.test(path))).toEqual([
      "/nodes/pve/qemu/100/pending",
    ]);
  });

  it.each([
    [{ disk: [disk("scsi0", 1), disk("SCSI0", 1)] }, "disk[0].interface names scsi0 too"],
    [{ disk: [disk("nvme0", 1)] }, "is not a slot"],
    [{ cdrom: [{ interface: "ide2" }], initialization: [{ interface: "ide2" }] }, "names that slot too"],
    [{ initialization: [{ user_account: [{ keys: ["~/.ssh/id.pub"] }] }] }, "not an OpenSSH public key"],
    [{ name: "web_1" }, 'such as "web-1"'],
    [{ memory: [{ floating: 1024 }] }, "more than dedicated"],
    [{ network_device: [{ bridge: "vmbr0,tag=5" }] }, "cannot store a comma"],
  ])("refuses %j at plan", async (config, message) => {
    const { cluster } = await lab();
    expect((await cluster.resource(VM).planFailing({ ...STOPPED, ...config })).text).toContain(message);
  });
});
