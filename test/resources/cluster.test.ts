// Making a cluster of bare nodes, each of which answers on its own endpoint.
import { describe, expect, it, vi } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { UNKNOWN, type Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { simulator } from "../support/cluster.ts";
import { driver, Failure } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, asRoot } from "../support/guests.ts";
import { killedAt } from "../support/kill.ts";

const [CLUSTER, MEMBER] = ["proxmox_cluster", "proxmox_cluster_member"];
const nodes = ["pve2", "pve3"].map((name) => ({ name, joined: false }));

async function bare({ made = true, timeScale = 0.002, pve = 9 as 8 | 9, others = 2 } = {}) {
  const cluster = await driver({ timeScale, pve, cluster: { extends: "bare", nodes: nodes.slice(0, others) } });
  const { sim } = cluster;
  Object.assign(cluster.env, asRoot(sim));
  if (made) await sim.call("POST", "/cluster/config", { clustername: "home" });
  await sim.settle();
  const config = (node: string, more: Values = {}): Values => {
    const { endpoint, fingerprint } = sim.unjoined[node];
    return { node, endpoint, fingerprint, password_wo: sim.password, ...more };
  };
  return { cluster, sim, config };
}

const members = async (sim: Simulator) => (await sim.call("GET", "/cluster/config/nodes")).map(({ name }) => name);
const changes = ({ requests }: Simulator) =>
  requests.filter(({ method, path }) => method !== "GET" && path !== "/access/ticket");

describe("a cluster", () => {
  it.each([8, 9] as const)("is made on PVE %i, and is still the cluster of the node's earlier state", async (pve) => {
    const { cluster, sim } = await bare({ made: false, pve });
    const pool = await cluster.create("proxmox_virtual_environment_pool", { pool_id: "early" });
    const config = { name: "home", links: ["192.0.2.10\n"] };
    const made = await cluster.create(CLUSTER, config);

    expect(await sim.call("GET", "/cluster/config/nodes")).toMatchObject([{ name: "pve", ring0_addr: "192.0.2.10" }]);
    expect(made.state.cluster_id).toBe(pool.state.cluster_id);
    await Promise.all([made.expectEmptyPlan(), pool.expectEmptyPlan()]);
    await (await cluster.import(CLUSTER, "home")).expectEmptyPlan(config);
    expect((await made.planFailing({ name: "away" })).text).toContain('Write name = "home"');
    expect((await made.planFailing({ ...config, links: ["192.0.2.9"] })).text).toContain("another value for links");
    expect((await cluster.resource(CLUSTER).planFailing({ name: "away" })).text).toContain("already in the cluster");
    expect((await made.destroy()).text).toContain("only leaves the state");
    expect(await members(sim)).toEqual(["pve"]);
  });

  it("is not made on an address that the node lacks", async () => {
    const { cluster, sim } = await bare({ made: false });
    const { errors } = await cluster.resource(CLUSTER).applyFailing({ name: "home", links: ["192.0.2.99"] });
    expect([errors[0]?.summary, changes(sim)]).toEqual(["The node pve does not have the address 192.0.2.99", []]);
  });

  it.each(["lost-reply", "kill"])("is made once, in spite of a %s", async (fault) => {
    const { cluster, sim } = await bare({ made: false, timeScale: 0.05 });
    const made = cluster.resource(CLUSTER);
    if (fault === "kill") await killedAt(sim, made, { name: "home" }, ({ path }) => path.includes("/tasks/"));
    else sim.faults.add({ kind: "lost-reply", method: "POST", path: "/cluster/config" });
    await made.apply({ name: "home" });
    expect([await members(sim), changes(sim).length]).toEqual([["pve"], 1]);
    await made.expectEmptyPlan();
  });
});

