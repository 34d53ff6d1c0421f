// Each resource that the release stored, with its private data, opens in today's code. README.md describes the fixtures.
import { describe, expect, it } from "vitest";
import { decodePrivate } from "../../src/engines/terraform/values.ts";
import { driver } from "../support/driver.ts";
import { keysLike, onServer, powerCalls, tokenWith, volumes, writes } from "../support/guests.ts";
import { seedOf } from "../support/seeds.ts";
import { fixture, fixturePath } from "./fixtures.ts";

const { resources } = fixture("terraform.tfstate");
/** From `openssl passwd -5 -salt iA6nQl7l "only a fixture"`. */
const TRUE_HASH = "$5$iA6nQl7l$NhZ3jInnoM4.pvrQk5ZBO1eRkKiPC7iFuFo1wX9h8Q5";
const SEEDED = "proxmox_vm.seeded";
const addresses = resources.map(({ type, name }) => `${type}.${name}`).filter((address) => address !== SEEDED);

async function open(address: string) {
  const [type, name] = address.split(".");
  const cluster = await driver({ cluster: fixturePath("terraform-cluster.json") });
  // The release's simulator made up a password's hash. Proxmox holds the true one, which a plan in bpg's form compares.
  cluster.sim.cluster.guests.get(107).config.values.cipassword = TRUE_HASH;
  const [stored] = resources.find((each) => each.type === type && each.name === name).instances;
  const { depends_on, ...config } = fixture("main.tf.json").resource[type][name];
  const resource = Object.assign(cluster.seed(type, stored.attributes, stored.schema_version), {
    private: decodePrivate(Buffer.from(stored.private ?? "", "base64")),
    config,
  });
  return { sim: cluster.sim, resource, config };
}

const GUESTS = [
  ["proxmox_vm.plain", 101],
  ["proxmox_vm.clone", 102],
  ["proxmox_vm.detached", 104],
  ["proxmox_vm.ha", 105],
  ["proxmox_container.cache", 106],
  ["proxmox_virtual_environment_vm.bpg", 107],
  ["proxmox_virtual_environment_container.bpg", 108],
  ["proxmox_vm_qemu.telmate", 109],
  ["proxmox_lxc.telmate", 110],
] as const;

const OBJECTS = [
  ["proxmox_pool.prod", { comment: "Edited" }, "/pools?poolid=prod", "Edited"],
  ["proxmox_virtual_environment_group.ops", { comment: "Edited" }, "/access/groups/ops", "Edited"],
  ["proxmox_virtual_environment_user.ann", { comment: "Edited" }, "/access/users/ann@pve", "Edited"],
  ["proxmox_virtual_environment_firewall_alias.office", { comment: "Edited" }, "/cluster/firewall/aliases", "Edited"],
  [
    "proxmox_virtual_environment_firewall_rules.ha",
    { rule: [{ type: "in", action: "ACCEPT", proto: "tcp", dport: "2222" }] },
    "/nodes/pve/qemu/105/firewall/rules",
    '"dport":"2222"',
  ],
  ["proxmox_haresource.ha", { comment: "Edited" }, "/cluster/ha/resources/vm:105", "Edited"],
] as const;

