import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, onServer, parts, writes, writesAfterBoot } from "../support/guests.ts";

const VM = { clone: { vm_id: 9000 }, node: "pve", wait_for: {} };
const CONTAINER = { image: ARCHIVE, node: "pve", networks: { net0: {} }, wait_for: {} };
const POSTGRES = { protocol: "tcp", ports: "5432", source: "192.0.2.0/24" };
const RULES = "proxmox_virtual_environment_firewall_rules";

async function guardedCluster() {
  const cluster = await driver({ timeScale: 0.0001 });
  const { sim } = cluster;
  await sim.call("PUT", "/cluster/firewall/options", { enable: 1 });
  await sim.call("POST", "/cluster/firewall/groups", { group: "admins" });
  const server = onServer(sim, 100);
  const get = (below: string) => server.call("GET", `/firewall/${below}`);
  const members = async (name: string) =>
    (await get(`ipset/${name}`)).map((row) => (row.nomatch ? "!" : "") + row.cidr);
  return { cluster, sim, server, get, members };
}

describe.each([
  { type: "proxmox_vm", base: VM },
  { type: "proxmox_container", base: CONTAINER },
])("the firewall of a $type", ({ type, base }) => {
  const firewall = {
    inbound: "reject",
    log_inbound: "info",
    aliases: { Office: "198.51.100.7/32" },
    ip_sets: { Peers: ["203.0.113.0/24", "!203.0.113.9", "guest/office"] },
    rules: [
      POSTGRES,
      { security_group: "Admins", network: "net0" },
      { macro: "ssh", source: "+Peers", comment: "a, b: c" },
      { direction: "out", action: "drop", protocol: "UDP", ports: "53, 8000-8100", destination: "office" },
      { protocol: "icmp", icmp_type: "echo-request", enabled: false, log: "debug" },
    ],
  };

  it("stands before the first boot, is imported, and goes with the attribute", async () => {
    const { cluster, sim, server, get, members } = await guardedCluster();
    const guest = await cluster.create(type, { ...base, firewall });
    expect(writesAfterBoot(sim)).toEqual([]);
    expect(await get("options")).toMatchObject({ enable: 1, policy_in: "REJECT", log_level_in: "info" });
    expect(await get("rules")).toMatchObject([
      { type: "in", action: "ACCEPT", proto: "tcp", dport: "5432", source: "192.0.2.0/24", enable: 1 },
      { type: "group", action: "admins", iface: "net0", enable: 1 },
      { macro: "SSH", source: "+peers", comment: "a, b: c" },
      { type: "out", action: "DROP", proto: "udp", dport: "53,8000:8100", dest: "office" },
      { proto: "icmp", "icmp-type": "echo-request", enable: 0, log: "debug" },
    ]);
    expect(await members("peers")).toEqual(["203.0.113.0/24", "!203.0.113.9", "guest/office"]);
    expect(parts((await server.config()).net0).firewall).toBe("1");
    expect((await guest.expectEmptyPlan()).text).toBe("");

    const imported = await cluster.import(type, "100");
    expect(imported.state.firewall).toMatchObject({ inbound: "reject", aliases: { office: "198.51.100.7" } });
    expect(imported.state.firewall.rules[1]).toMatchObject({ security_group: "admins", direction: null });
    sim.requests.length = 0;
    expect((await imported.apply({ node: "pve" })).text).toContain("What firewall stood for stays");
    expect(writes(sim)).toEqual([]);

    expect((await guest.apply(base)).text).toContain("will be switched off");
    expect([await get("rules"), await get("aliases"), await get("ipset")]).toEqual([[], [], []]);
    expect(Object.keys(await get("options"))).toEqual(["digest"]);
    expect([Object.keys(await server.config()), await server.pending()]).toEqual([
      expect.arrayContaining(["net0"]),
      [],
    ]);
    await guest.expectEmptyPlan();
  });
});

