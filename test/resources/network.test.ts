import { describe, expect, it } from "vitest";
import { editedInterfaces } from "../../src/resources/network/staged.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

type Json = ReturnType<typeof JSON.parse>;

const BRIDGE = "proxmox_network_linux_bridge";
const VLAN = "proxmox_network_linux_vlan";
const BOND = "proxmox_network_linux_bond";
const NETWORK = "/nodes/pve/network";

const nics = ["eth0", "eth1", "eth2", "eth3"];
const options = {
  cluster: {
    nodes: [
      { name: "pve", nics },
      { name: "pve2", nics },
    ],
  },
};

const held = (sim: Simulator, name: string) => sim.call<Json>("GET", `${NETWORK}/${name}`);
const names = async (sim: Simulator) => (await sim.call<Json[]>("GET", NETWORK)).map(({ iface }) => iface);
const writes = (sim: Simulator) => sim.requests.filter(({ method }) => method !== "GET");
const reloads = (sim: Simulator) => writes(sim).filter(({ method, path }) => method === "PUT" && path === NETWORK);

const lifeCycle = (type: string, config: Values, samples: object) =>
  describeLifeCycle(type, {
    cluster: options,
    config: { node_name: "pve", ...config },
    samples: {
      node_name: "pve2",
      address: sample("198.51.100.2/24", {
        with: { gateway: "198.51.100.1" },
        holds: { method: "static", cidr: "198.51.100.2/24", gateway: "198.51.100.1" },
      }),
      address6: sample("2001:db8::2/64", {
        with: { gateway6: "2001:db8::1" },
        holds: { method6: "static", cidr6: "2001:db8::2/64", gateway6: "2001:db8::1" },
      }),
      autostart: false,
      mtu: 1400,
      comment: sample("Rack 2\r\nTop \n", { holds: { comments: "Rack 2\nTop\n" } }),
      ...samples,
    },
    clientSide: { timeout_reload: "It bounds the wait for the reload, which a test below shows." },
    volatile: ["priority"],
  });

lifeCycle(
  BRIDGE,
  { name: "vmbr2" },
  {
    name: "vmbr3",
    ports: sample(["eth2", "eth1"], { holds: { bridge_ports: "eth1 eth2" } }),
    vlan_aware: sample(true, { holds: { bridge_vlan_aware: 1, bridge_vids: "2-4094" } }),
    vids: sample("10, 20-30", { with: { vlan_aware: true }, holds: { bridge_vids: "10 20-30" } }),
  },
);
lifeCycle(VLAN, { name: "storage", interface: "eth1", vlan: 20 }, { name: "vlan20", interface: "eth2", vlan: 30 });
lifeCycle(
  BOND,
  { name: "bond0", slaves: ["eth1", "eth2"], bond_mode: "balance-rr" },
  {
    name: "bond1",
    slaves: sample(["eth3", "eth1"], { holds: { slaves: "eth1 eth3" } }),
    bond_primary: sample("eth2", { with: { bond_mode: "active-backup" } }),
    bond_xmit_hash_policy: sample("layer3+4", { with: { bond_mode: "802.3ad" } }),
  },
);

