// The kinds of fault that bpg has, in its own syntax: inside the guest, in clusters, and with access.
import { describe, expect, it } from "vitest";
import {
  allGuests,
  asRoot,
  cloudInitSlots,
  KEY,
  makeTemplate,
  parts,
  powerCalls,
  tokenWith,
  volumes,
} from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";
import { AGENT, address, CLONE, disk, FROM_ARCHIVE, lab, STOPPED } from "./support.ts";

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

  it("settles in one apply what is added to an imported container", async () => {
    const { cluster, container, on, edit } = await lab();
    const cards = { network_interface: [{ name: "eth0" }, { name: "eth1" }] };
    const made = await container({ ...STOPPED, ...cards, initialization: [{ dns: [{ servers: ["192.0.2.53"] }] }] });
    const guest = await cluster.import(CONTAINER, made.state.id);
    await edit(guest, { ...STOPPED, ...cards, initialization: [{ dns: [{ server: "192.0.2.54" }] }] });
    expect((await on(guest).config()).nameserver).toBe("192.0.2.54");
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
    guest.ignored = ["started"];
    await edit(guest, { description: "edited" });
    expect(powerCalls(sim)).toEqual([]);
    guest.ignored = [];
    await edit(guest, {});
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
