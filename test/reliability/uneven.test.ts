// Draws uneven clusters and guests, and holds each plan to its word.
import fc from "fast-check";
import { afterAll, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { Failure, type Instance, type Report } from "../support/driver.ts";
import { ARCHIVE, allGuests, onServer, writes } from "../support/guests.ts";
import { GPU, lab, mapping } from "../support/uneven.ts";

const NODES = ["pve", "pve2", "pve3"];
const TYPES = { tank: "zfspool", thin: "lvmthin", files: "dir", san: "lvm", rack: "nfs" };

const node = fc.constantFrom(...NODES);
const storage = fc.constantFrom(...Object.keys(TYPES), "tank", "shared1", "local-lvm");
const someNodes = fc.oneof(fc.constant(NODES), fc.subarray(NODES, { minLength: 1 }));
const rarely = <T>(value: fc.Arbitrary<T>) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 3 }, value);
const three = <T>(value: fc.Arbitrary<T>) => fc.array(value, { minLength: 3, maxLength: 3 });

const settings = {
  place: fc.oneof(
    node.map((one) => ({ node: one })),
    fc.subarray(NODES, { minLength: 1 }).map((some) => ({ allowed_nodes: some })),
  ),
  storage,
  second: rarely(fc.record({ storage, size: fc.constantFrom("1G", "30G") })),
  cores: fc.constantFrom(1, 2, 2, 8),
  bridge: fc.constantFrom("vmbr0", "vmbr0", "vmbr1"),
  mtu: fc.constantFrom(undefined, undefined, undefined, undefined, 1400, 9000),
  gpu: rarely(fc.boolean()),
  power: fc.constantFrom("running", "running", "stopped"),
};

const story = fc.record({
  pve: fc.constantFrom(9 as const, 9 as const, 8 as const),
  nodes: three(fc.record({ cpus: fc.constantFrom(4, 16, 16), dmz: fc.constantFrom(true, true, false) })),
  storages: fc.record(Object.fromEntries(Object.keys(TYPES).map((id) => [id, someNodes]))),
  gpus: someNodes,
  source: fc.constantFrom("blank", "clone", "linked", "container"),
  template: fc.record({ storage, cloudInit: fc.boolean() }),
  first: fc.record(settings),
  meanwhile: fc.uniqueArray(
    fc.constantFrom("snapshot", "iso", "detached", "replication", "ha", "ha", "rule", "maintenance", "away"),
    { maxLength: 2 },
  ),
  struck: fc.record({ node, storage, nodes: someNodes }),
  change: fc.record(settings, { requiredKeys: ["place"] }),
});

type Story = typeof story extends fc.Arbitrary<infer T> ? T : never;

function clusterOf({ pve, nodes, storages, gpus, template }: Story) {
  const home = storages[template.storage]?.[0] ?? "pve";
  const drives = {
    scsi0: `${template.storage}:1`,
    ...(template.cloudInit && { ide2: `${template.storage}:cloudinit` }),
  };
  return lab({
    pve,
    nodes: nodes.map(({ cpus, dmz }, index) => ({
      name: NODES[index],
      cpus,
      bridges: dmz ? ["vmbr0", "vmbr1"] : ["vmbr0"],
    })),
    storages: Object.entries(TYPES).map(([id, type]) => ({
      id,
      type,
      content: "images,rootdir",
      nodes: storages[id],
      size: type === "lvm" ? "20G" : "1T",
    })),
    setup: [mapping("pci", "gpu", ...gpus.map((each) => `node=${each},${GPU}`))],
    guests: [{ vmid: 9001, node: home, template: true, config: drives }],
  });
}

function configOf(
  { source }: Story,
  { place, storage, second, cores, bridge, mtu, gpu, power }: Story["first"],
): Values {
  const common = {
    vm_id: 100,
    timeout: "20s",
    ...place,
    power,
    cpu: { cores },
    networks: { net0: { bridge, mtu: mtu ?? null } },
  };
  if (source === "container") {
    const mounts = second ? { mp0: { ...second, path: "/data" } } : {};
    return { ...common, image: ARCHIVE, root_disk: { storage, size: "1G" }, mounts };
  }
  return {
    ...common,
    clone: source === "blank" ? null : { vm_id: 9001, linked: source === "linked" },
    disks: { ...(source !== "linked" && { scsi0: { storage, size: "1G" } }), ...(second && { scsi1: second }) },
    pci_devices: gpu ? { hostpci0: { mapping: "gpu" } } : {},
  };
}

