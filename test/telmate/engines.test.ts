import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { describeEngines, tofu } from "../support/engine.ts";
import { ARCHIVE, allGuests, cloudInitSlots, keysLike, onServer, powerCalls, writes } from "../support/guests.ts";
import { hasPeers, readPeerFile } from "../support/peer-schema.ts";
import { makeGuests, STATES, stateFile } from "./cases/releases.ts";
import { GUEST, lab, newer, VM } from "./support.ts";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");
const releases = read("cases/releases.tf");

describeEngines("older releases of Telmate", (engine) => {
  it("open with an empty plan, take one edit alone, and move to the native resources", async () => {
    const work = await engine.workspace();
    await makeGuests(work.sim);
    const before = await onServer(work.sim, 100).config();
    work.seedState(stateFile);
    await work.expectEmptyPlan(releases);

    const edited = releases.replace("From 2.9", "Edited");
    expect((await work.apply(edited)).actions).toEqual({ "proxmox_vm_qemu.old": "update" });
    expect(writes(work.sim)).toEqual(["PUT /nodes/pve/qemu/100/config"]);
    expect({ ...(await onServer(work.sim, 100).config()), digest: "" }).toEqual({
      ...before,
      description: "Edited",
      digest: "",
    });

    const moved = edited.replace(
      /resource "proxmox_vm_qemu" "candidate" \{.*?\n\}/s,
      'resource "proxmox_vm" "new" { name = "candidate" }\nmoved {\nfrom = proxmox_vm_qemu.candidate\nto = proxmox_vm.new\n}',
    );
    expect(Object.keys((await work.apply(moved)).actions)).toEqual(["proxmox_vm.new"]);
    expect([work.resource("proxmox_vm.new").vm_id, writes(work.sim).length]).toEqual([101, 1]);
  });
});

it("creates the same guests from the older configurations, beside the examples", async () => {
  const work = await tofu.workspace({ pve: 8 });
  const examples = ["vm_qemu", "lxc", "lxc_guest", "lxc_disk"].map((name) => `resources/proxmox_${name}/resource.tf`);
  const files = [...examples, "data-sources/proxmox_ha_groups/data-source.tf"].map((path) =>
    read(`../../examples/${path}`),
  );
  await work.apply([releases.replace(/(vmid += )10/g, "$150"), ...files].join("\n"));
  const config = await onServer(work.sim, work.resource("proxmox_vm_qemu.old").vmid).config();
  expect(config).toMatchObject({
    cores: 2,
    scsi0: expect.stringMatching(/discard=on.*size=8G,ssd=1/),
    virtio1: expect.stringContaining("mbps_rd=50"),
  });
  expect([config[cloudInitSlots(config)[0]], work.outputs().address]).toEqual([
    expect.stringMatching(/^shared1:/),
    "192.0.2.20",
  ]);
  expect(await allGuests(work.sim)).toHaveLength(7);
  await work.expectEmptyPlan();
});

it("leaves alone what ignore_changes names, also while it applies another edit", async () => {
  const work = await tofu.workspace();
  const hcl = (note: string) => `resource "proxmox_vm_qemu" "a" {
    description = "${note}"
    vm_state    = "stopped"
    cores       = 1
    network { model = "virtio" }
    lifecycle { ignore_changes = [vm_state, memory, cores, tags, network] }
  }`;
  await work.apply(hcl("one"));
  const server = onServer(work.sim, 100);
  await server.set({ memory: 2048, cores: 4, tags: "theirs", net0: "e1000,bridge=vmbr1", net1: "virtio" });
  await server.call("POST", "/status/start");
  await work.apply(hcl("two"));
  const config = await server.config();
  expect(config).toMatchObject({
    description: "two",
    memory: "2048",
    cores: 4,
    tags: "theirs",
    net0: expect.stringMatching(/e1000.*vmbr1/),
  });
  expect([keysLike(config, /^net/), powerCalls(work.sim), await server.pending()]).toEqual([["net0", "net1"], [], []]);
  await work.expectEmptyPlan();
});

