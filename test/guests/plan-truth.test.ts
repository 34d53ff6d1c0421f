// An apply does what its plan showed and no more, and a plan shows all that the apply will do.
import { describe, expect, it } from "vitest";
import { isKnown, UNKNOWN, unknownPaths } from "../../src/schema/values.ts";
import { CONTAINERS, VMS } from "../reliability/dialects.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, KEY, makeTemplate, onServer, parts, powerCalls, writes } from "../support/guests.ts";

const VM = "proxmox_vm";
const DISK = { storage: "local-lvm", size: "1G" };
const BASE = { vm_id: 200, node: "pve" };
const STALE = /is not as the plan found it.*Plan again/s;

async function lab(config: object, type = VM) {
  const cluster = await driver({ timeScale: 0.0001 });
  const guest = await cluster.create(type, config);
  cluster.sim.requests.length = 0;
  return { cluster, sim: cluster.sim, guest, server: onServer(cluster.sim, /\d+$/.exec(guest.state.id)[0]) };
}

describe("a stale plan", () => {
  it.each([...VMS, ...CONTAINERS.filter(({ type }) => type !== "proxmox_lxc")])(
    "starts no $type that was stopped since",
    async ({ type, blank }) => {
      const config = blank({ name: "web", node: "pve", running: true });
      const { sim, guest, server } = await lab(config, type);
      const edited = { ...config, description: "notes" };
      const between = () => server.call("POST", "/status/stop");
      expect((await guest.applyFailing(edited, { between })).text).toMatch(STALE);
      expect([writes(sim), await server.status()]).toEqual([[], "stopped"]);

      expect((await guest.apply(edited)).text).toMatch(/will be started/);
      await guest.expectEmptyPlan();
    },
  );

  it("neither undoes an edit that it did not see nor restarts for it", async () => {
    const { sim, guest, server } = await lab({ ...BASE, memory: 128 });
    const between = () => server.set({ memory: 256 });
    const { text } = await guest.applyFailing({ ...BASE, memory: 128, description: "notes" }, { between });
    expect(text).toMatch(/change memory/);
    expect(writes(sim)).toEqual([]);
  });

  it("goes on when only what it does not manage has changed", async () => {
    const { guest, server } = await lab(BASE);
    await guest.apply({ ...BASE, description: "notes" }, { between: () => server.set({ tags: "theirs" }) });
    expect(await server.config()).toMatchObject({ description: "notes", tags: "theirs" });
  });

  it("deletes only the disk that it named", async () => {
    const config = { ...BASE, power: "stopped", on_disk_removal: "delete" };
    const { sim, guest, server } = await lab({ ...config, disks: { scsi0: DISK, scsi1: DISK } });
    const between = () => server.call("POST", "/config", { scsi1: "local-lvm:2" });
    const { text } = await guest.applyFailing({ ...config, disks: { scsi0: DISK } }, { between });
    expect(text).toMatch(/delete scsi1 \(local-lvm:vm-200-disk-2\)/);
    expect(writes(sim)).toEqual([]);
  });

  it("does not carry out, by its restart, a change that became pending since", async () => {
    const { sim, guest, server } = await lab({ ...BASE, memory: 128 });
    const between = () => server.set({ bios: "ovmf" });
    expect((await guest.applyFailing({ ...BASE, memory: 256 }, { between })).text).toMatch(STALE);
    expect(writes(sim)).toEqual([]);
    expect((await guest.apply()).text).toMatch(/will be restarted.*pending for: bios/s);
  });
});

describe("an unknown input", () => {
  const stopped = { ...BASE, power: "stopped" };

  it("makes a removal a possible deletion", async () => {
    const { guest } = await lab({ ...stopped, disks: { scsi0: DISK, scsi1: DISK } });
    const policy = await guest.plan({ ...stopped, disks: { scsi0: DISK }, on_disk_removal: UNKNOWN });
    expect(policy.text).toMatch(/scsi1 of VM 200 may be deleted/);
    const map = await guest.plan({ ...stopped, disks: UNKNOWN, on_disk_removal: "delete" });
    expect(map.warnings.map(({ summary }) => summary)).toEqual([
      "scsi0 of VM 200 may be deleted",
      "scsi1 of VM 200 may be deleted",
    ]);
  });

  it("makes a restart possible, and refuses none that may not be needed", async () => {
    const { guest } = await lab({ ...BASE, memory: 128 });
    const unmanaged = { ...BASE, power: "unmanaged", memory: 256 };
    expect((await guest.plan({ ...unmanaged, restart: UNKNOWN })).text).toMatch(/may be restarted/);
    expect((await guest.plan({ ...BASE, memory: 128, extra_config: UNKNOWN })).text).toMatch(/may be restarted/);
    const strict = { ...BASE, memory: 128, restart: "fail" };
    const plan = await guest.apply({ ...strict, disks: { scsi1: DISK } }, { atPlan: { ...strict, disks: UNKNOWN } });
    expect(plan.text).toMatch(/may need a restart/);
    expect(plan.text).not.toMatch(/ide\d/);
  });
});