describe("a member", () => {
  it("tells a token at plan that it needs root, and so does the cluster", async () => {
    const { cluster, sim, config } = await bare({ made: false });
    cluster.env.PROXMOX_VE_API_TOKEN = sim.token;
    expect((await cluster.resource(CLUSTER).planFailing({ name: "home" })).text).toContain("needs root@pam");
    expect((await cluster.resource(MEMBER).planFailing(config("pve2"))).text).toContain("needs root@pam");
  });

  it.each([8, 9] as const)("joins on PVE %i, after a plan that names what is lost", async (pve) => {
    const { cluster, sim, config } = await bare({ pve });
    const { call } = sim.unjoined.pve2;
    await call("POST", "/access/users", { userid: "local@pve" });
    await call("POST", "/storage", { storage: "scratch", type: "dir", path: "/srv/scratch" });
    const member = cluster.resource(MEMBER);
    const plan = await member.plan(config("pve2", { links: ["192.0.2.11"] }));
    expect(plan.text).toContain("Users: local@pve\nAPI tokens: root@pam!test\nStorages, whose data stays: scratch");

    const applied = await member.apply(config("pve2", { links: ["192.0.2.11"] }));

    expect(await members(sim)).toEqual(["pve", "pve2"]);
    const [authority] = await call("GET", "/nodes/pve2/certificates/info");
    expect(authority.subject).toContain(member.state.cluster_id);
    expect(member.state).toMatchObject({ cluster: "home", node_id: 2, cluster_id: sim.cluster.authorityId });
    expect(JSON.stringify([applied.text, member.state, member.private, cluster.log])).not.toContain(sim.password);
    cluster.env.PROXMOX_VE_API_TOKEN = sim.token;
    await member.expectEmptyPlan();
    await member.apply(config("pve2", { password_wo: null }));
    expect((await member.planFailing(config("pve2", { links: ["192.0.2.9"] }))).text).toContain("cannot change it");
    expect((await cluster.import(MEMBER, "pve2")).state).toMatchObject({ links: ["192.0.2.11"], cluster: "home" });
    expect((await member.destroy()).text).toContain("pve2 stays in the cluster");
    expect(await members(sim)).toEqual(["pve", "pve2"]);
  });

  it("is refused before any write", async () => {
    const { cluster, sim, config } = await bare();
    const member = cluster.resource(MEMBER);
    const refusal = async (more: Values) => (await member.applyFailing(config("pve2", more))).text;

    expect(await refusal({ fingerprint: sim.fingerprint })).toContain("does not match fingerprint");
    expect(await refusal({ fingerprint: null, insecure: false })).toContain("certificate is not trusted");
    expect(await refusal({ password_wo: "not-the-password" })).toMatch(/resource's password/);
    expect(await refusal({ node: "pve3" })).toContain("leads to the node pve2");
    expect(await refusal({ cluster: "away" })).toContain("leads to the cluster home");
    expect(await refusal({ links: ["192.0.2.11", "198.51.100.11"] })).toContain("the cluster has 1");
    const between = () => sim.unjoined.pve2.call("POST", "/nodes/pve2/qemu", { vmid: 100 });
    const atPlan = config("pve2", { endpoint: UNKNOWN });
    expect((await member.applyFailing(config("pve2"), { atPlan, between })).text).toContain("has guests");
    await sim.unjoined.pve3.call("POST", "/cluster/config", { clustername: "home" });
    await sim.settle();
    expect((await member.applyFailing(config("pve3"))).text).toContain("is in another cluster");
    expect([changes(sim), member.state]).toEqual([[], null]);
  });

  it("reports why its task failed, and joins once that is mended", async () => {
    const { cluster, sim, config } = await bare();
    const member = cluster.resource(MEMBER);
    expect((await member.applyFailing(config("pve2", { links: ["192.0.2.99"] }))).text).toContain("cannot use IP");
    await member.apply(config("pve2"));
    expect(await members(sim)).toEqual(["pve", "pve2"]);
  });

  it("does not join while a member is down, which is removed only on request and while it is off", async () => {
    const { cluster, sim, config } = await bare();
    const second = await cluster.create(MEMBER, config("pve2"));
    sim.faults.setOnline("pve2", false);
    const third = cluster.resource(MEMBER);
    expect((await third.applyFailing(config("pve3", { timeout: "2s" }))).text).toMatch(/cannot join while|Timed out/);
    expect(await members(sim)).toEqual(["pve", "pve2"]);
    sim.faults.setOnline("pve2", true);
    await third.apply(config("pve3"));

    await second.apply(config("pve2", { remove_on_destroy: true }));
    expect((await second.destroyFailing()).text).toContain("pve2 is still online");
    sim.faults.setOnline("pve2", false);
    expect((await second.destroy()).text).toContain("will be removed");
    expect(await members(sim)).toEqual(["pve", "pve3"]);
  });

  it("takes guests in the run that joins it, also ones that move there", async () => {
    const { cluster, sim, config } = await bare();
    const vm = { node: "pve", power: "stopped" };
    const [old, fresh] = [await cluster.create("proxmox_vm", vm), cluster.resource("proxmox_vm")];
    const volume = cluster.resource("proxmox_volume");
    const bridge = cluster.resource("proxmox_network_linux_bridge");
    const image = cluster.resource("proxmox_image");
    expect((await fresh.planFailing({ ...vm, node: "pve2" })).text).toContain('no node "pve2"');
    cluster.warm = true;
    const member = cluster.resource(MEMBER);
    await member.plan(config("pve2"));
    await volume.plan({ node: "pve2", storage: "local-lvm", size: "1G" });
    await bridge.plan({ node_name: "pve2", name: "vmbr9" });
    await image.plan({ node: "pve2", storage: "local", url: "http://127.0.0.1:8080/hello.iso" });
    await fresh.plan({ ...vm, node: "pve2" });

    await old.apply({ ...vm, node: "pve2" }, { between: () => member.apply(config("pve2")) });
    await fresh.apply({ ...vm, node: "pve2" });

    expect((await allGuests(sim)).map(({ node }) => node)).toEqual(["pve2", "pve2"]);
    cluster.warm = false;
    await Promise.all([old.expectEmptyPlan(), fresh.expectEmptyPlan()]);
  });

  it("is not taken for a member that only has its name", async () => {
    const [{ sim, config }, lab] = await Promise.all([bare(), driver()]);
    const { text } = await lab.resource(MEMBER).applyFailing(config("pve2"));
    expect([text, changes(sim)]).toEqual([expect.stringContaining("already has another node named pve2"), []]);
  });

  it("may be the first node itself, which loses nothing, but not its namesake", async () => {
    const [{ cluster, sim }, other] = await Promise.all([bare({ made: false }), bare({ made: false })]);
    const member = cluster.resource(MEMBER);
    const namesake = { node: "pve", endpoint: other.sim.endpoint, password: other.sim.password };
    expect((await member.planFailing(namesake)).text).toContain("already has another node named pve");

    const between = () => cluster.create(CLUSTER, { name: "home" });
    const { text } = await member.apply({ node: "pve", endpoint: sim.endpoint }, { between });

    expect([text.includes("discards"), changes(sim).length, member.state.node_id]).toEqual([false, 1, 1]);
  });

  it.each([
    ["logs in to the cluster", async () => true],
    ["restarts", async (sim: Simulator) => (await members(sim)).includes("pve2")],
    ["still has its old certificate", async (sim: Simulator) => sim.cluster.nodes.has("pve2")],
  ])("is waited for if an earlier run's join is at the point where it %s", async (_, reached) => {
    const { cluster, sim, config } = await bare({ timeScale: 0.2 });
    const join = { hostname: "192.0.2.10", password: sim.password, fingerprint: sim.fingerprint };
    const earlier = sim.unjoined.pve2.call("POST", "/cluster/config/join", join);
    await vi.waitUntil(() => reached(sim), { interval: 5, timeout: 60_000 });

    await cluster.create(MEMBER, config("pve2"));

    expect([sim.cluster.nodes.get("pve2")?.certificate !== undefined, changes(sim)]).toEqual([true, []]);
    await earlier;
  });

  it.each(["kill", "lost reply"])("ends in the same cluster after a %s at any request", async (fault) => {
    let struck = true;
    let position = 0;
    for (; struck; position++) {
      const { cluster, sim, config } = await bare({ timeScale: 0.005, others: 1 });
      const member = cluster.resource(MEMBER);
      let seen = Number.NEGATIVE_INFINITY;
      // An apply begins by planning again, with as many requests as the plan took. The join's own follow.
      const apply = () => member.apply(config("pve2"), { between: () => (seen = -sim.requests.length) });
      if (fault === "kill") {
        struck = await killedAt(sim, member, apply, () => seen++ === position);
      } else {
        const take = sim.faults.take.bind(sim.faults);
        sim.faults.take = (request) => (seen++ === position ? { kind: "lost-reply" } : take(request));
        await apply().catch((error) => expect(error).toBeInstanceOf(Failure));
        struck = seen > position;
        sim.faults.take = take;
      }

      await member.apply(config("pve2"));

      const joins = changes(sim).filter(({ status }) => status !== 403);
      expect([await members(sim), joins.length], `request ${position}`).toEqual([["pve", "pve2"], 1]);
      expect(member.state.cluster_id).toBe(sim.cluster.authorityId);
      await member.expectEmptyPlan();
      await sim.close();
    }
    expect(position).toBeGreaterThan(20);
  });
});

it("goes from three bare nodes to a spread, highly available group in one apply", async () => {
  const cluster = {
    extends: "bare",
    nodes,
    urls: [{ url: "https://cloud.debian.org/*", size: 196_616, diskSize: "3G" }],
  };
  const sim = await simulator({ timeScale: 0.002, cluster });
  const access = ({ endpoint, fingerprint }: Pick<Simulator, "endpoint" | "fingerprint">) => ({
    endpoint,
    fingerprint,
  });
  const env = {
    ...{ PROXMOX_VE_API_TOKEN: undefined, PROXMOX_VE_INSECURE: undefined },
    TF_VAR_first: JSON.stringify({ name: "pve", ...access(sim) }),
    TF_VAR_others: JSON.stringify({ pve2: access(sim.unjoined.pve2), pve3: access(sim.unjoined.pve3) }),
    TF_VAR_root_password: sim.password,
    TF_VAR_ceph_monitors: '["192.0.2.31"]',
    TF_VAR_ceph_keyring: "[client.pve]\n\tkey = QVFEc2VjcmV0==\n",
  };
  const work = await tofu.workspace({ sim, env });
  await work.init(readText("examples/bare-nodes/main.tf"));
  const { warnings } = await work.planActions();
  expect(warnings.map(({ summary }) => summary).sort()).toEqual(
    nodes.map(({ name }) => `Joining discards the configuration of ${name}`),
  );

  await work.apply();

  expect((await members(sim)).sort()).toEqual(["pve", "pve2", "pve3"]);
  await sim.settle();
  const guests = await allGuests(sim);
  expect(guests.map(({ node, status, hastate }) => `${node} ${status} ${hastate}`).sort()).toEqual(
    ["pve", "pve2", "pve3"].map((node) => `${node} running started`),
  );
  for (const { node, vmid } of guests)
    expect((await sim.call("GET", `/nodes/${node}/qemu/${vmid}/config`)).scsi0).toMatch(/^ceph:/);
  expect(await sim.call("GET", "/cluster/ha/rules")).toContainEqual(expect.objectContaining({ affinity: "negative" }));
  expect(work.read("terraform.tfstate")).not.toMatch(new RegExp(`${sim.password}|QVFE`));
  await work.expectEmptyPlan();
});