it("imports into a generated configuration that plans nothing", async () => {
  const work = await tofu.workspace();
  await makeGuests(work.sim);
  work.write(
    [`${VM}.a`, `${VM}.b`, `${GUEST}.c`]
      .map((to, index) => `import {\nto = ${to}\nid = "${100 + index}"\n}`)
      .join("\n"),
  );
  const { actions } = await work.planActions(undefined, "-generate-config-out=generated.tf");
  expect(Object.values(actions)).toEqual(["import", "import", "import"]);
  expect(work.read("generated.tf")).toMatch(/mbps_r_concurrent += 50/);
});

describe("a state of Telmate's", () => {
  const scsi = [{ scsi0: [{ disk: [{ storage: "local-lvm", size: 4 }] }] }];
  const candidate = { name: "candidate", vmid: 101, iso: "local:iso/tiny.iso", disks: [{ scsi }] };

  it("gives up the devices of a VM that is no clone, and keeps a clone's with a warning", async () => {
    const cluster = await lab();
    await makeGuests(cluster.sim);
    const own = cluster.seed(VM, STATES["proxmox_vm_qemu.candidate"]);
    await own.apply(candidate);
    expect(keysLike(await onServer(cluster.sim, 101).config(), /^(net|ide|scsi)\d/)).toEqual(["ide2", "scsi0"]);
    expect(await onServer(cluster.sim, 101).status()).toBe("stopped");
    await own.expectEmptyPlan();

    const { agent, cores, memory, scsihw, ipconfig0, desc, cipassword, clone } = STATES["proxmox_vm_qemu.old"];
    const cloned = cluster.seed(VM, STATES["proxmox_vm_qemu.old"]);
    const { text } = await cloned.expectEmptyPlan({ agent, cores, memory, scsihw, ipconfig0, desc, cipassword, clone });
    expect(text).toMatch(/scsi0 stays.*virtio1 stays.*net0 stays/s);
  });

  it("has blocks of defaults that nobody wrote, which are no change", async () => {
    const cluster = await lab();
    await cluster.sim.call("POST", "/nodes/pve/lxc", {
      vmid: 100,
      ostemplate: ARCHIVE,
      rootfs: "local-lvm:2,replicate=0",
      unprivileged: 1,
      cpuunits: 100,
    });
    const echoed = { cpu: [{ cores: 0, limit: 0, units: 100 }], mounts: [{}], startup_shutdown: [{ order: -1 }] };
    const config = { ...newer, power_state: "stopped" };
    const ct = cluster.seed(GUEST, { ...config, ...echoed, id: "pve/lxc/100", guest_id: 0, target_node: "" });
    await ct.expectEmptyPlan(config);
    await ct.apply({ ...config, memory: 600 });
    await ct.expectEmptyPlan();
    expect(await cluster.server.config()).toMatchObject({ memory: 600, cpuunits: 100 });
  });

  it.skipIf(!hasPeers)("of 2.9 has only that release's attributes, and each of its arguments is taken", async () => {
    const { provider } = await import("../../src/provider/provider.ts");
    const { settable } = await import("./every-field.ts");
    const [{ resource_schemas: schemas }] = Object.values<ReturnType<typeof JSON.parse>>(
      readPeerFile("schemas/telmate-2.json").provider_schemas,
    );
    const inputs = ({ attributes = {}, block_types = {} }, base = ""): string[] => [
      ...Object.keys(attributes).flatMap((name) =>
        attributes[name].optional || attributes[name].required ? [base + name] : [],
      ),
      ...Object.keys(block_types).flatMap((name) => inputs(block_types[name].block, `${base}${name}.`)),
    ];
    for (const address of ["proxmox_vm_qemu.old", "proxmox_lxc.old", "proxmox_lxc_disk.old"]) {
      const [type] = address.split(".");
      const { block } = schemas[type];
      expect(Object.keys({ ...block.attributes, ...block.block_types })).toEqual(
        expect.arrayContaining(Object.keys(STATES[address])),
      );
      const ours = settable((await provider.resources[type]()).attributes);
      expect(inputs(block).filter((name) => name !== "id" && !ours.includes(name))).toEqual(type === VM ? ["cpu"] : []);
    }
  });
});