describe("outputs", () => {
  const card = { ipv4: "192.0.2.10/24" };

  it.each([false, true])("stay known through a restart, with the agent %s", async (enabled) => {
    const config = { ...BASE, clone: { vm_id: 9000 }, agent: { enabled }, networks: { net0: card } };
    const { guest } = await lab({ ...config, memory: 512 });
    const plan = await guest.apply({ ...config, memory: 1024 });
    expect(plan.text).toMatch(/will be restarted/);
    expect(plan.changed).toEqual(["memory"]);
  });

  it.each([...VMS, ...CONTAINERS])("of $type stay known through a restart", async ({ type, blank }) => {
    const config = blank({ name: "web", node: "pve", running: true });
    const { guest } = await lab(config, type);
    const edit = {
      proxmox_vm: { memory: 1024 },
      proxmox_container: { time_zone: "UTC" },
      proxmox_virtual_environment_vm: { memory: [{ dedicated: 1024 }] },
      proxmox_virtual_environment_container: { console: [{ tty_count: 1 }] },
      proxmox_vm_qemu: { memory: 1024 },
      proxmox_lxc: { memory: 1024 },
      proxmox_lxc_guest: { dns: [{ searchdomain: "example.com" }] },
    }[type];
    expect(unknownPaths((await guest.apply({ ...config, ...edit })).planned)).toEqual([]);
    await guest.expectEmptyPlan();
  });

  it("turn unknown only for the card or disk that changes", async () => {
    const config = { ...BASE, networks: { net0: card }, disks: { scsi0: DISK } };
    const { guest } = await lab(config);
    const more = { ...config, networks: { net0: card, net1: {} }, disks: { scsi0: DISK, scsi1: DISK } };
    const { changed, planned } = await guest.apply(more);
    expect([planned.ipv4_address, planned.volumes.scsi0]).toEqual(["192.0.2.10", "local-lvm:vm-200-disk-0"]);
    expect(changed.filter((path) => /^(interfaces|volumes)/.test(path))).toEqual(["interfaces.net1", "volumes.scsi1"]);

    const readdressed = await guest.apply({ ...more, networks: { net0: { ipv4: "192.0.2.11/24" }, net1: {} } });
    expect([readdressed.planned.ipv4_address, isKnown(readdressed.planned.interfaces.net0.mac)]).toEqual([
      UNKNOWN,
      true,
    ]);
    expect(guest.state.ipv4_address).toBe("192.0.2.11");
  });

  it("keep the node of a pinned HA guest", async () => {
    const { sim, guest } = await lab({ ...BASE, memory: 128 });
    await sim.call("POST", "/cluster/ha/resources", { sid: "vm:200", state: "started" });
    expect((await guest.plan({ ...BASE, memory: 256 })).planned.current_node).toBe("pve");
  });
});

