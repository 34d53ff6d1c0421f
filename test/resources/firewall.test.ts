import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { effectOf, type Rule, ruleSteps, type Step } from "../../src/guest/firewall/rule-steps.ts";
import { UNKNOWN } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";
import { ARCHIVE } from "../support/guests.ts";

const long = (name: string) => `proxmox_virtual_environment_${name}`;
const [RULES, GROUP, ALIAS, IPSET, OPTIONS] = [
  "firewall_rules",
  "cluster_firewall_security_group",
  "firewall_alias",
  "firewall_ipset",
  "firewall_options",
].map(long);

const VM = { node_name: "pve", vm_id: 9000 };
const VM_RULES = "/nodes/pve/qemu/9000/firewall/rules";
const MOVES = "Moves it, which `moving` tests.";
const SCOPE = { node_name: MOVES, vm_id: MOVES, container_id: MOVES };

function base({ node_name: node, vm_id, container_id }) {
  if (!node) return "/cluster/firewall";
  return `/nodes/${node}${vm_id ? `/qemu/${vm_id}` : ""}${container_id ? `/lxc/${container_id}` : ""}/firewall`;
}

const allow = (dport: string, more = {}) => ({ type: "in", action: "ACCEPT", proto: "tcp", dport, ...more });
const DROP = { type: "in", action: "DROP" };
const FULL = allow("80,8080:8090", {
  comment: "Web",
  source: "192.0.2.0/24",
  dest: "198.51.100.1",
  sport: "1024:65535",
  log: "info",
  enabled: false,
});
const MACRO = { type: "out", action: "REJECT", macro: "SMTP" };

const ports = async (sim: Simulator, path = VM_RULES) =>
  (await sim.call("GET", path)).map(({ dport, action, enable }) => `${enable ? "" : "off "}${dport ?? action}`);
const writes = (sim: Simulator) => sim.requests.filter(({ method }) => method !== "GET");

describeLifeCycle(long("cluster_firewall"), {
  config: {},
  samples: {
    enabled: sample(true, { holds: { enable: 1 } }),
    ebtables: true,
    input_policy: "REJECT",
    output_policy: "DROP",
    forward_policy: "DROP",
    log_ratelimit: sample([{ enabled: false, burst: 7, rate: "3/minute" }]).or([{ burst: 9 }]),
  },
});

describeLifeCycle("proxmox_node_firewall", {
  config: { node_name: "pve" },
  samples: {
    node_name: "pve2",
    enabled: false,
    log_level_in: "info",
    log_level_out: "err",
    log_level_forward: "debug",
    ndp: false,
    nf_conntrack_max: 50_000,
    nf_conntrack_tcp_timeout_established: 9000,
    nftables: true,
    nosmurfs: false,
    smurf_log_level: "alert",
    tcp_flags_log_level: "crit",
  },
});

describeLifeCycle(OPTIONS, {
  config: VM,
  clientSide: SCOPE,
  samples: {
    enabled: true,
    dhcp: true,
    ipfilter: true,
    macfilter: false,
    ndp: true,
    radv: false,
    input_policy: "ACCEPT",
    output_policy: "REJECT",
    log_level_in: "info",
    log_level_out: "err",
  },
});

describeLifeCycle(RULES, {
  config: { ...VM, rule: [allow("22")] },
  clientSide: SCOPE,
  samples: { rule: sample([FULL, allow("22"), MACRO, { security_group: "web", iface: "net0" }]).or([]) },
});

describeLifeCycle(GROUP, {
  config: { name: "web" },
  clientSide: {
    ...Object.fromEntries(Object.keys(SCOPE).map((name) => [name, "Only warned of."])),
    "rule.security_group": "Refused.",
    "rule.iface": "Refused.",
  },
  samples: { name: "www", comment: "Pages", rule: [FULL, MACRO] },
  view: async (sim, { name }) => ({
    rules: await sim.call("GET", `/cluster/firewall/groups/${name}`),
    groups: await sim.call("GET", "/cluster/firewall/groups"),
  }),
});

describeLifeCycle(ALIAS, {
  config: { name: "office", cidr: "192.0.2.0/24" },
  clientSide: SCOPE,
  samples: { name: "Branch", cidr: "2001:db8::/48", comment: "Head office" },
});