/** What someone else does between the two applies. The server may refuse any of it. */
async function meddle(sim: Simulator, { pve, source, meanwhile, struck }: Story) {
  const server = onServer(sim, 100);
  const sid = source === "container" ? "ct:100" : "vm:100";
  const ha = async (more = {}) => {
    const state = (await server.status()) === "running" ? "started" : "stopped";
    await sim.call("POST", "/cluster/ha/resources", { sid, state, ...more });
  };
  const deeds = {
    snapshot: () => server.call("POST", "/snapshot", { snapname: "before" }),
    iso: () => server.set({ sata0: "local:iso/tiny.iso,media=cdrom" }),
    detached: () => server.set({ scsi5: `${struck.storage}:1` }).then(() => server.set({ delete: "scsi5" })),
    replication: () => sim.call("POST", "/cluster/replication", { id: "100-0", type: "local", target: struck.node }),
    ha,
    async rule() {
      const nodes = [...new Set([(await server.row()).node, ...struck.nodes])].join(",");
      if (pve === 8) await sim.call("POST", "/cluster/ha/groups", { group: "rack", nodes, restricted: 1 });
      await ha(pve === 8 ? { group: "rack" } : {});
      if (pve === 9)
        await sim.call("POST", "/cluster/ha/rules", {
          rule: "rack",
          type: "node-affinity",
          resources: sid,
          nodes,
          strict: 1,
        });
    },
    maintenance: async () => (await server.row()).node !== struck.node && sim.faults.setMaintenance(struck.node, true),
    away: async () => sim.faults.setStorageAway(struck.storage, true, [struck.node]),
  };
  for (const deed of meanwhile) {
    await deeds[deed]().catch(() => {});
    await sim.settle();
  }
}

/** The warnings that say that the apply may fail. Any other only announces what it will do. */
const FOREBODING = /the apply will fail|Drover goes on/;

const reportOf = (error: unknown): Report => {
  if (error instanceof Failure) return error.report;
  throw error;
};

const tally = { applied: 0, moved: 0, refused: 0 };

/** Gives whether the apply succeeded. One that does not must have been foreseen, and must have written nothing. */
async function applyTruthfully(sim: Simulator, guest: Instance, config: Values): Promise<boolean> {
  const plan = await guest.plan(config).catch(reportOf);
  sim.requests.length = 0;
  const outcome = plan.errors.length > 0 ? plan : await guest.apply(config).catch(reportOf);
  if (outcome.errors.length === 0) {
    tally.applied++;
    if (writes(sim).some((call) => call.endsWith("/migrate"))) tally.moved++;
    await sim.settle();
    await guest.expectEmptyPlan();
    return true;
  }
  tally.refused++;
  expect(plan.errors.length > 0 || FOREBODING.test(plan.text), outcome.text).toBe(true);
  expect(writes(sim), outcome.text).toEqual([]);
  expect(outcome.text).not.toMatch(/Internal error/);
  return false;
}

const seed = Number(process.env.DROVER_UNEVEN_SEED ?? 1);
const numRuns = Number(process.env.DROVER_UNEVEN_RUNS ?? 24);
const stories = fc.sample(story, { seed, numRuns, unbiased: true }).map((each, index) => [index, each] as const);

it.each(stories)(`story %i of seed ${seed}: what fails was foreseen, and stopped nothing`, async (_, drawn) => {
  const cluster = await clusterOf(drawn);
  const { sim } = cluster;
  const guest = cluster.resource(drawn.source === "container" ? "proxmox_container" : "proxmox_vm");
  const modest = { ...drawn.first, place: { allowed_nodes: NODES }, second: undefined, mtu: undefined, cores: 1 };
  const first = (await applyTruthfully(sim, guest, configOf(drawn, drawn.first))) ? drawn.first : modest;
  if (first === modest && !(await applyTruthfully(sim, guest, configOf(drawn, modest))))
    return expect(await allGuests(sim)).toEqual([]);
  await meddle(sim, drawn);
  const second =
    first.second && drawn.change.second ? { ...first.second, storage: drawn.change.second.storage } : undefined;
  await applyTruthfully(sim, guest, configOf(drawn, { ...first, ...drawn.change, ...(second && { second }) }));
});

afterAll(() => {
  if (process.env.DROVER_UNEVEN_RUNS) console.log(tally);
});