describe("a state that release 0.1.0 wrote", () => {
  it.each(addresses)("plans no change to %s", async (address) => {
    const { sim, resource, config } = await open(address);
    expect((await resource.plan(config, { refresh: false })).changed).toEqual([]);
    await resource.expectEmptyPlan();
    await resource.refresh();
    expect((await resource.plan(config, { refresh: false })).changed).toEqual([]);
    expect(writes(sim).filter((call) => !call.includes("/agent/"))).toEqual([]);
  });

  it.each(addresses)("plans no change to %s with a token that can only read", async (address) => {
    const { sim, resource } = await open(address);
    // The grants that the guide to pipelines gives.
    await sim.call("POST", "/access/roles", { roleid: "DroverSeeVolumes", privs: "VM.Config.Disk" });
    const grants = { "/": "PVEAuditor", "/vms/999999999": "DroverSeeVolumes" };
    Object.assign(resource.driver.env, await tokenWith(sim, grants));
    await resource.expectEmptyPlan();
  });

  describe.each([true, false])("with refresh = %s", (refresh) => {
    it.each(GUESTS)("takes an edit of %s, and changes nothing else", async (address, vmid) => {
      const { sim, resource, config } = await open(address);
      const server = onServer(sim, vmid);
      const { digest, description, ...before } = await server.config();
      expect((await resource.apply({ ...config, description: "Edited" }, { refresh })).action).toBe("update");
      expect(await server.config()).toEqual({
        ...before,
        description: expect.stringMatching(/^Edited\n?$/),
        digest: expect.any(String),
      });
      expect(powerCalls(sim)).toEqual([]);
      await resource.expectEmptyPlan();
    });
  });

  it.each(OBJECTS)("takes an edit of %s", async (address, edit, path, text) => {
    const { sim, resource, config } = await open(address);
    expect((await resource.apply({ ...config, ...edit })).action).toBe("update");
    expect(JSON.stringify(await sim.call("GET", path))).toContain(text);
    await resource.expectEmptyPlan();
  });

  it("still knows which settings are Drover's to remove", async () => {
    const { sim, resource, config } = await open("proxmox_vm.plain");
    await onServer(sim, 101).set({ protection: 1 });
    await resource.apply({ ...config, start_on_boot: null, tags: null });
    expect(keysLike(await onServer(sim, 101).config(), /^(onboot|tags|protection)$/)).toEqual(["protection"]);
    await resource.expectEmptyPlan();
  });

  it.each([true, false])(
    "moves a cloud-init ISO to a disk, with no restart or new ID (refresh = %s)",
    async (refresh) => {
      const { sim, resource, config } = await open(SEEDED);
      const { digest, ide2, ...before } = await onServer(sim, 103).config();
      expect((await resource.apply(config, { refresh })).text).toMatch(/will move to scsi30.*instance ID stays/s);
      expect(await onServer(sim, 103).config({ current: 1 })).toMatchObject({ ...before, ide2: "none,media=cdrom" });
      expect((await seedOf(sim, 103)).instanceId).toBe(`drover-${/cidata-(\w+)/.exec(ide2)?.[1]}`);
      expect([powerCalls(sim), (await volumes(sim)).filter((name) => name.includes("cidata"))]).toEqual([[], []]);
      await resource.expectEmptyPlan();
    },
  );

  it("keeps the ISO in its drive while the seed disk waits for a start", async () => {
    const { sim, resource } = await open(SEEDED);
    const server = onServer(sim, 103);
    await server.set({ hotplug: "network" });
    await resource.apply();
    expect([(await server.config()).ide2, await server.pending()]).toEqual([
      expect.stringContaining("cidata"),
      ["scsi30"],
    ]);
    await resource.expectEmptyPlan();
    await server.call("POST", "/status/reboot").then(() => sim.settle());
    await resource.apply();
    expect([powerCalls(sim), (await volumes(sim)).filter((name) => name.includes("cidata"))]).toEqual([[], []]);
    await resource.expectEmptyPlan();
  });

  it("keeps the ISO of a template for the clones that have it", async () => {
    const { sim, resource, config } = await open(SEEDED);
    for (const call of ["/status/stop", "/template"])
      await onServer(sim, 103)
        .call("POST", call)
        .then(() => sim.settle());
    await onServer(sim, 103)
      .call("POST", "/clone", { newid: 300 })
      .then(() => sim.settle());
    expect((await resource.apply({ ...config, template: true })).text).toMatch(/VM 300.* could not start without it/);
    expect((await volumes(sim)).filter((name) => name.includes("cidata"))).toHaveLength(1);
    await resource.expectEmptyPlan();
  });

  it("plans the move of that ISO with a token that can only read", async () => {
    const { sim, resource } = await open(SEEDED);
    Object.assign(resource.driver.env, await tokenWith(sim, { "/": "PVEAuditor" }));
    expect((await resource.plan()).action).toBe("update");
  });

  it("keeps a disk that was detached", async () => {
    const { sim, resource, config } = await open("proxmox_vm.detached");
    await resource.apply({ ...config, memory: "1G" });
    expect((await onServer(sim, 104).config()).unused0).toBe("local-lvm:vm-104-disk-1");
  });

  it.each([
    ["proxmox_vm.plain", 101],
    ["proxmox_virtual_environment_vm.bpg", 107],
  ])("still tells %s from a stranger with its VMID", async (address, vmid) => {
    const { sim, resource } = await open(address);
    const server = onServer(sim, vmid);
    await server.call("POST", "/status/stop");
    await server.call("DELETE", "");
    await sim.call("POST", "/nodes/pve/qemu", { vmid, name: "stranger" });
    await sim.settle();
    // Whether the run refuses or finds its guest gone, the stranger must stay.
    await resource.destroy({ refresh: false }).catch(() => {});
    expect((await server.config()).name).toBe("stranger");
  });

  it("grows its volume", async () => {
    const { sim, resource, config } = await open("proxmox_volume.data");
    expect((await resource.apply({ ...config, size: "3G" })).action).toBe("update");
    const listed = await sim.call("GET", "/nodes/pve/storage/local-lvm/content");
    expect(listed).toContainEqual(expect.objectContaining({ volid: resource.state.id, size: 3 * 2 ** 30 }));
    await resource.expectEmptyPlan();
  });

  it("deletes its image", async () => {
    const { sim, resource } = await open("proxmox_image.tiny");
    const { id } = resource.state;
    const listed = async () => JSON.stringify(await sim.call("GET", "/nodes/pve/storage/shared1/content"));
    expect(await listed()).toContain(id);
    await resource.destroy();
    expect(await listed()).not.toContain(id);
  });
});