describe("what a guest is owed", () => {
  const settings = (more: object) => ({ ...BASE, cloud_init: { user: "ops", storage: "local-lvm", ...more } });
  const hashOf = async (server) =>
    /^password: .*/m.exec(await server.call("GET", "/cloudinit/dump", { type: "user" }))[0];

  it("includes the restart of an update that failed", async () => {
    const { sim, guest } = await lab(settings({ on_change: "restart" }));
    sim.faults.add({ kind: "error", path: "*/status/reboot", message: "refused" });
    await guest.applyFailing(settings({ on_change: "restart", user: "deploy" }));
    expect(powerCalls(sim)).toEqual(["reboot"]);

    expect((await guest.apply()).text).toMatch(/will be restarted.*cloud-init data/s);
    expect(powerCalls(sim)).toEqual(["reboot", "reboot"]);
    await guest.expectEmptyPlan();
  });

  it("includes the old password, when the edit that failed is undone", async () => {
    const config = settings({ on_change: "restart", password: "first-one" });
    const { sim, guest, server } = await lab(config);
    sim.faults.add({ kind: "error", path: "*/status/reboot", message: "refused" });
    await guest.applyFailing(settings({ on_change: "restart", password: "second-one" }));
    const failed = await hashOf(server);
    expect((await guest.apply(config)).text).toMatch(/password of VM 200 will be set/);
    expect(await hashOf(server)).not.toBe(failed);
    await guest.expectEmptyPlan();
  });

  it("includes a password that a rollback took back, and none that it kept", async () => {
    const config = (password: string) => ({ ...settings({ password }), power: "stopped" });
    const { guest, server } = await lab(config("first-one"));
    await server.call("POST", "/snapshot", { snapname: "before" });
    await server.call("POST", "/snapshot/before/rollback");
    await guest.expectEmptyPlan();

    await guest.apply(config("second-one"));
    await server.call("POST", "/snapshot/before/rollback");
    const old = await hashOf(server);
    expect((await guest.apply()).text).toMatch(/password of VM 200 will be set/);
    expect(await hashOf(server)).not.toBe(old);
    await guest.expectEmptyPlan();
  });

  it("includes a password that differs after an import", async () => {
    const config = (password: string) => ({ ...settings({ password }), power: "stopped" });
    const { cluster, server } = await lab(config("first-one"));
    const first = await hashOf(server);
    await (await cluster.import(VM, "200")).apply(config("first-one"));
    expect(await hashOf(server)).toBe(first);
    await (await cluster.import(VM, "200")).apply(config("second-one"));
    expect(await hashOf(server)).not.toBe(first);
  });
});

describe("an edited source", () => {
  const clone = (more: object) => ({ ...BASE, power: "stopped", clone: { vm_id: 9000 }, ...more });
  const archive = (more: object) => ({ ...BASE, power: "stopped", image: ARCHIVE, ssh_keys: [KEY], ...more });

  it("is refused until the configuration chooses", async () => {
    const { sim, guest, server } = await lab(clone({}));
    await makeTemplate(sim, 9001, { scsi0: "local-lvm:2" });
    const other = { clone: { vm_id: 9001 } };
    expect((await guest.planFailing(clone(other))).text).toMatch(/clone cannot be changed.*= true.*= false/s);
    expect((await guest.planFailing(clone({ ...other, replace_on_source_change: UNKNOWN }))).text).toMatch(
      /not known yet/,
    );
    expect((await guest.plan(clone({ ...other, replace_on_source_change: false }))).action).toBe("update");
    expect((await guest.apply(clone({ ...other, replace_on_source_change: true }))).action).toBe("replace");
    expect(parts((await server.config()).scsi0).size).toBe("2G");
    await guest.expectEmptyPlan();
  });

  it("is none when a default is spelled out, or the source is deleted", async () => {
    const { sim, guest } = await lab(clone({ replace_on_source_change: true }));
    await guest.apply(clone({ replace_on_source_change: true, clone: { vm_id: 9000, linked: false } }));
    await guest.apply(clone({ clone: null }));
    expect(writes(sim)).toEqual([]);
  });

  it.each([{ ssh_keys: null }, { ssh_keys: [`${KEY} other`] }, { password: "hunter22" }, { unprivileged: false }])(
    "of a container is %j",
    async (edit) => {
      const { guest } = await lab(archive({}), "proxmox_container");
      expect((await guest.planFailing(archive(edit))).text).toContain(`${Object.keys(edit)[0]} cannot be changed`);
    },
  );

  it("is refused in bpg's form too, with the same way out", async () => {
    const disk = (import_from: string) => [{ interface: "scsi0", datastore_id: "local-lvm", import_from }];
    const config = { node_name: "pve", started: false, disk: disk("local:import/tiny.qcow2") };
    const { sim, guest } = await lab(config, "proxmox_virtual_environment_vm");
    const edited = { ...config, disk: disk("local:import/other.qcow2") };
    expect((await guest.planFailing(edited)).text).toContain("disk[0].import_from cannot be changed");
    await guest.apply({ ...edited, replace_on_source_change: false });
    expect(writes(sim)).toEqual([]);
    await guest.expectEmptyPlan();
  });
});

