// The kinds of fault that bpg has, in its own syntax: plans that lie, and losing data.
import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import { ARCHIVE, allGuests, cloudInitSlots, KEY, keysLike, makeTemplate, parts, volumes } from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";
import { AGENT, address, CLONE, disk, lab, mount, STOPPED } from "./support.ts";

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
    const more = { ...guest.config, cdrom: [{ file_id: "none" }], disk: [disk("scsi0", 30, { speed: [{ read: 5 }] })] };
    await guest.apply(more, {
      atPlan: {
        ...more,
        cdrom: [{ interface: UNKNOWN, file_id: "none" }],
        disk: [{ ...more.disk[0], interface: UNKNOWN }],
      },
    });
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
