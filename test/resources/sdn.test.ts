import { describe, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import type { Fault } from "../../src/simulator/control/faults.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { writes } from "../support/client.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { describeLifeCycle, type LifeCycle, sample } from "../support/generated-life-cycle.ts";

type Json = ReturnType<typeof JSON.parse>;

const SDN = "/cluster/sdn";
const ZONE = "proxmox_sdn_zone_simple";
const VNET = "proxmox_sdn_vnet";
const options = { cluster: { nodes: [{ name: "pve" }, { name: "pve2" }] } };

/** Creates objects by their path below /cluster/sdn, and applies them. */
const given =
  (...objects: [string, Json][]) =>
  async (sim: Simulator) => {
    for (const [path, params] of objects) await sim.call("POST", `${SDN}/${path}`, params);
    await sim.call("PUT", SDN);
  };

const running = (sim: Simulator, list: string) => sim.call<Json[]>("GET", `${SDN}/${list}`, { running: 1 });
const applies = (sim: Simulator) => sim.requests.filter(({ method, path }) => method === "PUT" && path === SDN);

async function expectUnlocked(sim: Simulator) {
  const token = await sim.call("POST", `${SDN}/lock`, { "allow-pending": 1 });
  await sim.call("DELETE", `${SDN}/lock`, { "lock-token": token });
}

/** Every step is checked in the running configuration, and so only passes once it is applied. */
function lifeCycle(type: string, list: (state: Json) => string, [key, name]: [string, string], spec: LifeCycle) {
  const view = async (sim: Simulator, state: Json) =>
    (await running(sim, list(state))).find((row) => row[key] === state[name]);
  describeLifeCycle(`proxmox_sdn_${type}`, { cluster: options, view, volatile: ["mac"], ...spec });
}

const dns: [string, Json] = ["dns", { dns: "pdns", type: "powerdns", url: "http://dns.test/api", key: "k" }];
const controller = (name: string): [string, Json] => [
  "controllers",
  { controller: name, type: "evpn", asn: 65000, peers: "192.0.2.10" },
];
const simple = (zone: string): [string, Json] => ["zones", { zone, type: "simple" }];

/** The settings of every zone are one declaration: the simple zone tries them one by one, and the others at once. */
function zone(type: string, config: Values, samples: object, ...more: [string, Json][]) {
  const plain = { nodes: ["pve2"], mtu: 1400, ipam: "pve", reverse_dns: "pdns" };
  const holds = { nodes: "pve2", mtu: 1400, ipam: "pve", reversedns: "pdns", dns: "pdns", dnszone: "lab.test" };
  const shared =
    type === "simple"
      ? { ...plain, dns_zone: sample("lab.test", { with: { dns: "pdns" } }) }
      : { dns_zone: sample("lab.test", { with: { ...plain, dns: "pdns" }, holds }) };
  lifeCycle(`zone_${type}`, () => "zones", ["zone", "id"], {
    setup: given(dns, ...more),
    config: { id: "lab", ...config },
    samples: { id: "other", ...shared, ...samples },
  });
}

zone("simple", {}, { dhcp: "dnsmasq" });
zone("vlan", { bridge: "vmbr0" }, { bridge: "vmbr1" });
zone(
  "qinq",
  { bridge: "vmbr0", service_vlan: 10 },
  { bridge: "vmbr1", service_vlan: 20, service_vlan_protocol: "802.1ad" },
);
zone("vxlan", { peers: ["192.0.2.10"] }, { peers: ["192.0.2.11", "192.0.2.10"] });
zone(
  "evpn",
  { controller: "bgp1", vrf_vxlan: 100 },
  {
    vrf_vxlan: sample(200, { with: { controller: "bgp1" } }),
    exit_nodes: sample(["pve", "pve2"], {
      with: { primary_exit_node: "pve2" },
      holds: { exitnodes: "pve,pve2", "exitnodes-primary": "pve2" },
    }),
    exit_nodes_local_routing: true,
    advertise_subnets: true,
    disable_arp_nd_suppression: true,
    rt_import: "65000:1",
  },
  controller("bgp1"),
);

lifeCycle("vnet", () => "vnets", ["vnet", "id"], {
  setup: given(simple("lab"), simple("lab2"), ["zones", { zone: "tagged", type: "vlan", bridge: "vmbr0" }]),
  config: { id: "net", zone: "lab" },
  samples: {
    id: "net2",
    zone: "lab2",
    alias: "Lab (2nd floor)",
    tag: sample(20, { with: { zone: "tagged" } }),
    vlan_aware: true,
    isolate_ports: true,
  },
});

lifeCycle("subnet", ({ vnet }) => `vnets/${vnet}/subnets`, ["cidr", "cidr"], {
  setup: given(simple("lab"), ["vnets", { vnet: "net", zone: "lab" }], ["vnets", { vnet: "net2", zone: "lab" }]),
  config: { vnet: "net", cidr: "10.7.0.0/24" },
  samples: {
    vnet: "net2",
    cidr: "fd00:7::/64",
    gateway: "10.7.0.1",
    snat: true,
    dns_zone_prefix: "lab",
    dhcp_dns_server: "10.7.0.2",
    dhcp_range: { start_address: "10.7.0.100", end_address: "10.7.0.199" },
  },
});

const fabric = (id: string, protocol: string, more: Json): [string, Json] => [
  "fabrics/fabric",
  { id, protocol, ...more },
];
const on9 = (setup: ReturnType<typeof given>) => async (sim: Simulator, pve: 8 | 9) => pve === 9 && setup(sim);

lifeCycle("controller_evpn", () => "controllers", ["controller", "id"], {
  setup: on9(given(fabric("core", "openfabric", { ip_prefix: "10.8.0.0/24" }))),
  config: { id: "bgp1", asn: 65000, peers: ["192.0.2.10"] },
  samples: { id: "bgp2", asn: 4200000000, peers: ["192.0.2.11"], fabric: sample("core", { with: { peers: null } }) },
});

lifeCycle("fabric_openfabric", () => "fabrics/fabric", ["id", "id"], {
  config: { id: "core", ip_prefix: "10.8.0.0/24" },
  samples: { id: "edge", ip_prefix: "10.9.0.0/24", ip6_prefix: "fd00:8::/64", hello_interval: 5, csnp_interval: 20 },
});

lifeCycle("fabric_ospf", () => "fabrics/fabric", ["id", "id"], {
  config: { id: "core", ip_prefix: "10.8.0.0/24", area: "0" },
  samples: { id: "edge", ip_prefix: "10.9.0.0/24", area: "0.0.0.7" },
});

const member = { fabric_id: "core", node_id: "pve", ip: "10.8.0.1", interface_names: ["eth1"] };
const memberSamples = { node_id: "pve2", ip: "10.8.0.2", interface_names: sample(["eth2", "eth3"]).or([]) };

lifeCycle("fabric_node_openfabric", ({ fabric_id }) => `fabrics/node/${fabric_id}`, ["node_id", "node_id"], {
  setup: on9(
    given(
      fabric("core", "openfabric", { ip_prefix: "10.8.0.0/24" }),
      fabric("six", "openfabric", { ip6_prefix: "fd00:8::/64" }),
    ),
  ),
  config: member,
  samples: { ...memberSamples, ip6: sample("fd00:8::1", { with: { fabric_id: "six", ip: null } }) },
});

lifeCycle("fabric_node_ospf", ({ fabric_id }) => `fabrics/node/${fabric_id}`, ["node_id", "node_id"], {
  setup: on9(
    given(
      fabric("core", "ospf", { ip_prefix: "10.8.0.0/24", area: "0" }),
      fabric("edge", "ospf", { ip_prefix: "10.9.0.0/24", area: "1" }),
    ),
  ),
  config: member,
  samples: { ...memberSamples, fabric_id: sample("edge", { with: { ip: "10.9.0.1" } }) },
});

describe("applying SDN changes", () => {
  it("lets a zone, a VNet, a bridge and a VM on both come and go in one run", async () => {
    const work = await tofu.workspace();
    const { sim } = work;
    await work.apply(`
      resource "proxmox_vm" "early" {
        node     = "pve"
        networks = { net0 = { bridge = "vmbr0" } }
      }
      resource "proxmox_virtual_environment_sdn_zone_simple" "lab" {
        id         = "lab"
        depends_on = [proxmox_vm.early]
      }
      resource "proxmox_sdn_vnet" "lab" {
        id   = "labnet"
        zone = proxmox_virtual_environment_sdn_zone_simple.lab.id
      }
      resource "proxmox_network_linux_bridge" "lab" {
        node_name  = "pve"
        name       = "vmbr7"
        depends_on = [proxmox_vm.early]
      }
      resource "proxmox_vm" "web" {
        vm_id    = 300
        node     = "pve"
        networks = {
          net0 = { bridge = proxmox_sdn_vnet.lab.id }
          net1 = { bridge = proxmox_network_linux_bridge.lab.name }
        }
      }`);
    expect(await sim.call("GET", "/nodes/pve/qemu/300/status/current")).toMatchObject({ status: "running" });
    await work.expectEmptyPlan();

    await work.destroy();
    expect(await sim.call("GET", `${SDN}/zones`, { pending: 1 })).toEqual([]);
    const bridges = await sim.call<Json[]>("GET", "/nodes/pve/network", { type: "any_bridge" });
    expect(bridges.map(({ iface }) => iface)).toEqual(["vmbr0", "vmbr1"]);
  });

  it("takes one apply for changes that come together, and spares them from one that is refused", async () => {
    const cluster = await driver(options);
    await given(simple("lab"))(cluster.sim);
    const runtime = await cluster.start();
    const configs = [{ id: "bad", zone: "lab", tag: 5 }, ...["n1", "n2", "n3"].map((id) => ({ id, zone: "lab" }))];
    const plans = await Promise.all(configs.map((config) => runtime.plan(VNET, null, config)));

    const outcomes = await Promise.all(
      configs.map((config, at) => runtime.apply(VNET, null, plans[at]?.state ?? {}, config)),
    );

    expect(outcomes.map(({ diagnostics }) => diagnostics.length)).toEqual([1, 0, 0, 0]);
    expect(applies(cluster.sim)).toHaveLength(1);
    expect((await running(cluster.sim, "vnets")).map(({ vnet }) => vnet)).toEqual(["n1", "n2", "n3"]);
  });

  it.each<[string, "POST" | "PUT", string, Json]>([
    ["zone theirs (new)", "POST", `${SDN}/zones`, { zone: "theirs", type: "simple" }],
    ["VNet old (changed)", "PUT", `${SDN}/vnets/old`, { alias: "x" }],
    ["subnet old/10.1.0.0/24 (new)", "POST", `${SDN}/vnets/old/subnets`, { subnet: "10.1.0.0/24", type: "subnet" }],
    [
      "fabric core (new)",
      "POST",
      `${SDN}/fabrics/fabric`,
      { id: "core", protocol: "openfabric", ip_prefix: "10.8.0.0/24" },
    ],
    ["the network of node pve2 (vmbr9)", "POST", "/nodes/pve2/network", { iface: "vmbr9", type: "bridge" }],
  ])("changes nothing while %s is someone else's", async (named, method, path, params) => {
    const cluster = await driver(options);
    await given(simple("base"), ["vnets", { vnet: "old", zone: "base" }])(cluster.sim);
    await cluster.sim.call(method, path, params);
    const lab = cluster.resource(ZONE);

    expect((await lab.applyFailing({ id: "lab" })).text).toContain(`what this run did not stage: ${named}.`);
    expect([applies(cluster.sim), lab.state]).toEqual([[], null]);
    await expectUnlocked(cluster.sim);

    await cluster.create("proxmox_sdn_applier", {});
    await lab.apply({ id: "lab" });
    expect((await running(cluster.sim, "zones")).map((each) => each.zone)).toContain("lab");
    expect((await lab.expectEmptyPlan()).text).toBe("");
  });

  it("does not apply someone else's edit of another setting of the same zone", async () => {
    const cluster = await driver(options);
    const lab = await cluster.create(ZONE, { id: "lab" });
    await cluster.sim.call("PUT", `${SDN}/zones/lab`, { mtu: 1300 });
    expect((await lab.applyFailing({ id: "lab", ipam: "pve" })).text).toContain("did not stage: zone lab (changed)");
    expect(applies(cluster.sim)).toHaveLength(1);
    expect((await lab.plan({ id: "lab" })).text).toContain("zone lab (changed) is staged, but not in effect");
  });

  it("waits for someone else's lock, and then holds its own from the first write to the apply", async () => {
    const cluster = await driver(options);
    const { sim } = cluster;
    const token = await sim.call("POST", `${SDN}/lock`);
    const lab = cluster.resource(ZONE);

    const applied = lab.apply({ id: "lab" });
    await expect.poll(() => writes(sim).length).toBeGreaterThan(1);
    await sim.call("DELETE", `${SDN}/lock`, { "lock-token": token });
    await applied;

    const [create, apply] = sim.requests.filter(({ method }) => method !== "GET").slice(-2);
    expect(create).toMatchObject({ path: `${SDN}/zones`, params: { "lock-token": expect.any(String) } });
    expect(apply).toMatchObject({ path: SDN, params: { "lock-token": create?.params["lock-token"] } });
    await expectUnlocked(sim);
  });

  it.each<Fault>([
    { kind: "error", method: "POST", path: `${SDN}/zones` },
    { kind: "error", method: "PUT", path: SDN },
    { kind: "error", method: "GET", path: `${SDN}/controllers`, skip: 3 },
  ])("fails and frees the lock when $method $path is refused", async (fault) => {
    const cluster = await driver(options);
    cluster.sim.faults.add(fault);
    await cluster.resource(ZONE).applyFailing({ id: "lab" });
    expect(writes(cluster.sim).at(-1)).toBe(`DELETE ${SDN}/lock`);
    await expectUnlocked(cluster.sim);
  });

  it("frees the lock when it is interrupted", async () => {
    const cluster = await driver(options);
    const slow = cluster.sim.faults.add({ kind: "slow-reply", method: "POST", path: `${SDN}/lock`, ms: 20_000 });
    const lab = cluster.resource(ZONE);
    const failing = lab.applyFailing({ id: "lab" });
    await expect.poll(() => slow.hits, { interval: 5 }).toBe(1);
    lab.interrupt();
    await failing;
    await expectUnlocked(cluster.sim);
  });

  it("fails for a node that did not reload, whether the log or its own task says so", async () => {
    const cluster = await driver();
    const failed = JSON.stringify({ data: [{ id: "networking", status: "command 'ifreload -a' failed" }] });
    cluster.sim.faults.setOnline("pve3", false);
    cluster.sim.faults.add({ kind: "reply", path: "/nodes/pve2/tasks", body: failed });
    const lab = cluster.resource(ZONE);

    expect((await lab.applyFailing({ id: "lab" })).text).toMatch(/every node\npve2: .*ifreload.*\npve3: /);
    expect(lab.state.id).toBe("lab");
    await expectUnlocked(cluster.sim);
  });

  it.each([
    [8, "is staged, but not in effect"],
    [9, "was not made"],
  ] as const)("fails on version %i for a user who may not apply", async (pve, outcome) => {
    const cluster = await driver({ ...options, pve });
    const { sim, env } = cluster;
    const token = await sim.call<Json>("POST", "/access/users/root@pam/token/zones");
    await sim.call("PUT", "/access/acl", { path: "/sdn/zones", roles: "PVESDNAdmin", tokens: token["full-tokenid"] });
    env.PROXMOX_VE_API_TOKEN = `${token["full-tokenid"]}=${token.value}`;
    const { text } = await cluster.resource(ZONE).applyFailing({ id: "lab" });
    expect(text).toMatch(new RegExp(`${outcome}\n.* needs SDN.Allocate on /sdn`));
    expect(await running(sim, "zones")).toEqual([]);
  });

  it("is what the applier does, on the occasions that it is told", async () => {
    const cluster = await driver(options);
    for (const [config, total] of [
      [{ on_create: false }, 1],
      [{ on_destroy: false }, 2],
      [{}, 4],
    ] as const) {
      const applier = await cluster.create("proxmox_virtual_environment_sdn_applier", config);
      await applier.move("proxmox_sdn_applier");
      await applier.expectEmptyPlan(config);
      await applier.destroy();
      expect(applies(cluster.sim)).toHaveLength(total);
    }
  });
});

describe("SDN objects", () => {
  it("are listed and looked up", async () => {
    const cluster = await driver(options);
    const range = "start-address=10.7.0.5,end-address=10.7.0.9";
    await given(
      ["zones", { zone: "tagged", type: "vlan", bridge: "vmbr0", nodes: "pve" }],
      ["vnets", { vnet: "net", zone: "tagged", tag: 7 }],
      ["vnets/net/subnets", { subnet: "10.7.0.0/24", type: "subnet", "dhcp-range": range }],
    )(cluster.sim);
    await cluster.sim.call("POST", `${SDN}/zones`, { zone: "draft", type: "simple", mtu: 1400 });

    expect((await cluster.data("proxmox_sdn_zones")).zones).toMatchObject([
      { id: "draft", type: "simple", mtu: 1400, pending: true, state: "new" },
      { id: "tagged", bridge: "vmbr0", nodes: ["pve"], mtu: 0, pending: false, state: "", service_vlan_protocol: "" },
    ]);
    expect((await cluster.data("proxmox_sdn_zones", { type: "vlan" })).zones).toHaveLength(1);
    expect((await cluster.data("proxmox_sdn_vnets")).vnets).toMatchObject([{ id: "net", zone: "tagged", tag: 7 }]);
    expect(await cluster.data("proxmox_sdn_subnet", { vnet: "net", cidr: "10.7.0.0/24" })).toMatchObject({
      id: "net/10.7.0.0/24",
      dhcp_range: { start_address: "10.7.0.5", end_address: "10.7.0.9" },
    });
    expect((await cluster.import("proxmox_sdn_subnet", "net/tagged-10.7.0.0-24")).state.id).toBe("tagged-10.7.0.0-24");
    expect((await cluster.dataFailing(ZONE, { id: "tagged" })).text).toContain("has the type vlan");
  });

  it("keep what their attributes cannot say: further DHCP ranges, and the addresses of links", async () => {
    const cluster = await driver(options);
    const ranges = ["start-address=10.7.0.5,end-address=10.7.0.9", "start-address=10.7.0.50,end-address=10.7.0.59"];
    await given(
      simple("lab"),
      ["vnets", { vnet: "net", zone: "lab" }],
      ["vnets/net/subnets", { subnet: "10.7.0.0/24", type: "subnet", "dhcp-range": ranges }],
      fabric("core", "openfabric", { ip_prefix: "10.8.0.0/24" }),
      [
        "fabrics/node/core",
        { node_id: "pve", protocol: "openfabric", ip: "10.8.0.1", interfaces: ["name=eth1,ip=10.6.0.0/31"] },
      ],
    )(cluster.sim);

    const subnet = await cluster.import("proxmox_sdn_subnet", "net/10.7.0.0/24");
    await subnet.apply({
      vnet: "net",
      cidr: "10.7.0.0/24",
      dhcp_range: { start_address: "10.7.0.5", end_address: "10.7.0.20" },
    });
    const node = await cluster.import("proxmox_sdn_fabric_node_openfabric", "core/pve");
    await node.apply({ ...member, interface_names: ["eth1", "eth2"] });

    expect(await running(cluster.sim, "vnets/net/subnets")).toMatchObject([
      { "dhcp-range": [{ "end-address": "10.7.0.20" }, { "end-address": "10.7.0.59" }] },
    ]);
    expect(await running(cluster.sim, "fabrics/node")).toMatchObject([
      { interfaces: ["name=eth1,ip=10.6.0.0/31", "name=eth2"] },
    ]);
    const core = await cluster.import("proxmox_sdn_fabric_openfabric", "core");
    expect((await core.planFailing({ id: "core", ip6_prefix: "fd00:8::/64" })).text).toContain(
      "a fabric that has nodes",
    );
  });

  it.each([
    [ZONE, { id: "toolongname" }, "2 to 8 letters"],
    ["proxmox_sdn_subnet", { vnet: "net", cidr: "10.7.0.0/24", gateway: "10.8.0.1" }, "outside 10.7.0.0/24"],
    ["proxmox_sdn_controller_evpn", { id: "bgp1", asn: 1 }, "exactly one of peers and fabric"],
    ["proxmox_sdn_fabric_openfabric", { id: "core" }, "ip_prefix, ip6_prefix or both"],
  ])("are refused at plan: %s %j", async (type, config, text) => {
    expect((await (await driver(options)).resource(type).planFailing(config)).text).toContain(text);
  });
});
