// What a run may ask of the server.
import { describe, expect, it } from "vitest";
import { valueAt } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { type ClusterOptions, clusterFor } from "../support/cluster.ts";
import { tofu } from "../support/engine.ts";
import { writes } from "../support/guests.ts";
import type { Instance } from "../support/life-cycle.ts";
import { CONTAINERS, type Dialect, oneRun, tenAtOnce, VMS, type Wanted } from "./dialects.ts";

/** The cluster's list, and its identity. */
const A_RUN = 2;
const NODES = ["pve", "pve2", "pve3"];
const ADDRESSES = /\/(network-get-)?interfaces$/;

const matching = (sim: Simulator, pattern: RegExp) => sim.requests.filter(({ path }) => pattern.test(path));
const repeated = (sim: Simulator) =>
  sim.requests.map(({ path }) => path).filter((path, index, all) => all.indexOf(path) !== index);

async function fleetOf({ type, blank }: Dialect, options: ClusterOptions = {}) {
  const { sim, env } = await clusterFor(options);
  let guests: Instance[] = [];
  return {
    sim,
    async add(count: number, wanted: (index: number) => Omit<Wanted, "name">) {
      const run = oneRun(env);
      const indexes = Array.from({ length: count }, (_, index) => guests.length + index);
      const make = (index: number) => run.create(type, blank({ name: `web-${index}`, ...wanted(index) }));
      guests = [...guests, ...(await tenAtOnce(indexes, make))];
    },
    /** An empty plan of the whole fleet, whose requests alone are then in the log. */
    async plan() {
      await sim.settle();
      sim.requests.length = 0;
      const run = oneRun(env);
      const plans = await tenAtOnce(guests, (guest) =>
        Object.assign(run.seed(type, guest.state, guest.version), { private: guest.private }).expectEmptyPlan(
          guest.config,
        ),
      );
      return { states: plans.map(({ prior }) => prior), warnings: plans.flatMap(({ warnings }) => warnings) };
    },
  };
}

describe.each([...VMS, ...CONTAINERS])("a refresh of $type", (dialect) => {
  it("costs one request a guest, a few a run and one a node, and bytes in proportion", async () => {
    const fleet = await fleetOf(dialect);
    const bytes: number[] = [];
    for (const count of [3, 6]) {
      await fleet.add(3, (index) => ({ node: NODES[index % 3] ?? "", running: false }));
      await fleet.plan();
      const { requests } = fleet.sim;
      expect(matching(fleet.sim, /\/(qemu|lxc)\/\d+/)).toHaveLength(count);
      expect(requests.length).toBeLessThanOrEqual(count + NODES.length + A_RUN);
      expect([repeated(fleet.sim), matching(fleet.sim, /storage/), writes(fleet.sim)]).toEqual([[], [], []]);
      bytes.push(requests.reduce((sum, each) => sum + each.bytes, 0));
    }
    expect(bytes[1]).toBeLessThanOrEqual(2 * (bytes[0] ?? 0));
  });

  it("costs at most one more for a running guest", async () => {
    const fleet = await fleetOf(dialect);
    await fleet.add(2, () => ({ node: "pve", running: true }));
    await fleet.plan();
    expect(repeated(fleet.sim)).toEqual([]);
    expect(fleet.sim.requests.length - matching(fleet.sim, ADDRESSES).length).toBeLessThanOrEqual(2 + 1 + A_RUN);
  });
});

it.each([...VMS, ...CONTAINERS])("the first refresh of a new $type finds nothing to store", async ({ type, blank }) => {
  const { env } = await clusterFor({});
  const guest = await oneRun(env).create(type, blank({ name: "web", node: "pve", running: false }));
  const stored = { state: guest.state, private: guest.private };
  const later = Object.assign(oneRun(env).seed(type, guest.state, guest.version), { private: guest.private });
  await later.refresh();
  expect({ state: later.state, private: later.private }).toEqual(stored);
});

