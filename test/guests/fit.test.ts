// What Proxmox refuses on an uneven cluster, and Drover foresees.
import { describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import type { Values } from "../../src/schema/values.ts";
import type { ClusterDescription } from "../../src/simulator/control/description.ts";
import { tofu } from "../support/engine.ts";
import { ARCHIVE, allGuests, onServer, powerCalls, tokenWith, volumes, writes } from "../support/guests.ts";
import { Driver } from "../support/life-cycle.ts";
import { disk, GPU, lab, mapping, TANK } from "../support/uneven.ts";

/** The node that placement by free memory prefers. */
const BIG = { name: "pve3", memory: "512G" };
const gpu = { pci_devices: { hostpci0: { mapping: "gpu" } } };
const template = (config: Record<string, string | number>) => ({ vmid: 9001, template: true, config });
const cloned = { clone: { vm_id: 9001 } };

describe("placement passes over a node", () => {
  it.each<[string, ClusterDescription, Values]>([
    ["without the PCI mapping", { setup: [mapping("pci", "gpu", `node=pve2,${GPU}`)] }, gpu],
    [
      "without the mapping of a VM that is not started",
      { setup: [mapping("pci", "gpu", `node=pve2,${GPU}`)] },
      { ...gpu, power: "stopped" },
    ],
    [
      "without the directory mapping",
      { setup: [mapping("dir", "media", "node=pve2,path=/srv/media")] },
      { virtiofs: { virtiofs0: { mapping: "media" } } },
    ],
    ["in maintenance mode", { nodes: [{ ...BIG, maintenance: true }] }, {}],
    [
      "without an inherited bridge",
      {
        nodes: [{ ...BIG, bridges: ["vmbr0"] }],
        guests: [template({ scsi0: "shared1:1", net0: "virtio,bridge=vmbr1" })],
      },
      cloned,
    ],
    [
      "without an inherited storage",
      { storages: [{ ...TANK, nodes: ["pve", "pve2"] }], guests: [template({ scsi0: "tank:1" })] },
      cloned,
    ],
    [
      "with fewer CPUs than the inherited cores",
      { nodes: [{ ...BIG, cpus: 4 }], guests: [template({ cores: 8, scsi0: "shared1:1" })] },
      cloned,
    ],
    ["on which the storage is not active", { storages: [{ ...TANK, away: ["pve3"] }] }, disk("tank")],
  ])("%s", async (_name, description, config) => {
    const cluster = await lab({ nodes: [BIG], ...description });
    const vm = cluster.resource("proxmox_vm");
    expect((await vm.apply(config)).text).toBe("");
    expect((await onServer(cluster.sim, 100).row()).node).not.toBe("pve3");
    await vm.expectEmptyPlan();
  });

  it("and gives each node's reason when none is left", async () => {
    const cluster = await lab({
      nodes: [
        { name: "pve", cpus: 4 },
        { name: "pve2", bridges: ["vmbr0"] },
      ],
      setup: [mapping("pci", "gpu", `node=pve,${GPU}`, `node=pve2,${GPU}`)],
    });
    const config = { name: "ml", ...gpu, cpu: { cores: 8 }, networks: { net0: { bridge: "vmbr1" } } };
    const { errors } = await cluster.resource("proxmox_vm").applyFailing(config);
    const text = errors.map(({ summary, detail }) => `${summary}\n${detail}`).join("\n");
    expect(text).toMatch(
      /pve2 has no bridge "vmbr1".*the new VM \(ml\).*- pve: .*too few CPUs.*- pve3: .*"gpu" has no entry for pve3/s,
    );
    expect(writes(cluster.sim)).toEqual([]);
  });
});

describe("a new guest that could not be made or started is refused before any write", () => {
  const san = { id: "san", type: "lvm", content: "images", size: "100G" };
  const debian = { node: "pve", clone: { name: "debian" } };
  it.each<[RegExp, ClusterDescription, Values]>([
    [/no PCI mapping "gpu"/, {}, gpu],
    [
      /only a q35 machine/,
      { setup: [mapping("pci", "gpu", `node=pve,${GPU}`)] },
      { pci_devices: { hostpci0: { mapping: "gpu", pcie: true } } },
    ],
    [
      /has no local:snippets\/missing.yaml/,
      {},
      { ...debian, cloud_init: { snippets: { user: "local:snippets/missing.yaml" } } },
    ],
    [
      /cannot have linked clones/,
      { storages: [san], guests: [template({ scsi0: "san:1" })] },
      { clone: { vm_id: 9001, linked: true } },
    ],
    [/too little free space/, { storages: [san] }, { ...debian, disks: { scsi1: { storage: "san", size: "500G" } } }],
    [
      /"shared1" does not take images/,
      { finish: [{ method: "PUT", path: "/storage/shared1", params: { content: "iso" } }] },
      debian,
    ],
    [
      /"local-lvm" is disabled/,
      { finish: [{ method: "PUT", path: "/storage/local-lvm", params: { disable: 1 } }] },
      disk("local-lvm"),
    ],
    [/has no snapshot "golden"/, { guests: [{ vmid: 9001 }] }, { clone: { vm_id: 9001, snapshot: "golden" } }],
    [
      /cannot be cloned while it runs/,
      { guests: [{ vmid: 9001, running: true, config: { tpmstate0: "local-lvm:1" } }] },
      cloned,
    ],
    [/Give it 2048 MiB/, {}, { memory: "2000M", cpu: { numa: true }, hotplug: ["memory"] }],
  ])("%s", async (reason, description, config) => {
    const cluster = await lab(description);
    const vm = cluster.resource("proxmox_vm");
    expect((await vm.plan(config).catch(({ report }) => report)).text).toMatch(reason);
    await vm.applyFailing(config);
    expect(writes(cluster.sim)).toEqual([]);
  });

  it("under its own name, with the way to destroy the rest", async () => {
    const cluster = await lab({ guests: [template({ name: "base" })] });
    const { text } = await cluster
      .resource("proxmox_vm")
      .planFailing({ name: "web", ...cloned, wait_for: { cloud_init: true } });
    expect(text).toMatch(/\(web\) has no guest agent.*destroy.*-refresh=false/s);
  });
});

describe("a change that Proxmox would refuse leaves the guest as it is", () => {
  type Call = [method: string, below: string, params: object];
  const snapshot: Call = ["POST", "/snapshot", { snapname: "before" }];
  const set = (params: object): Call => ["PUT", "/config", params];
  const replicate = (target: string): Call => ["POST", "//cluster/replication", { id: "100-0", type: "local", target }];
  const [away, off] = [{ node: "pve2" }, { power: "stopped" }];
  const local = { id: "old", type: "lvmthin", content: "images", nodes: ["pve"] };
  const description = {
    nodes: [{ name: "pve2", cpus: 4 }],
    storages: [TANK, local],
    setup: [mapping("pci", "gpu", `node=pve,${GPU}`)],
    guests: [template({ scsi0: "tank:1" })],
  };
  const more = (scsi1: Values) => ({ disks: { ...disk("tank").disks, scsi1 } });

  it.each<[RegExp, Values, Call[], Values]>([
    [/has snapshots: before.*type lvmthin/, disk("local-lvm"), [snapshot], away],
    [/live only if they are replicated/, disk("tank"), [snapshot], away],
    [
      /ide0 of the snapshot before holds local:iso\/tiny.iso/,
      off,
      [set({ ide0: "local:iso/tiny.iso,media=cdrom" }), snapshot, set({ delete: "ide0" })],
      away,
    ],
    [/hostpci0 is a device of that node/, {}, [set({ hostpci0: "0000:01:00.0" })], away],
    [/serial0 is a device of that node/, off, [set({ serial0: "/dev/ttyS0" })], away],
    [/"gpu" has no entry for pve2/, gpu, [], away],
    [/a linked clone on local storage/, { clone: { vm_id: 9001, linked: true } }, [], away],
    [/pve2 has too few CPUs/, { cpu: { cores: 8 } }, [], away],
    [/pve2 has too few CPUs.*with 6 cores/s, { cpu: { cores: 6 } }, [], { ...away, cpu: { cores: 2 } }],
    [/pve2 has no storage "old"/, off, [set({ scsi1: "old:1" }), set({ delete: "scsi1" })], away],
    [/replicated to pve3, and while it runs/, disk("tank"), [replicate("pve3")], away],
    [/pve has too few CPUs/, off, [set({ cores: 64 })], { power: "running" }],
    [
      /MTU of vmbr0 on pve is below 9000/,
      { hotplug: [], networks: { net0: { mtu: 1500 } } },
      [],
      { networks: { net0: { mtu: 9000 } } },
    ],
    [/cannot become a template.*before/s, disk("local-lvm"), [snapshot], { template: true }],
    [/scsi0 of VM 100 \(a\) cannot be moved/, disk("local-lvm"), [snapshot], disk("tank")],
    [
      /scsi1 of VM 100 \(a\) would not be replicated.*local-lvm is no ZFS/s,
      disk("tank"),
      [replicate("pve2")],
      more({ storage: "local-lvm", size: "1G" }),
    ],
    [
      /has no local:iso\/tiny.iso/,
      {},
      [
        set({ ide0: "local:iso/tiny.iso,media=cdrom" }),
        ["DELETE", "//nodes/pve/storage/local/content/local:iso%2Ftiny.iso", {}],
      ],
      { cpu: { cores: 2 } },
    ],
  ])("%s", async (reason, first, calls, change) => {
    const cluster = await lab(description);
    const { sim } = cluster;
    const config = { name: "a", node: "pve", ...first };
    const vm = await cluster.create("proxmox_vm", config);
    for (const [method, path, params] of calls) {
      await (path.startsWith("//")
        ? sim.call(method, path.slice(1), { ...params })
        : onServer(sim, 100).call(method, path, params));
    }
    sim.requests.length = 0;
    expect((await vm.plan({ ...config, ...change }).catch(({ report }) => report)).text).toMatch(reason);
    await vm.applyFailing({ ...config, ...change });
    expect(writes(sim)).toEqual([]);
  });

  it("if the storage that a disk is to leave is away", async () => {
    const cluster = await lab(description);
    const vm = await cluster.create("proxmox_vm", { node: "pve", ...disk("tank") });
    cluster.sim.faults.setStorageAway("tank", true, ["pve"]);
    cluster.sim.requests.length = 0;
    for (const change of [away, { node: "pve", ...disk("shared1") }])
      expect((await vm.applyFailing({ ...disk("tank"), ...change })).errors[0]?.summary).toMatch(/not active on pve$/);
    expect(writes(cluster.sim)).toEqual([]);
  });

  it("unless a volume that replication skips says replicate = false", async () => {
    const cluster = await lab(description);
    const vm = await cluster.create("proxmox_vm", { node: "pve", ...disk("tank") });
    const { state } = await cluster.create("proxmox_volume", { node: "pve", storage: "tank", size: "1G" });
    await cluster.sim.call("POST", "/cluster/replication", { id: "100-0", type: "local", target: "pve2" });
    expect((await vm.planFailing({ node: "pve", ...more({ volume: state.id }) })).text).toMatch(
      /belongs to VMID 999999999/,
    );
    await vm.apply({ node: "pve", ...more({ volume: state.id, replicate: false }) });
    expect((await onServer(cluster.sim, 100).config()).scsi1).toContain("replicate=0");
    await vm.expectEmptyPlan();
  });
});

it("lets OpenTofu destroy what a refused plan leaves, in the way that the refusal names", async () => {
  const work = await tofu.workspace();
  await work.applyFailing(`
    resource "proxmox_vm" "t" { template = true }
    resource "proxmox_vm" "a" {
      clone    = { vm_id = proxmox_vm.t.vm_id }
      wait_for = { cloud_init = true }
    }`);
  expect(await allGuests(work.sim)).toHaveLength(1);
  await expect(work.command("destroy", "-auto-approve", "-no-color")).rejects.toThrow(/-refresh=false/);
  await work.command("destroy", "-auto-approve", "-refresh=false");
  expect(await allGuests(work.sim)).toEqual([]);
});

it("warns of a node that is offline, and destroys no guest whose replacement is to go there", async () => {
  const cluster = await lab();
  const vm = await cluster.create("proxmox_vm", { node: "pve", vm_id: 100 });
  cluster.sim.faults.setOnline("pve2", false);
  cluster.sim.requests.length = 0;
  for (const vm_id of [100, 101]) {
    const { warnings, errors } = await vm.applyFailing({ node: "pve2", vm_id });
    for (const said of [warnings, errors]) expect(said.map(({ summary }) => summary)).toContain("Node pve2 is offline");
  }
  expect(writes(cluster.sim)).toEqual([]);
});

it("moves a stopped VM from ZFS to another node's LVM-thin", async () => {
  const cluster = await lab({ storages: [{ ...TANK, nodes: ["pve"] }] });
  const vm = await cluster.create("proxmox_vm", { node: "pve", power: "stopped", ...disk("tank") });
  await vm.apply({ node: "pve2", power: "stopped", ...disk("local-lvm") });
  expect(await volumes(cluster.sim)).toEqual(["pve2 local-lvm:vm-100-disk-0"]);
  await vm.expectEmptyPlan();
});

it("restarts a VM for a login that sees neither its storage nor its bridge", async () => {
  const cluster = await lab({
    guests: [
      {
        vmid: 100,
        running: true,
        config: { scsi0: "local-lvm:1", ide0: "local:iso/tiny.iso,media=cdrom", net0: "virtio,bridge=vmbr1" },
      },
    ],
  });
  const env = { ...cluster.env, ...(await tokenWith(cluster.sim, { "/vms": "PVEVMAdmin" })) };
  const vm = new Driver(provider, {}, env).seed("proxmox_vm", { id: "100", vm_id: 100, status: "running" }, 1);
  await vm.apply({ power: "running", cpu: { cores: 2 } });
  expect(powerCalls(cluster.sim)).toEqual(["reboot"]);
  await vm.expectEmptyPlan();
});

it("does not call a volume on shared storage local", async () => {
  const rack = { id: "rack", type: "dir", content: "images", shared: true, nodes: ["pve2", "pve3"] };
  const cluster = await lab({ storages: [rack] });
  const { state } = await cluster.create("proxmox_volume", { node: "pve2", storage: "rack", size: "1G" });
  expect((await cluster.resource("proxmox_vm").plan({ disks: { scsi0: { volume: state.id } } })).text).toBe("");
});

describe("a bridge that the node does not list", () => {
  const description = { nodes: [{ name: "pve", unlistedBridges: ["vmbr7"] }] };

  it("is refused with the way to go on, which works", async () => {
    const cluster = await lab(description);
    const ct = cluster.resource("proxmox_container");
    const config = { node: "pve", image: ARCHIVE, networks: { net0: { bridge: "vmbr7", ipv4: "dhcp" } } };
    expect((await ct.applyFailing(config)).errors[0]?.detail).toMatch(/interfaces\.d.*assume_bridges/);
    expect(await allGuests(cluster.sim)).toEqual([]);
    expect((await ct.apply({ ...config, assume_bridges: ["vmbr7"] })).text).toBe("");
    expect(await onServer(cluster.sim, 100).status()).toBe("running");
    await ct.expectEmptyPlan();
  });

  it("is only warned of in a peer's dialect, and where a clone inherits it", async () => {
    const cluster = await lab({ ...description, guests: [template({ net0: "virtio,bridge=vmbr7" })] });
    const made = [
      await cluster
        .resource("proxmox_virtual_environment_vm")
        .apply({ node_name: "pve", network_device: [{ bridge: "vmbr7" }] }),
      await cluster.resource("proxmox_vm").apply({ node: "pve", ...cloned }),
    ];
    for (const { text } of made) expect(text).toMatch(/no bridge "vmbr7".*Drover goes on/s);
    expect(powerCalls(cluster.sim)).toEqual(["start", "start"]);
  });
});

describe("an HA guest", () => {
  const storages = ["old", "new"].map((id, index) => ({
    id,
    type: "lvmthin",
    content: "images",
    nodes: [index ? "pve2" : "pve"],
  }));

  async function underHa(config: Values, description: ClusterDescription = {}, state = "started") {
    const cluster = await lab({ nodes: [BIG], ...description });
    const vm = await cluster.create("proxmox_vm", { node: "pve", ...config });
    await cluster.sim.call("POST", "/cluster/ha/resources", { sid: "vm:100", state });
    await cluster.sim.settle();
    const rule = (params: object) =>
      cluster.sim.call("POST", "/cluster/ha/rules", {
        rule: "rack",
        type: "node-affinity",
        resources: "vm:100",
        ...params,
      });
    return { cluster, sim: cluster.sim, vm, rule, server: onServer(cluster.sim, 100) };
  }

  it.each([8, 9] as const)("keeps to its strict group or rule on version %i", async (pve) => {
    const { sim, vm, rule, server } = await underHa({}, { pve });
    if (pve === 9) await rule({ nodes: "pve,pve2", strict: 1 });
    else {
      await sim.call("POST", "/cluster/ha/groups", { group: "rack", nodes: "pve,pve2", restricted: 1 });
      await sim.call("PUT", "/cluster/ha/resources/vm:100", { group: "rack" });
    }
    expect((await vm.planFailing({ node: "pve3" })).text).toMatch(/HA (rule|group) rack keeps it on pve, pve2/);
    await vm.apply({ allowed_nodes: ["pve2", "pve3"] });
    expect((await server.row()).node).toBe("pve2");
    await vm.expectEmptyPlan();
  });

  it("is not sent where the manager would drop or undo the move", async () => {
    const { sim, vm, rule } = await underHa(
      {},
      { guests: [{ vmid: 101, node: "pve2", running: true, ha: true, config: { name: "twin" } }] },
    );
    await rule({ type: "resource-affinity", affinity: "negative", resources: "vm:100,vm:101" });
    expect((await vm.planFailing({ node: "pve2" })).text).toMatch(/rack keeps it apart from VM 101 \(twin\)/);
    await rule({ rule: "home", nodes: "pve" });
    expect((await vm.planFailing({ node: "pve3" })).text).toMatch(/home prefers pve/);
    sim.faults.setMaintenance("pve3", true);
    expect((await vm.planFailing({ node: "pve3" })).text).toMatch(/node in maintenance mode/);
  });

  it("reports a start that the manager gives up on at once, and foresees the next", async () => {
    const { vm, server } = await underHa({ power: "stopped" }, {}, "stopped");
    await server.set({ net0: "virtio,bridge=vmbr9" });
    const { errors } = await vm.applyFailing({ node: "pve" });
    expect(`${errors[0]?.summary} ${errors[0]?.detail}`).toMatch(/error state Its last start failed: .*vmbr9/);
    expect((await vm.planFailing({ node: "pve" })).text).toMatch(
      /error state.*ha-manager set vm:100 --state disabled/s,
    );
  });

  it("runs again with its old settings after a restart that the manager gave up on", async () => {
    const { vm, server } = await underHa({ hotplug: [], networks: { net0: {} } });
    const broken = {
      node: "pve",
      hotplug: [],
      assume_bridges: ["vmbr9"],
      networks: { net0: { bridge: "vmbr9", model: "e1000" } },
    };
    expect((await vm.applyFailing(broken)).text).toMatch(/was rolled back/);
    expect([await server.status(), (await server.config()).net0]).toEqual([
      "running",
      expect.stringContaining("vmbr0"),
    ]);
  });

  it("moves to a node that has only another storage, through one that both have", async () => {
    const { sim, vm, server } = await underHa(disk("old"), { storages });
    expect((await vm.apply({ node: "pve2", ...disk("new") })).text).toMatch(
      /scsi0 of VM 100 will pass through shared1/,
    );
    expect([(await server.row()).node, await server.status(), await volumes(sim)]).toEqual(["pve2", "running", []]);
    expect((await server.config()).scsi0).toMatch(/^new:/);
    await vm.expectEmptyPlan();
  });

  it("moves although the manager has only just been given it", async () => {
    const cluster = await lab({ haRoundMs: 150_000 });
    const vm = await cluster.create("proxmox_vm", { node: "pve" });
    await vm.apply(
      { node: "pve2", timeout: "10s" },
      { between: () => cluster.sim.call("POST", "/cluster/ha/resources", { sid: "vm:100" }) },
    );
    expect((await onServer(cluster.sim, 100).row()).node).toBe("pve2");
  });

  it("reports a migration that fails under the manager, with its cause", async () => {
    const { vm } = await underHa(
      { networks: { net0: { bridge: "vmbr1" } } },
      { nodes: [{ name: "pve2", bridges: ["vmbr0"] }] },
    );
    const config = { node: "pve2", timeout: "10s", assume_bridges: ["vmbr1"], networks: { net0: { bridge: "vmbr1" } } };
    expect((await vm.applyFailing(config)).text).toMatch(
      /did not move VM 100 to pve2.*still on pve.*'vmbr1' does not exist/s,
    );
  });

  it("is imported without a node", async () => {
    const { cluster } = await underHa({});
    expect((await cluster.import("proxmox_vm", "100")).state).toMatchObject({ node: null, current_node: "pve" });
  });
});
