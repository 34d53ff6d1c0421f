import { describe, expect, test, vi } from "vitest";
import { tofu } from "../support/engine.ts";
import { expectRestOfLife, PATIENT, pulumiStack, UNKNOWN, vmConfig, writesTo } from "../support/pulumi.ts";
import { website } from "../support/servers.ts";

const DEBIAN = { name: "debian" };
const card = { bridge: "vmbr0" };
const disk = (size: number) => ({ storage: "local-lvm", size });
const slots = (config: object, pattern: RegExp) =>
  Object.keys(config)
    .filter((key) => pattern.test(key))
    .sort();

const HAND_MADE = {
  name: "by-hand",
  memory: 1024,
  scsi0: "local-lvm:4",
  scsi1: "local-lvm:8",
  ide2: "none,media=cdrom",
  net0: "virtio,bridge=vmbr0",
  net1: "e1000,bridge=vmbr1,tag=7",
};

describe("the native VM under Pulumi", PATIENT, () => {
  test("answers the reports on addresses, cards, power and disks, through its whole life", async (context) => {
    const twoCards = {
      vmid: 9001,
      template: true,
      config: { scsi0: "local-lvm:2", net0: HAND_MADE.net0, net1: HAND_MADE.net1 },
    };
    const setting = await pulumiStack(context, { cluster: { extends: "lab", guests: [twoCards] } });
    const { stack, sim, drover } = setting;
    const program =
      (later: boolean) =>
      (options: (name: string) => object = () => ({})) => {
        const vm = (name: string, vmId: number, args: object) =>
          new drover.Vm(name, { vmId, node: "pve", ...args }, options(name));
        const web = vm("web", 101, {
          clone: DEBIAN,
          agent: { enabled: true },
          networks: { net0: { ipv4: "dhcp" } },
          cloudInit: { password: "correct horse" },
        });
        vm("cards", 102, {
          power: "stopped",
          description: web.ipv4Address,
          networks: later ? undefined : { net0: card, net1: card },
        });
        vm("heir", 103, {
          power: "stopped",
          clone: { vmId: 9001 },
          networks: later ? { net1: { absent: true } } : undefined,
        });
        vm("installer", 104, { power: "unmanaged", startOnCreate: false, memory: later ? 2048 : "1G" });
        vm("late", 105, { power: "running", startOnCreate: false });
        const disks = Object.entries({ scsi0: 1, virtio1: 2, sata2: 3 }).filter(
          ([slot]) => !later || slot !== "virtio1",
        );
        vm("disks", 106, {
          power: "stopped",
          disks: Object.fromEntries(disks.map(([slot, size]) => [slot, disk(size)])),
        });
        return { address: web.ipv4Address };
      };
    const status = async (vmid: number) => (await sim.call("GET", `/nodes/pve/qemu/${vmid}/status/current`)).status;

    const preview = await stack.preview(program(false));
    expect([preview.outputs.web.ipv4Address, preview.outputs.cards.description]).toEqual([UNKNOWN, UNKNOWN]);
    expect(writesTo(sim)).toEqual([]);
    const created = await stack.up();
    expect(created.progress).not.toEqual([]);
    const { address } = stack.outputs();
    expect(JSON.stringify(await sim.call("GET", "/nodes/pve/qemu/101/agent/network-get-interfaces"))).toContain(
      `"${address}"`,
    );
    expect((await vmConfig(sim, 102)).description).toContain(address);
    expect(slots(await vmConfig(sim, 103), /^net/)).toEqual(["net0", "net1"]);
    expect([await status(104), await status(105)]).toEqual(["stopped", "stopped"]);
    const disksBefore = await vmConfig(sim, 106);

    const changed = await stack.up(program(true));
    expect(changed.actions).toEqual({
      cards: "update",
      heir: "update",
      installer: "update",
      late: "update",
      disks: "update",
    });
    expect(changed.diffs).toMatchObject({ disks: { "disks.virtio1": "delete" }, cards: { networks: "delete" } });
    expect(changed.warnings.filter((line) => line.includes("virtio1"))).toHaveLength(1);
    expect(slots(await vmConfig(sim, 102), /^net/)).toEqual([]);
    expect(slots(await vmConfig(sim, 103), /^net/)).toEqual(["net0"]);
    expect([await status(104), await status(105)]).toEqual(["stopped", "running"]);
    const { scsi0, virtio1, sata2 } = await vmConfig(sim, 106);
    expect([scsi0, virtio1, sata2]).toEqual([disksBefore.scsi0, undefined, disksBefore.sata2]);

    await expectRestOfLife(setting, program(true));
    expect(stack.stored() + preview.stdout + created.stdout).not.toContain("correct horse");
  });

  test("imports a VM by its VMID alone with no write, and then gives it a static address", async (context) => {
    const { stack, sim, drover } = await pulumiStack(context, {
      cluster: { extends: "lab", guests: [{ vmid: 200, config: HAND_MADE }] },
    });
    const program = (args: object) => () => void new drover.Vm("old", { vmId: 200, ...args }, { import: "200" });
    const before = await vmConfig(sim, 200);
    const imported = await stack.up(program({}));
    expect(imported.warnings.join("\n")).toContain("write: disks: { scsi1: { absent: true } }");
    await stack.up();
    await stack.expectEmptyPreview();
    expect(writesTo(sim)).toEqual([]);

    const { errors } = await stack.failing("preview", program({ networks: { net0: { ipv4: "10.0.0.102" } } }));
    expect(errors).toMatch(/networks\.net0\.ipv4.*10\.0\.0\.102\/24/s);
    const { warnings } = await stack.up(program({ networks: { net0: { ipv4: "10.0.0.102/24" } } }));
    expect(warnings.join("\n")).toMatch(/cloud-init/);
    const { digest: _, ...kept } = before;
    const after = await vmConfig(sim, 200);
    expect(after).toMatchObject({ ...kept, ipconfig0: "ip=10.0.0.102/24" });
    expect(Object.values(after).join()).toContain("cloudinit");
    await stack.refresh();
    await stack.expectEmptyPreview();
    await stack.destroy();
    expect(await vmConfig(sim, 200)).toBeUndefined();
  });

  test("gives the same configuration on the server as Terraform does", async (context) => {
    const { stack, sim, drover } = await pulumiStack(context);
    const work = await tofu.workspace();
    await work.apply(`resource "proxmox_vm" "web" {
      vm_id = 300
      name = "web"
      node = "pve"
      clone = { name = "debian" }
      cpu = { cores = 2 }
      memory = 3072
      tags = ["b", "a"]
      disks = { scsi0 = { size = 20 }, scsi1 = { storage = "local-lvm", size = "1G" } }
      networks = { net0 = { bridge = "vmbr1", vlan = 20, ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" } }
      cloud_init = { user = "ops" }
      extra_config = { migrate_speed = "10" }
    }`);
    const args = {
      vmId: 300,
      name: "web",
      node: "pve",
      clone: DEBIAN,
      cpu: { cores: 2 },
      memory: 3072,
      tags: ["b", "a"],
      disks: { scsi0: { size: 20 }, scsi1: { storage: "local-lvm", size: "1G" } },
      networks: { net0: { bridge: "vmbr1", vlan: 20, ipv4: "192.0.2.10/24", gateway4: "192.0.2.1" } },
      cloudInit: { user: "ops" },
      extraConfig: { migrate_speed: "10" },
    };
    await stack.up(() => void new drover.Vm("web", args));
    const steady = ({ digest, meta, smbios1, vmgenid, net0, ...rest }) => ({
      ...rest,
      net0: net0.replace(/=[0-9A-F:]{17}/, ""),
    });
    expect(steady(await vmConfig(sim, 300))).toEqual(steady(await vmConfig(work.sim, 300)));
  });

  test("keeps a half-made VM, finishes it after a refresh, mends drift, and deletes before it replaces", async (context) => {
    const { stack, sim, drover } = await pulumiStack(context);
    const program = (vmId: number) => () =>
      void new drover.Vm("web", {
        vmId,
        node: "pve",
        clone: DEBIAN,
        memory: "2G",
        agent: { enabled: true },
        disks: { scsi0: { size: 30 } },
      });
    sim.faults.add({ kind: "error", path: "*/resize", message: "no space left", times: 99 });
    const { errors } = await stack.failing("up", program(400));
    expect(errors).toMatch(/no space left.*stays in the stack/s);
    expect(errors).not.toMatch(/taint/);
    expect(stack.resources().web.id).toBe("400");
    sim.faults.clear();
    await stack.refresh();
    expect((await stack.up()).steps).toEqual(["update web"]);
    expect((await vmConfig(sim, 400)).scsi0).toContain("size=30G");
    expect(stack.resources().web.outputs).toMatchObject({
      status: "running",
      ipv4Address: expect.stringMatching(/^\d/),
    });

    await sim.call("PUT", "/nodes/pve/qemu/400/config", { memory: 512 });
    expect((await stack.refresh()).diffs).toEqual({ web: { memory: "update" } });
    await stack.up();
    expect(Number((await vmConfig(sim, 400)).memory)).toBe(2048);

    expect((await stack.up(program(401))).steps).toEqual([
      "delete-replaced web",
      "replace web",
      "create-replacement web",
    ]);
    expect(await vmConfig(sim, 400)).toBeUndefined();
  });

  test("keeps a VM whose creation is interrupted", async (context) => {
    const { stack, sim, drover } = await pulumiStack(context, {
      cluster: { extends: "lab", behaviours: { 500: { agent: "dead" } } },
    });
    const program = () =>
      void new drover.Vm("web", { vmId: 500, clone: DEBIAN, agent: { enabled: true }, waitFor: { ipv4: true } });
    const { code } = await stack.run(["up"], program, async (interrupt) => {
      await vi.waitUntil(() => sim.requests.some(({ path }) => path.includes("/500/agent")), { timeout: 20_000 });
      interrupt();
    });
    expect([code === 0, stack.resources().web.id]).toEqual([false, "500"]);
    await stack.destroy();
    expect(await vmConfig(sim, 500)).toBeUndefined();
  });
});