describe.each(VMS)("the addresses of $type", (dialect) => {
  const addresses = ({ states }: { states: object[] }) =>
    states.map((state) => valueAt({ ...state }, ...dialect.address));

  it("are all refreshed while agents answer, and never asked for twice", async () => {
    const fleet = await fleetOf(dialect);
    await fleet.add(4, () => ({ node: "pve", running: true }));
    const known = addresses(await fleet.plan());
    expect(new Set(known).size).toBe(4);

    for (const kind of ["596", "lost-reply"] as const) fleet.sim.faults.add({ kind, path: "*/agent/*" });
    expect(addresses(await fleet.plan())).toEqual(known);
    expect([matching(fleet.sim, ADDRESSES).length, repeated(fleet.sim)]).toEqual([4, []]);

    fleet.sim.faults.behave("*", { dhcp: "none" });
    const renewed = await fleet.plan();
    expect([addresses(renewed).filter(Boolean), renewed.warnings]).toEqual([[], []]);
  });

  it("stay as they were, with one warning, once a node's dead agents have cost 3 s", async () => {
    const fleet = await fleetOf(dialect);
    await fleet.add(6, (index) => ({ node: index < 4 ? "pve" : "pve2", running: true }));
    const known = addresses(await fleet.plan());
    // At this scale a dead agent takes 30 ms, so its reply is held back for the rest of the real 3 s.
    fleet.sim.faults.add({ kind: "slow-reply", path: "/nodes/pve/*/agent/*", ms: 297_000, times: 4 });
    for (let index = 0; index < 4; index++) fleet.sim.faults.behave(`web-${index}`, { agent: "dead" });

    const plan = await fleet.plan();

    expect(matching(fleet.sim, /^\/nodes\/pve\/.*\/agent\//).length).toBeLessThanOrEqual(2);
    expect(matching(fleet.sim, /^\/nodes\/pve2\/.*\/agent\//)).toHaveLength(2);
    expect(plan.warnings.map(({ summary }) => summary)).toEqual(["Guest agents on pve are not answering"]);
    expect(addresses(plan)).toEqual(known);
  });
});

it.each(VMS)(
  "clones, grows, configures and starts a $type with four writes, and a fifth that removes its note",
  async ({ type, clone }) => {
    const { sim, env } = await clusterFor({});
    await oneRun(env).create(type, clone);
    expect(writes(sim).map((call) => call.split("/").at(-1))).toEqual(["clone", "resize", "config", "start", "config"]);
    // How often a task is polled depends on the machine.
    const counted = sim.requests.filter(({ path }) => !/\/tasks\//.test(path)).map(({ path }) => path);
    expect(counted.length, counted.join("\n")).toBeLessThanOrEqual(19);
    expect(matching(sim, /\/content/)).toEqual([]);
  },
);

it.each(VMS)("lists the cluster's guests once, however many of $type a run makes on one node", async (dialect) => {
  const { sim, env } = await clusterFor({});
  const run = oneRun(env);
  for (const name of ["a", "b"]) await run.create(dialect.type, { ...dialect.clone, name });
  await run.create(dialect.type, dialect.blank({ name: "c", node: "pve", running: false }));
  const lists = matching(sim, /^\/cluster\/resources$|\/qemu$/).filter(({ method }) => method === "GET");
  expect(lists.map(({ path }) => path)).toEqual(["/cluster/resources", "/nodes/pve/qemu"]);
});

/** Running VMs, every third with a dead agent, and the least that a state can hold of them. */
async function poorlyFleet(count: number) {
  const config = { name: "web-{vmid}", agent: 1, scsi0: "local-lvm:1", net0: "virtio,bridge=vmbr0", memory: 128 };
  const guests = [{ vmid: 100, count, running: true, config }];
  const { sim, env } = await clusterFor({ cluster: { extends: "lab", guests }, timeScale: 0.1 });
  const ids = Array.from({ length: count }, (_, index) => 100 + index);
  for (const id of ids.filter((each) => each % 3 === 0)) sim.faults.behave(id, { agent: "dead" });
  const states = ids.map((id) => ({ id: String(id), vm_id: id, status: "running", current_node: "pve" }));
  const expectBudgetKept = () => {
    expect(sim.requests.length).toBeLessThanOrEqual(2 * count + 1 + A_RUN);
    expect([repeated(sim), matching(sim, /storage/)]).toEqual([[], []]);
  };
  return { sim, env, states, expectBudgetKept };
}

describe("a plan of running VMs, a third with dead agents (fault kind 24)", () => {
  it("keeps to the budget with 300", async () => {
    const { env, states, expectBudgetKept } = await poorlyFleet(300);
    const run = oneRun(env);
    const plans = await tenAtOnce(states, (state) => run.seed("proxmox_vm", state, 1).expectEmptyPlan());
    expect(plans.flatMap(({ warnings }) => warnings)).toHaveLength(1);
    expectBudgetKept();
  });

  it("keeps to it through an engine", async () => {
    const { sim, states, expectBudgetKept } = await poorlyFleet(12);
    const work = await tofu.workspace({ sim });
    const instances = states.map((attributes, index_key) => ({ index_key, schema_version: 1, attributes }));
    const provider = 'provider["drover.local/drover/proxmox"]';
    work.seedState({
      version: 4,
      resources: [{ mode: "managed", type: "proxmox_vm", name: "a", provider, instances }],
    });
    await work.expectEmptyPlan('resource "proxmox_vm" "a" { count = 12 }');
    expect(matching(sim, /\/pending$/)).toHaveLength(12);
    expectBudgetKept();
  });
});

it("asks whether a guest fits only when it changes, and then once for all guests", async () => {
  const config = { scsi0: "shared1:1", net0: "virtio,bridge=vmbr0", memory: 128 };
  const guests = [{ vmid: 100, count: 6, ha: true, running: true, config }];
  const { sim, env } = await clusterFor({ cluster: { extends: "lab", guests }, timeScale: 0.002 });
  await sim.settle();
  const planAll = async (wanted: Record<string, string>) => {
    sim.requests.length = 0;
    const run = oneRun(env);
    const states = [100, 101, 102, 103, 104, 105].map((id) => ({ id: String(id), vm_id: id, status: "running" }));
    await tenAtOnce(states, (state) => run.seed("proxmox_vm", state, 1).plan(wanted));
    expect(repeated(sim)).toEqual([]);
    return sim.requests.length;
  };
  const unchanged = await planAll({});
  expect(unchanged).toBe(6 + 1 + A_RUN);
  // Each guest's snapshots; and the storages, bridges, replication jobs, HA entries, HA rules and version.
  expect(await planAll({ node: "pve2" })).toBeLessThanOrEqual(unchanged + 6 + 7);
});