describe("a replacement", () => {
  const config = (more: object) => ({
    ...BASE,
    power: "stopped",
    replace_on_source_change: true,
    clone: { vm_id: 9000 },
    ...more,
  });

  it.each([
    [{ clone: { vm_id: 9099 } }, /no VM or template with VMID 9099/],
    [{ vm_id: 201, networks: { net0: { bridge: "vmbr7" } } }, /no bridge "vmbr7"/],
    [{ vm_id: 9000, clone: null }, /9000/],
  ])("that cannot be made is warned of, and destroys nothing: %j", async (edit, why) => {
    const { sim, guest } = await lab(config({}));
    expect((await guest.plan(config(edit))).text).toMatch(why);
    const { errors } = await guest.applyFailing(config(edit));
    expect(errors[0].detail).toMatch(/VM 200 was not destroyed/);
    expect([writes(sim), guest.state.vm_id]).toEqual([[], 200]);
  });

  it("of a tainted guest is checked again when the template has gone since the plan", async () => {
    const { sim, guest } = await lab(config({}));
    guest.tainted = true;
    const between = () => sim.call("DELETE", "/nodes/pve/qemu/9000");
    expect((await guest.applyFailing(config({}), { between })).text).toMatch(/was not destroyed/);
    expect(writes(sim)).toEqual([]);
  });

  it("goes ahead when the same run makes what is missing", async () => {
    const { cluster, sim, guest } = await lab(config({}));
    cluster.warm = true;
    await cluster.resource(VM).plan({ vm_id: 9001, template: true });
    const edited = config({ clone: { vm_id: 9001 } });
    const plan = await guest.plan(edited);
    expect(plan.warnings).toMatchObject([{ summary: expect.stringMatching(/disks of VM 200.* will be deleted/) }]);
    const { diagnostics } = await (await cluster.start()).delete(VM, guest.state, { private: plan.private });
    expect([diagnostics, writes(sim)]).toEqual([[], ["DELETE /nodes/pve/qemu/200"]]);
  });

  it("of a tainted guest spares a stranger, although the engine passes no private data", async () => {
    const { sim, guest, server } = await lab(config({}));
    guest.tainted = true;
    await server.call("DELETE", "");
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 200, name: "stranger" });
    expect((await guest.applyFailing(config({}), { refresh: false })).text).toMatch(
      /not the one that this resource manages/,
    );
    expect((await server.config()).name).toBe("stranger");
  });
});

describe("one plan", () => {
  it("reports the mistakes in single attributes and between them", async () => {
    const vm = (await driver()).resource(VM);
    const { text } = await vm.planFailing({
      name: "web_1",
      networks: { net0: { ipv4: "dhcp", gateway4: "192.0.2.1" } },
    });
    expect(text).toMatch(/web_1.*gateway/s);
  });

  it("reports what the differ and the server each refuse", async () => {
    const config = { ...BASE, power: "stopped", disks: { scsi0: { ...DISK, size: "2G" } } };
    const { guest } = await lab(config);
    const wrong = {
      ...config,
      qemu_args: "-S",
      disks: { scsi0: DISK, scsi1: { ...DISK, storage: "local" } },
      networks: { net0: { bridge: "a,b" } },
    };
    const { errors } = await guest.planFailing(wrong);
    expect(errors.map(({ path }) => path?.join(".")).sort()).toEqual([
      "disks.scsi0.size",
      "disks.scsi1.storage",
      "networks.net0.bridge",
      "qemu_args",
    ]);
  });

  it("says that a rename gives inline data a new instance ID", async () => {
    const config = (name: string) => ({ ...BASE, name, cloud_init: { user_data: "#cloud-config\n{}\n" } });
    const { guest } = await lab(config("web"));
    expect((await guest.apply(config("www"))).text).toMatch(/cloud-init changes.*SSH host keys/s);
    await guest.expectEmptyPlan();
  });
});

it("puts a clone on a storage that only its own node has", async () => {
  const cluster = await driver({ timeScale: 0.0001 });
  const fast = { storage: "fast", type: "lvmthin", vgname: "fast", thinpool: "data", content: "images", nodes: "pve2" };
  await cluster.sim.call("POST", "/storage", fast);
  const vm = await cluster.create(VM, {
    vm_id: 200,
    node: "pve2",
    power: "stopped",
    clone: { name: "debian", storage: "fast" },
  });
  expect((await onServer(cluster.sim, 200).config()).scsi0).toMatch(/^fast:/);
  await vm.expectEmptyPlan();
});

describe("private data", () => {
  it("of a newer Drover, or damaged, is an error", async () => {
    const { sim, guest } = await lab({ ...BASE, power: "stopped" });
    const whole = guest.private;
    guest.private = { ...whole, versions: { guest: 2 } };
    expect((await guest.destroyFailing()).text).toMatch(/written by a newer Drover/);
    guest.private = { ...whole, guest: { ...whole.guest, owned: "all" } };
    expect((await guest.destroyFailing()).text).toMatch(/private data in the state is damaged/);
    expect(writes(sim)).toEqual([]);
  });
});