test(
  "an image fills a VM's disk, a volume outlives that VM, and a container runs beside it",
  PATIENT,
  async (context) => {
    const local = { id: "local", type: "dir", content: "import,vztmpl", files: [{ name: "vztmpl/tiny.tar.gz" }] };
    const { stack, sim, drover } = await pulumiStack(context, { cluster: { extends: "lab", storages: [local] } });
    const site = await website({ "disk.raw": Buffer.alloc(2 ** 20) });
    const program = (withVm: boolean) => () => {
      const image = new drover.Image("image", { node: "pve", storage: "local", url: `${site.url}/disk.raw` });
      const data = new drover.Volume("data", { node: "pve", storage: "local-lvm", size: "2G" });
      const disks = { scsi0: { ...disk(4), image: image.id }, scsi1: { volume: data.id } };
      if (withVm) new drover.Vm("web", { vmId: 300, node: "pve", disks });
      const networks = { net0: { ipv4: "192.0.2.7/24" } };
      const cache = new drover.Container("cache", { node: "pve", image: "local:vztmpl/tiny.tar.gz", networks });
      return { address: cache.ipv4Address, volume: data.id };
    };
    const volumes = async () =>
      (await sim.call("GET", "/nodes/pve/storage/local-lvm/content")).map(({ volid }) => volid);
    const before = await volumes();
    expect(Object.keys((await stack.preview(program(true))).actions)).toHaveLength(4);
    await stack.up();
    const { address, volume } = stack.outputs();
    expect([address, (await vmConfig(sim, 300)).scsi1]).toEqual(["192.0.2.7", expect.stringContaining(volume)]);
    expect((await stack.refresh()).actions).toEqual({});
    expect((await stack.up(program(false))).actions).toEqual({ web: "delete" });
    expect(await volumes()).toContain(volume);
    await stack.destroy();
    expect(await volumes()).toEqual(before);
  },
);