describeLifeCycle(IPSET, {
  config: { ...VM, name: "monitors" },
  clientSide: SCOPE,
  samples: {
    name: "scrapers",
    comment: "Metrics",
    cidr: [{ name: "203.0.113.7", nomatch: true, comment: "Printer" }, { name: "203.0.113.0/28" }],
  },
  view: async (sim, state) => ({
    members: await sim.call("GET", `${base(state)}/ipset/${state.name}`),
    sets: await sim.call("GET", `${base(state)}/ipset`),
  }),
});

describe("the steps between two rule lists", () => {
  const rule = fc.record({
    type: fc.constant("in"),
    action: fc.constantFrom("ACCEPT", "DROP"),
    dport: fc.constantFrom("1", "2", "3"),
    enable: fc.constantFrom("1", "1", "0"),
    comment: fc.constantFrom("a", "b"),
  });
  const list = fc.array(
    rule.map((each): Rule => ({ ...each })),
    { maxLength: 7 },
  );

  /** As the server does it. */
  function after(rules: readonly Rule[], step: Step): Rule[] {
    if (step.kind === "insert") return [step.rule, ...rules];
    if (step.kind === "edit") return rules.with(step.pos, step.rule);
    const others = (from: number, to?: number) =>
      [...rules.entries()]
        .slice(from, to)
        .filter(([pos]) => pos !== step.pos)
        .map(([, each]) => each);
    return step.kind === "remove" ? others(0) : [...others(0, step.to), rules[step.pos], ...others(step.to)];
  }

  function course(held: Rule[], wanted: Rule[]) {
    const lists = [held];
    for (const step of ruleSteps(held, wanted, () => true)) {
      expect(step.before).toEqual(lists.at(-1));
      lists.push(after(step.before, step));
    }
    return lists;
  }

  const inForce = (rules: Rule[]) => rules.filter(({ enable }) => enable === "1");
  const verdict = (rules: Rule[], port: string) => inForce(rules).find(({ dport }) => dport === port)?.action;

  it("end at the wanted list, with every rule that stays in force throughout", () => {
    const property = fc.property(list, list, (held, wanted) => {
      const lists = course(held, wanted);
      const staying = inForce(held)
        .map(effectOf)
        .filter((effect) => inForce(wanted).map(effectOf).includes(effect));
      expect(lists.at(-1)).toEqual(wanted);
      for (const rules of lists) expect(inForce(rules).map(effectOf)).toEqual(expect.arrayContaining(staying));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("give a packet no third verdict while rules are only added, or only removed", () => {
    const property = fc.property(list, fc.array(fc.boolean(), { minLength: 7 }), (any, kept) => {
      const all = [...new Map(any.map((each) => [effectOf(each), each])).values()];
      const some = all.filter((_, index) => kept[index]);
      for (const rules of [...course(some, all), ...course(all, some)]) {
        for (const port of ["1", "2", "3"])
          expect([verdict(some, port), verdict(all, port)]).toContain(verdict(rules, port));
      }
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe("a rule list", () => {
  const config = (...rule: object[]) => ({ ...VM, rule });

  it("gets back a rule that was deleted by hand, in its place, and touches no other", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const rules = await cluster.create(RULES, config(allow("1"), allow("2"), allow("3")));
    expect(writes(sim)).toHaveLength(3);
    await sim.call("DELETE", `${VM_RULES}/1`);
    sim.requests.length = 0;
    await rules.apply();
    expect(await ports(sim)).toEqual(["1", "2", "3"]);
    expect(writes(sim).map(({ method }) => method)).toEqual(["POST", "PUT"]);
    expect(writes(sim)[1].params.digest).toMatch(/^[\da-f]{40}$/);
    expect(rules.state.rule.map(({ pos }) => pos)).toEqual([0, 1, 2]);
    await rules.expectEmptyPlan();
  });

  it("never has a new DROP in force above the rules that precede it", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const rules = await cluster.create(RULES, config(allow("22")));
    sim.faults.add({ kind: "error", method: "PUT", message: "disk full" });
    await rules.applyFailing(config(allow("22"), DROP));
    expect(await ports(sim)).toEqual(["off DROP", "22"]);
    sim.faults.clear();
    await rules.apply(config(allow("22"), DROP));
    expect(await ports(sim)).toEqual(["22", "DROP"]);
  });

  it.each(["POST", "PUT", "DELETE"])("survives a lost reply to a %s", async (method) => {
    const cluster = await driver();
    const { sim } = cluster;
    const rules = await cluster.create(RULES, config(allow("1"), allow("2"), allow("3")));
    sim.faults.add({ kind: "lost-reply", method });
    await rules.apply(config(allow("3"), allow("1"), DROP));
    expect(await ports(sim)).toEqual(["3", "1", "DROP"]);
  });

  it("keeps a rule that the plan did not show, until one does", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const rules = await cluster.create(RULES, config(allow("1"), allow("2")));
    await sim.call("POST", VM_RULES, allow("9", { enable: 1 }));
    await rules.apply(config(allow("2")), { refresh: false });
    expect(await ports(sim)).toEqual(["9", "2"]);
    await rules.apply();
    expect(await ports(sim)).toEqual(["2"]);
  });

  it("warns of a match beside a group, and converges", async () => {
    const cluster = await driver();
    const rules = cluster.resource(RULES);
    const given = config({ security_group: "web", type: "in", source: "192.0.2.1" }, DROP);
    expect((await rules.apply(given)).text).toContain("Proxmox ignores type, source");
    expect(await ports(cluster.sim)).toEqual(["web", "DROP"]);
    await rules.expectEmptyPlan();
  });

  it("takes over no rules unasked", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    await sim.call("POST", VM_RULES, allow("9"));
    const rules = cluster.resource(RULES);
    expect((await rules.applyFailing(config(DROP))).text).toContain('Import it with the ID "vm/pve/9000"');
    expect([rules.state, await ports(sim)]).toEqual([null, ["off 9"]]);
  });

  it("works with names, lists and notes as people write them", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const made = [
      await cluster.create(ALIAS, { name: "Gateway", cidr: "192.0.2.1/32", comment: " Router\n" }),
      await cluster.create(IPSET, {
        name: "Admins",
        cidr: [
          { name: "2001:DB8:0::5/64" },
          { name: "192.0.2.9/24" },
          { name: "dc/Gateway" },
          { name: "198.51.100.1/32" },
        ],
      }),
      await cluster.create(GROUP, { name: "Web", rule: [{ type: "IN", action: "ACCEPT", macro: "https" }] }),
      await cluster.create(
        RULES,
        config(
          { security_group: "Web" },
          allow("80, 443", { proto: "TCP", source: "+Admins", dest: "Gateway", comment: "Ü # 1\r\n" }),
        ),
      ),
    ];
    expect(await sim.call("GET", VM_RULES)).toMatchObject([
      { type: "group", action: "web" },
      { dport: "80,443", source: "+admins", comment: "Ü # 1" },
    ]);
    for (const each of made) await each.expectEmptyPlan();
    for (const each of made.reverse()) await each.destroy();
    expect([await sim.call("GET", "/cluster/firewall/refs"), await ports(sim)]).toEqual([[], []]);
  });

  it.each([
    [RULES, config({ type: "in" }), "rule[0].action"],
    [RULES, config(DROP, { ...DROP, dport: "22" }), "rule[1].dport"],
    [RULES, config({ ...DROP, iface: "eth0" }), "net0"],
    [RULES, config({ ...DROP, comment: "a\nIN ACCEPT" }), "several lines"],
    [RULES, { vm_id: 100 }, "needs node_name"],
    [GROUP, { name: "web", rule: [{ security_group: "other" }] }, "cannot apply another"],
    [GROUP, { name: "web", rule: [{ ...DROP, iface: "net0" }] }, "rule that applies the group"],
    [ALIAS, { node_name: "pve", name: "gw", cidr: "192.0.2.1" }, "A node has no aliases"],
    [IPSET, { name: "all", cidr: [{ name: "0.0.0.0/0" }] }, "two halves"],
    [IPSET, { name: "twice", cidr: [{ name: "192.0.2.1" }, { name: "192.0.2.1/32" }] }, "earlier member"],
    [OPTIONS, { node_name: "pve" }, "Set vm_id or container_id"],
  ])("refuses at plan: %s %j", async (type, given, complaint) => {
    expect((await (await driver()).resource(type).planFailing(given)).text).toContain(complaint);
  });

  it("names the rule that the server refuses, and removes nothing", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const rules = await cluster.create(RULES, config(allow("1")));
    const { text } = await rules.applyFailing(config(allow("2"), allow("3", { source: "+nobody" })));
    expect(text).toMatch(/rule\[1\]\.source.*no such ipset/s);
    expect(await ports(sim)).toEqual(["1"]);
  });
});

describe("moving", () => {
  const CT = { node_name: "pve2", container_id: 200 };

  it.each([
    [RULES, { rule: [DROP] }, "rules", [{}, { node_name: "pve" }, { node_name: "pve2" }, VM, CT]],
    [ALIAS, { name: "gw", cidr: "192.0.2.1" }, "aliases", [{}, VM, CT]],
    [IPSET, { name: "gws", cidr: [{ name: "192.0.2.1" }] }, "ipset", [{}, VM, CT]],
  ])("%s leaves nothing behind, and can be imported from each place", async (type, config, leaf, scopes) => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/nodes/pve2/lxc", { vmid: 200, ostemplate: ARCHIVE, rootfs: "local-lvm:1" });
    const resource = cluster.resource(type);
    for (const scope of scopes) {
      await resource.apply({ ...config, ...scope });
      const counts = await Promise.all(
        scopes.map(async (each) => (await cluster.sim.call("GET", `${base(each)}/${leaf}`)).length),
      );
      expect(counts).toEqual(scopes.map((each) => Number(each === scope)));
      await resource.expectEmptyPlan();
    }
    const imported = await cluster.import(type, `container/pve2/200${"name" in config ? `/${config.name}` : ""}`);
    await imported.expectEmptyPlan(resource.config);
  });

  it("a guest to another node writes no rule", async () => {
    const cluster = await driver();
    const rules = await cluster.create(RULES, { ...VM, rule: [DROP] });
    cluster.sim.requests.length = 0;
    await rules.apply({ ...VM, node_name: "pve3", rule: [DROP] });
    expect(writes(cluster.sim)).toEqual([]);
    await rules.expectEmptyPlan();
  });

  it("is not needed for an update to restore what went with a replaced guest", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const scope = { node_name: "pve", vm_id: 100 };
    const held = () =>
      Promise.all(["rules", "options", "refs"].map((leaf) => sim.call("GET", `${base(scope)}/${leaf}`)));
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100 });
    const made = [
      await cluster.create(OPTIONS, { ...scope, enabled: true }),
      await cluster.create(ALIAS, { ...scope, name: "gw", cidr: "192.0.2.1" }),
      await cluster.create(IPSET, { ...scope, name: "gws", cidr: [{ name: "gw" }] }),
      await cluster.create(RULES, { ...scope, rule: [allow("22", { source: "+gws" })] }),
    ];
    const before = await held();
    await sim.call("DELETE", "/nodes/pve/qemu/100");
    cluster.warm = true;
    await cluster.create("proxmox_vm", { vm_id: 100, node: "pve", power: "stopped" });
    expect(await held()).not.toEqual(before);
    const runtime = await cluster.start();
    for (const { type, state, config } of made) {
      expect((await runtime.plan(type, state, { ...config, vm_id: UNKNOWN })).replace).toEqual([]);
      expect((await runtime.apply(type, state, state, config)).diagnostics).toEqual([]);
    }
    expect(await held()).toEqual(before);
  });
});

