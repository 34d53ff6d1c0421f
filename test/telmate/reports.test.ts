// Configurations as Telmate's users write them, and the edits that they have come to grief on.
import { beforeAll, describe, expect, it } from "vitest";
import { UNKNOWN, type Values } from "../../src/schema/values.ts";
import { tofu } from "../support/engine.ts";
import { asRoot, cloudInitSlots, keysLike, onServer, parts } from "../support/guests.ts";
import { card, clone, container, disk, LXC, lab, stopped, VM } from "./support.ts";

let cluster: Awaited<ReturnType<typeof lab>>;
let vmid = 100;

beforeAll(async () => {
  cluster = await lab();
  Object.assign(cluster.env, asRoot(cluster.sim));
});

/** Applies each edit in turn to a new guest, and checks that it settles. */
async function after(type: string, base: Values, ...edits: Values[]) {
  const [guest, server] = [cluster.resource(type), onServer(cluster.sim, ++vmid)];
  let text = "";
  for (const edit of edits) ({ text } = await guest.apply({ ...base, vmid, ...edit }));
  await guest.expectEmptyPlan();
  return { guest, server, text, config: await server.config() };
}

const old = (size: string, more = {}) => ({ type: "scsi", storage: "local-lvm", size, ...more });
const disks = (...items: Values[]) => ({ disk: items });
const volume = (number: number) => `local-lvm:vm-${vmid}-disk-${number}`;
const off = { ...clone, power_state: "stopped" };

describe("blocks with no slot", () => {
  it("keep their disks when one goes and another is edited", async () => {
    const edits = [disks(old("1G"), old("2G"), old("3G")), disks(old("1G"), old("3G", { ssd: 1 }))];
    const { config } = await after(VM, stopped, ...edits);
    expect([parts(config.scsi2), config.unused0]).toMatchObject([{ "": volume(2), ssd: "1" }, volume(1)]);
  });

  it("grow the first disk when one of its old size is appended", async () => {
    const { config } = await after(VM, stopped, disks(old("1G")), disks(old("2G"), old("1G")));
    expect([parts(config.scsi0), parts(config.scsi1)]).toMatchObject([{ "": volume(0), size: "2G" }, { size: "1G" }]);
  });

  it("stay with their addresses", async () => {
    const [first, second] = [card(null), card(null, { bridge: "vmbr1" })];
    const both = { network: [first, second], ipconfig0: "ip=dhcp", ipconfig1: "ip=192.0.2.7/24" };
    const { config } = await after(VM, stopped, both, { network: [second], ipconfig0: both.ipconfig1 });
    expect([keysLike(config, /^(net|ipconfig)/), parts(config.net0).bridge]).toEqual([["ipconfig0", "net0"], "vmbr1"]);
  });

  it("find the devices of an imported VM", async () => {
    const devices = { scsi0: "local-lvm:1", virtio0: "local-lvm:2" };
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: ++vmid, ...devices });
    const vm = await cluster.import(VM, `pve/qemu/${vmid}`);
    await vm.expectEmptyPlan(disks(old("1G"), old("2G", { type: "virtio" })));
  });
});

describe("2.9's habits", () => {
  it("name a clone's volume ahead, leave texts empty, pass a disk through and add options to the model", async () => {
    const named = old("4G", { volume: `local-lvm:vm-${vmid + 1}-disk-0`, file: "" });
    const base = { ...off, ...disks(named, old("9G", { storage: "", volume: "/dev/sdb" })) };
    const { config } = await after(VM, base, { cpu_type: "host,flags=+aes" }, { cpu_type: "host,hidden=1" });
    expect([parts(config.scsi0), config.cpu]).toMatchObject([{ "": volume(0), size: "4G" }, "host,hidden=1"]);
    expect([parts(config.scsi1)[""], parts(config.scsi1).format]).toEqual(["/dev/sdb", undefined]);
  });

  it("cost a clone no drive when cloudinit_cdrom_storage goes", async () => {
    const { config } = await after(VM, off, { cloudinit_cdrom_storage: "local-lvm" }, {});
    expect(cloudInitSlots(config)).toEqual(["ide2"]);
  });
});