test("other types and functions work from the same declarations", PATIENT, async (context) => {
  const { stack, sim, drover } = await pulumiStack(context);
  await stack.up(async () => {
    const user = new drover.User("ops", { userId: "ops@pve", password: "correct horse" });
    const token = new drover.UserToken("ci", { userId: user.userId, tokenName: "ci" });
    new drover.storage.Directory("v7", { directoryId: "seven", path: "/srv/7", contents: ["iso"] });
    new drover.StorageDirectory("plain", { resourceId: "plain", path: "/srv/p", content: ["iso"] });
    return {
      token: token.value,
      roles: (await drover.getRoles()).roleIds,
      user: drover.getUserOutput({ userId: user.userId }).userId,
    };
  });
  expect(stack.outputs()).toMatchObject({
    token: { ciphertext: expect.any(String) },
    roles: expect.arrayContaining(["Administrator"]),
    user: "ops@pve",
  });
  expect(await sim.call("GET", "/storage/seven")).toMatchObject({ path: "/srv/7", content: "iso" });
  expect((await stack.refresh()).actions).toEqual({});
  expect(stack.stored()).not.toContain("correct horse");
  await stack.expectEmptyPreview();
  await stack.destroy();
  expect(JSON.stringify([await sim.call("GET", "/storage"), await sim.call("GET", "/access/users")])).not.toMatch(
    /seven|plain|ops@/,
  );
});