it("changes an IP set's members in place, exceptions first", async () => {
  const cluster = await driver();
  const [a, b] = [{ name: "192.0.2.0/24" }, { name: "2001:db8::/32" }];
  const set = await cluster.create(IPSET, { name: "nets", cidr: [b, a] });
  await set.expectEmptyPlan({ name: "nets", cidr: [a, b] });
  cluster.sim.requests.length = 0;
  const cidr = [{ ...a, comment: "Office" }, { name: "10.0.0.0/8" }, { name: "10.1.0.0/16", nomatch: true }];
  expect((await set.apply({ name: "nets", cidr })).action).toBe("update");
  expect(writes(cluster.sim).map(({ method, params }) => params.cidr ?? method)).toEqual([
    "10.1.0.0/16",
    "PUT",
    "10.0.0.0/8",
    "DELETE",
  ]);
  await set.expectEmptyPlan();
});

it("returns a node's options to their defaults on destroy, and keeps those that it does not know", async () => {
  const cluster = await driver();
  await cluster.sim.call("PUT", "/nodes/pve/firewall/options", { tcpflags: 1 });
  await (await cluster.create("proxmox_node_firewall", { node_name: "pve", nftables: true })).destroy();
  expect(Object.keys(await cluster.sim.call("GET", "/nodes/pve/firewall/options"))).toEqual(["tcpflags", "digest"]);
});