it("gives a running VM's boot slot to the cloud-init drive, and says what that costs", async () => {
  const edits = [disks(disk("ide0")), disks({ slot: "ide0", type: "cloudinit", storage: "local-lvm" })];
  const { config, text } = await after(VM, { target_node: "pve" }, ...edits);
  expect([cloudInitSlots(config), config.unused0]).toEqual([["ide0"], volume(0)]);
  expect(text).toMatch(/will be restarted.*out of the boot order/s);
});

it("keeps an HA member stopped", async () => {
  const { guest, server } = await after(VM, { ...stopped, hastate: "started" }, {});
  await cluster.sim.settle();
  await guest.expectEmptyPlan();
  expect(await server.status()).toBe("stopped");
});

it("moves a running HA member with its local disk", async () => {
  const base = { hastate: "started", ...disks(disk("scsi0")) };
  const { server } = await after(VM, base, { target_node: "pve" }, { target_node: "pve2" });
  expect([(await server.row()).node, await server.status()]).toEqual(["pve2", "running"]);
});

describe("a container's mount points", () => {
  const mount = (slot: number, mp: string, more = {}) => ({
    key: `${slot}`,
    slot,
    mp,
    storage: "local-lvm",
    size: "1G",
    ...more,
  });

  it("keep their data when they are renumbered, beside a bind mount of size 0", async () => {
    const bind = mount(5, "/host", { storage: "/srv/host", size: "0G" });
    const edits = [
      [mount(0, "/a"), mount(1, "/b"), bind],
      [mount(0, "/b"), bind],
    ].map((mountpoint) => ({ mountpoint }));
    const { config, text } = await after(LXC, container, ...edits);
    expect([parts(config.mp0), config.mp5]).toMatchObject([{ "": volume(2), mp: "/b" }, "/srv/host,mp=/host"]);
    expect(keysLike(config, /^unused/).map((key) => config[key])).toEqual([volume(1)]);
    expect(text).toMatch(/mp0 .* will be detached.*mp1 .* will move to mp0/s);
    expect(text).not.toMatch(/no effect|pins/);
  });

  it("change their slot and their storage in one apply", async () => {
    const edits = [mount(0, "/a"), mount(2, "/a", { storage: "shared1" })].map((each) => ({ mountpoint: [each] }));
    const { config } = await after(LXC, container, ...edits);
    expect([keysLike(config, /^(mp|unused)/), config.mp2]).toEqual([["mp2"], expect.stringMatching(/^shared1:/)]);
  });

  it("are replaced for an unknown container, unless only its node is unknown", async () => {
    const own = await lab();
    const ct = await own.create(LXC, container);
    const config = { container: ct.state.id, slot: 0, mp: "/data", storage: "local-lvm", size: "1G" };
    const mounted = await own.create("proxmox_lxc_disk", config);
    const atPlan = { ...config, container: UNKNOWN };
    expect((await mounted.plan(atPlan)).action).toBe("replace");

    own.warm = true;
    await ct.apply({ ...container, target_node: "pve2" }, { atPlan: { ...container, target_node: UNKNOWN } });
    expect((await mounted.apply({ ...config, container: ct.state.id }, { atPlan })).action).toBe("update");
    expect(keysLike(await own.server.config(), /^(mp|unused)/)).toEqual(["mp0"]);
    await mounted.expectEmptyPlan();
  });
});

it("has the engine ask for a one-time code with PM_OTP_PROMPT", async () => {
  const work = await tofu.workspace({ sim: cluster.sim, env: { PM_OTP_PROMPT: "1" } });
  const { text } = await work.planFailing('provider "proxmox" {}\nresource "proxmox_pool" "a" { poolid = "a" }');
  expect(text).toMatch(/"pm_otp" is required/);
});