describe("a node's interfaces", () => {
  const on = (name: string, more: Values = {}) => ({ node_name: "pve", name, ...more });

  it("come up in one reload, in whatever order they arrive", async () => {
    const cluster = await driver(options);
    const runtime = await cluster.start();
    cluster.start = async () => runtime;
    const wanted: [string, Values][] = [
      [VLAN, on("vmbr2.30")],
      [BRIDGE, on("vmbr2", { ports: ["bond0"] })],
      [BOND, on("bond0", { slaves: ["eth1", "eth2"] })],
    ];
    const plans = await Promise.all(wanted.map(([type, config]) => runtime.plan(type, null, config)));

    const outcomes = await Promise.all(
      wanted.map(([type, config], at) => runtime.apply(type, null, plans[at]?.state ?? {}, config)),
    );

    expect(outcomes.flatMap(({ diagnostics }) => diagnostics)).toEqual([]);
    expect(outcomes[0]?.state).toMatchObject({ id: "pve:vmbr2.30", interface: "vmbr2", vlan: 30 });
    expect(reloads(cluster.sim)).toHaveLength(1);
    for (const name of ["bond0", "vmbr2", "vmbr2.30"])
      expect(await held(cluster.sim, name)).toMatchObject({ active: 1 });
  });

  it("move the gateway in one step, and never lose it to half a move", async () => {
    const cluster = await driver(options);
    const runtime = await cluster.start();
    const [a, b] = [on("vmbr2", { address: "198.51.100.2/24" }), on("vmbr3", { address: "203.0.113.2/24" })];
    const made = [await cluster.create(BRIDGE, b), await cluster.create(BRIDGE, { ...a, gateway: "198.51.100.1" })];
    const move = async (more: Values) => {
      const configs = [{ ...b, gateway: "203.0.113.1", ...more }, a];
      const plans = await Promise.all(made.map(({ state }, at) => runtime.plan(BRIDGE, state, configs[at] ?? {})));
      const applying = made.map(({ state }, at) =>
        runtime.apply(BRIDGE, state, plans[at]?.state ?? {}, configs[at] ?? {}),
      );
      return JSON.stringify((await Promise.all(applying)).flatMap(({ diagnostics }) => diagnostics));
    };
    cluster.sim.requests.length = 0;

    expect(await move({ ports: ["eth9"] })).toMatch(/unable to find bridge port 'eth9'.*was not reloaded/);
    expect(reloads(cluster.sim)).toEqual([]);
    expect(await held(cluster.sim, "vmbr2")).toMatchObject({ gateway: "198.51.100.1" });

    expect(await move({})).toBe("[]");
    expect(reloads(cluster.sim)).toHaveLength(1);
    expect(await held(cluster.sim, "vmbr3")).toMatchObject({ gateway: "203.0.113.1" });
  });

  it("keep their addresses in use when something else changes", async () => {
    // Bun and Node have differed in how they spell an IPv6 address.
    const cluster = Object.assign(await driver(options), { built: true });
    const config = on("vmbr2", { address: "198.51.100.2/24", address6: "2001:DB8:0::2/64" });
    const bridge = await cluster.create(BRIDGE, config);
    await bridge.apply({ ...config, mtu: 1400 });
    expect(await held(cluster.sim, "vmbr2")).toMatchObject({ method: "static", method6: "static", mtu: "1400" });
    await bridge.expectEmptyPlan({ ...config, mtu: 1400, address6: "2001:db8::2/64" });
  });

  it("are left alone while someone else's edits are staged, which are reported", async () => {
    const cluster = await driver(options);
    await cluster.sim.call("POST", NETWORK, { iface: "vmbr9", type: "bridge", autostart: 1 });
    const bridge = cluster.resource(BRIDGE);

    expect((await bridge.plan(on("vmbr2"))).text).toContain("They concern vmbr9");
    expect((await bridge.applyFailing(on("vmbr2"))).text).toMatch(/someone else staged.*\+iface vmbr9/s);
    expect(writes(cluster.sim)).toEqual([]);
    expect(await names(cluster.sim)).toContain("vmbr9");
  });

  it("mend a staged edit or deletion of themselves", async () => {
    const cluster = await driver(options);
    const bridge = await cluster.create(BRIDGE, on("vmbr2", { mtu: 1400, comment: "a" }));
    await cluster.create(BRIDGE, on("vmbr3"));
    await cluster.sim.call("PUT", `${NETWORK}/vmbr2`, { type: "bridge", mtu: 1300 });
    expect((await bridge.apply()).action).toBe("update");
    await cluster.sim.call("DELETE", `${NETWORK}/vmbr2`);
    expect((await bridge.apply()).action).toBe("create");
    expect(await held(cluster.sim, "vmbr2")).toMatchObject({ mtu: "1400", active: 1 });
  });

  it("leave nothing staged when the reload is refused", async () => {
    const cluster = await driver(options);
    cluster.sim.faults.add({ kind: "error", method: "PUT", path: NETWORK, message: "you need ifupdown2" });
    expect((await cluster.resource(BRIDGE).applyFailing(on("vmbr2"))).text).toContain("ifupdown2");
    expect(await names(cluster.sim)).not.toContain("vmbr2");
  });

  it("give up on a reload after timeout_reload, and stay in the state", async () => {
    const cluster = await driver(options);
    cluster.sim.faults.add({ kind: "slow-task", method: "PUT", path: NETWORK, ms: 60_000_000 });
    const bridge = cluster.resource(BRIDGE);
    expect((await bridge.applyFailing(on("vmbr2", { timeout_reload: 5 }))).text).toContain("may still be running");
    expect(bridge.state).toMatchObject({ id: "pve:vmbr2" });
  });

  it("are not changed in a way that turns their DHCP off", async () => {
    const cluster = await driver(options);
    const bridge = await cluster.create(BRIDGE, on("vmbr2"));
    const body = JSON.stringify({ data: [{ iface: "vmbr2", type: "bridge", method: "dhcp" }] });
    cluster.sim.faults.add({ kind: "reply", method: "GET", path: NETWORK, body });
    expect((await bridge.planFailing(on("vmbr2", { mtu: 1400 }))).text).toContain("Its method is dhcp");
  });

  it.each([
    [BRIDGE, on("vmbr2", { vids: "10" }), "needs vlan_aware"],
    [BRIDGE, on("vmbr2", { address: "198.51.100.2" }), "with a prefix length"],
    [BRIDGE, on("vmbr2", { gateway6: "2001:db8::1" }), "needs address6"],
    [VLAN, on("eth1.20", { vlan: 30 }), "makes it 20"],
    [VLAN, on("storage", { vlan: 30 }), "Missing interface"],
    [BOND, on("bond0", { slaves: ["eth1"], bond_primary: "eth1" }), "active-backup"],
  ])("refuse at plan what the server would not keep: %s %j", async (type, config, text) => {
    const cluster = await driver(options);
    expect((await cluster.resource(type).planFailing(config)).text).toContain(text);
  });
});

describe("the owner of a staged edit", () => {
  const rows = ["eth0", "vmbr0", "vmbr1"].map((iface, at) => ({ iface, priority: 3 + at }));
  it.each([
    [" iface vmbr0 inet static\n-\taddress 192.0.2.10/24\n+\taddress 192.0.2.11/24\n", ["vmbr0"]],
    [" \tbridge-fd 0\n+\tmtu 1400\n \n auto vmbr1\n", ["vmbr0"]],
    [" \tbridge-fd 0\n+#note\n \n source /etc/network/interfaces.d/*\n", ["vmbr1"]],
    [" \tbridge-fd 0\n \n-auto vmbr5\n-iface vmbr5 inet manual\n-\tbridge-fd 0\n-\n auto vmbr1\n", ["vmbr5"]],
    [" \tbridge-fd 0\n+\tmtu 1400\n #a\n #b\n #c\n", [undefined]],
  ])("is found in %j", (hunk, owners) => {
    expect(editedInterfaces({ rows, diff: `--- a\n+++ b\n@@ -1,4 +1,4 @@\n${hunk}` })).toEqual(owners);
  });
});