describe("firewall", () => {
  it("shows each kind of drift, and mends it", async () => {
    const { cluster, server, get, members } = await guardedCluster();
    const firewall = { rules: [POSTGRES], ip_sets: { peers: ["192.0.2.1"] } };
    const guest = await cluster.create("proxmox_vm", { ...VM, firewall });
    const before = [await get("rules"), await members("peers")];
    const card = (await server.config()).net0;
    for (const [method, path, params, shown] of [
      ["POST", "/firewall/rules", { type: "in", action: "ACCEPT", enable: 1 }, "firewall.rules"],
      ["PUT", "/firewall/rules/0", { enable: 0 }, "firewall.rules"],
      ["PUT", "/firewall/options", { policy_in: "ACCEPT" }, "firewall.inbound"],
      ["PUT", "/firewall/options", { enable: 0 }, "firewall"],
      ["POST", "/firewall/ipset/peers", { cidr: "192.0.2.2" }, "firewall.ip_sets"],
      ["PUT", "/config", { net0: card.replace(",firewall=1", "") }, "will apply to net0"],
    ] as const) {
      await server.call(method, path, params);
      const plan = await guest.apply();
      expect(`${plan.changed} ${plan.text}`).toContain(shown);
      expect([await get("rules"), await members("peers"), (await server.config()).net0]).toEqual([...before, card]);
    }
    expect(await get("options")).toMatchObject({ enable: 1, policy_in: "DROP" });
    await guest.expectEmptyPlan();
  });

  it("closes its policy before rules go, and opens it after they have come", async () => {
    const { cluster, sim } = await guardedCluster();
    const open = { ...VM, firewall: { inbound: "accept", rules: [{ ...POSTGRES, action: "drop" }] } };
    const guest = await cluster.create("proxmox_vm", open);
    const order = async (config) => {
      sim.requests.length = 0;
      await guest.apply(config);
      return writes(sim).map((call) => call.replace(/ .*firewall\/(\w+).*/, " $1"));
    };
    expect(await order({ ...VM, firewall: { rules: [] } })).toEqual(["PUT options", "DELETE rules"]);
    expect(await order(open)).toEqual(["POST rules", "PUT options"]);
  });

  it("replaces what a clone inherits, and leaves a card that says otherwise", async () => {
    const { cluster, sim, server, get, members } = await guardedCluster();
    const template = onServer(sim, 9000);
    await template.call("PUT", "/firewall/options", { policy_in: "ACCEPT", policy_out: "DROP" });
    await template.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", enable: 1 });
    await template.call("POST", "/firewall/ipset", { name: "ipfilter-net0" });
    await template.call("POST", "/firewall/ipset/ipfilter-net0", { cidr: "192.0.2.99" });
    const config = (ipv4: string, ip_filter = true) => ({
      ...VM,
      networks: { net0: { ipv4 }, net1: { firewall: false } },
      firewall: { rules: [POSTGRES], ip_filter },
    });
    const guest = await cluster.create("proxmox_vm", config("192.0.2.5/24"));
    expect(await get("options")).toMatchObject({ policy_in: "DROP", policy_out: "DROP", ipfilter: 1 });
    expect([(await get("rules")).length, await members("ipfilter-net0")]).toEqual([1, ["192.0.2.5"]]);
    expect(parts((await server.config()).net1).firewall).toBe("0");
    await guest.expectEmptyPlan();

    await guest.apply(config("192.0.2.6/24"), { atPlan: config(UNKNOWN as never) });
    expect(await members("ipfilter-net0")).toContain("192.0.2.6");
    await guest.expectEmptyPlan();
    expect((await guest.planFailing(config("dhcp"))).text).toContain("ip_filter would cut net0 off");
    await guest.apply(config("192.0.2.6/24", false));
    expect(await get("ipset")).toEqual([]);
  });

  it("names the rules that it takes from a guest, and removes none that the plan did not show", async () => {
    const { cluster, sim, server } = await guardedCluster();
    const guest = await cluster.create("proxmox_vm", VM);
    const add = (macro: string) => server.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", macro });
    await add("SSH");
    const config = { ...VM, firewall: { rules: [POSTGRES] } };
    expect((await guest.apply(config)).text).toMatch(/will lose rules\n.*IN ACCEPT -macro SSH/);
    sim.requests.length = 0;
    const { text } = await guest.applyFailing({ ...VM, firewall: { rules: [] } }, { between: () => add("DNS") });
    expect([text, writes(sim)]).toEqual([expect.stringMatching(/did not show: IN ACCEPT -macro DNS/), []]);
  });

  it("gives a replacement what stands beside the attribute, and none of what it dropped", async () => {
    const { cluster, server, get } = await guardedCluster();
    const base = { ...VM, vm_id: 100, replace_on_source_change: true };
    const networks = { net0: { ipv4: "192.0.2.5/24" } };
    const firewall = { ip_filter: true, aliases: { old: "192.0.2.1" } };
    const guest = await cluster.create("proxmox_vm", { ...base, networks, firewall });
    await server.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", macro: "SSH", enable: 1 });
    await server.call("PUT", "/firewall/options", { policy_out: "DROP" });
    expect((await guest.apply({ ...base, clone: { name: "debian" }, firewall: {} })).action).toBe("replace");
    expect([await get("rules"), await get("aliases"), await get("ipset")]).toMatchObject([[{ macro: "SSH" }], [], []]);
    expect(await get("options")).toEqual({ enable: 1, policy_out: "DROP", digest: expect.any(String) });
    await guest.expectEmptyPlan();
  });

  it("says at every plan that the datacenter's firewall is off", async () => {
    const cluster = await driver({ timeScale: 0.0001 });
    const guest = cluster.resource("proxmox_vm");
    expect((await guest.apply({ ...VM, firewall: {} })).text).toContain("datacenter's firewall is off");
    expect((await guest.expectEmptyPlan()).text).toContain("datacenter's firewall is off");
  });

  it("refuses a separate resource for the same thing, and allows one for the rest", async () => {
    const { cluster } = await guardedCluster();
    cluster.warm = true;
    const guest = await cluster.create("proxmox_vm", { ...VM, firewall: {}, ha: {} });
    const scope = { node_name: "pve", vm_id: 100 };
    await cluster.create(RULES, { ...scope, rule: [{ type: "in", action: "ACCEPT", macro: "SSH" }] });
    for (const [type, config, attribute] of [
      ["proxmox_virtual_environment_firewall_options", scope, "firewall"],
      ["proxmox_haresource", { resource_id: "vm:100" }, "ha"],
    ] as const) {
      const { text } = await cluster.resource(type).planFailing(config);
      expect(text).toContain(`Both the attribute ${attribute} of a proxmox_vm and a ${type} manage`);
    }
    const { text } = await guest.planFailing({ ...VM, firewall: { rules: [] } });
    expect(text).toContain(`Both the attribute firewall.rules of a proxmox_vm and a ${RULES}`);
  });

  it("refuses bad rules at plan, by attribute, and missing names before it makes the guest", async () => {
    const { cluster, sim } = await guardedCluster();
    cluster.warm = true;
    const withRule = (rule: object) => ({ ...VM, firewall: { rules: [POSTGRES, rule] } });
    for (const [rule, name, words] of [
      [{ protocol: "tcp", ports: "90-80" }, "ports", 'backwards. Write "80-90"'],
      [{ protocol: "tcp", source_ports: "90:80" }, "source_ports", "backwards"],
      [{ protocol: "tcp", ports: "65536" }, "ports", "not a port"],
      [{ protocol: "tcp", ports: "" }, "ports", "names no port"],
      [{ ports: "22" }, "ports", "needs a protocol"],
      [{ protocol: "tpc", ports: "22" }, "protocol", "has no ports"],
      [{ source: "" }, "source", "names no address"],
      [{ source: "192.0.2.1/24" }, "source", "beyond its prefix"],
      [{ source: "192.0.2.9-192.0.2.1" }, "source", "backwards"],
      [{ source: "192.0.2.300" }, "source", "not an address"],
      [{ source: "192.0.2.1", destination: "2001:db8::1" }, "destination", "mixes IPv4 and IPv6"],
      [{ security_group: "admins", source: "192.0.2.1" }, "source", "ignores it"],
      [{ macro: "SHH" }, "macro", 'no macro "SHH"'],
      [{ comment: "a\nb" }, "comment", "several lines"],
    ] as const) {
      const { text } = await cluster.resource("proxmox_vm").planFailing(withRule(rule));
      expect(text).toContain(`[firewall.rules[1].${name}]`);
      expect(text).toContain(words);
    }
    for (const rule of [{ security_group: "admin" }, { source: "+nobody" }, { destination: "dc/nowhere" }]) {
      expect((await cluster.resource("proxmox_vm").applyFailing(withRule(rule))).text).toContain("The firewall has no");
    }
    expect(writes(sim)).toEqual([]);
  });
});
