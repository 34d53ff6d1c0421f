import { describe, expect, it, vi } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { conform } from "../../src/engines/core/state.ts";
import { drain } from "../../src/guest/drain/drain.ts";
import { planDrain } from "../../src/guest/drain/plan.ts";
import { jobWithoutState } from "../../src/guest/job.ts";
import { providerAttributes } from "../../src/provider/block/attributes.ts";
import { configure } from "../../src/provider/block/configure.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { recentTerraform } from "../support/engine.ts";
import { ARCHIVE, allGuests, onServer, powerCalls, tokenWith, writes } from "../support/guests.ts";
import { shown } from "../support/manual.ts";
import { cleanEnv, drover, executable, start } from "../support/programs.ts";
import { GPU, lab, mapping } from "../support/uneven.ts";

const vm = (vmid: number, name: string, config = {}) => ({
  vmid,
  running: true,
  config: { name, scsi0: "local-lvm:1", ...config },
});
const container = (vmid: number, hostname: string, config = {}) => ({
  vmid,
  type: "lxc" as const,
  running: true,
  config: { hostname, ostemplate: ARCHIVE, rootfs: "local-lvm:1", ...config },
});
const guests = [vm(100, "web-1", { tags: "web" }), container(110, "cache"), { ...vm(120, "old"), running: false }];

/** By VMID, the node and the status. */
async function whereabouts(sim: Simulator) {
  const read = async ({ vmid, node }) => [vmid, `${node} ${await onServer(sim, vmid).status()}`];
  return Object.fromEntries(await Promise.all((await allGuests(sim)).map(read)));
}

const AT_HOME = { 100: "pve running", 110: "pve running", 120: "pve stopped" };

/** The function behind the command and the action, in process. */
async function drainOf(env: Record<string, string | undefined>, node: string, undo = false) {
  const quiet = { warn: () => {}, error: () => {} };
  const connection = configure(conform(providerAttributes, {}), { env, log: () => {} }, quiet);
  const api = connection.client.api({ ...quiet, signal: new AbortController().signal, progress: () => {} });
  try {
    const plan = await planDrain(api, node, undo);
    return { plan, ...(await drain(jobWithoutState(api, connection), plan, 20_000)) };
  } finally {
    connection.client.close();
  }
}

describe("drover drain", () => {
  it("does what its guide shows: asks, empties the node, and brings the guests back", async () => {
    const { sim, env } = await lab({ guests });
    const guide = shown("node-upgrade", "drover drain");
    const [there = [], back = []] = [...guide.matchAll(/^drover ([^#\n]*?) +#/gm)].map(([, line = ""]) =>
      line.split(" "),
    );

    const declined = await drover(there, { env });
    expect([declined.code, writes(sim)]).toEqual([1, []]);
    expect(shown("node-upgrade", "[y/N]")).toBe(`${declined.stdout}Drain pve? [y/N]\n`);

    const answered = start("sh", ["-c", 'printf "Y\\r\\n" | "$@"', "sh", await executable(), ...there], {
      env: { ...cleanEnv(), ...env },
    });
    expect(await answered.exit).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(shown("node-upgrade", "ha-manager").trim()),
    });
    expect(await whereabouts(sim)).toEqual({ 100: "pve2 running", 110: "pve3 running", 120: "pve2 stopped" });
    expect(powerCalls(sim)).toEqual(["shutdown", "start"]);

    const { code, stdout } = await drover([...back, "--yes", "--json"], { env });
    expect([code, JSON.parse(stdout).complete, JSON.parse(stdout).moved.length]).toEqual([0, true, 3]);
    expect(await whereabouts(sim)).toEqual(AT_HOME);
    expect((await allGuests(sim)).map(({ tags }) => tags)).toEqual(["web", undefined, undefined]);
    expect((await sim.call("GET", "/nodes/pve/config")).description).toBeUndefined();
  });

  it("moves the others, says why one cannot move, and fails", async () => {
    const { sim, env } = await lab({ guests: [vm(100, "a"), vm(101, "tv", { hostpci0: "0000:01:00.0" })] });
    const { code, stdout, stderr } = await drover(["drain", "PVE", "--yes", "--json"], { env });
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      { complete: false, moved: [{ vm_id: 100 }], left: [{ vm_id: 101 }] },
    ]);
    expect(stderr).toMatch(/VM 101 \(tv\):\n.*hostpci0 is a device of that node/);
    expect(powerCalls(sim)).toEqual([]);
    expect(await drover(["drain", "pve9", "--yes"], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("pve, pve2, pve3"),
    });
  });

  it.each([
    ["SIGKILL", null],
    ["SIGINT", 130],
  ] as const)("leaves no guest down when it is run again after %s", async (signal, code) => {
    const { sim, env } = await lab({ guests });
    sim.faults.add({ kind: "slow-task", path: "*/lxc/110/migrate", ms: 300_000 });
    const first = start(await executable(), ["drain", "pve", "--yes"], { env: { ...cleanEnv(), ...env } });
    await vi.waitFor(() => expect(writes(sim)).toContain("POST /nodes/pve/lxc/110/migrate"), {
      timeout: 60_000,
      interval: 10,
    });
    first.interrupt(signal);
    expect((await first.exit).code).toBe(code);
    if (signal === "SIGINT") expect(await onServer(sim, 110).status()).toBe("running");
    await sim.settle();

    expect((await drainOf(env, "pve")).left).toEqual([]);
    expect(Object.values(await whereabouts(sim)).join()).toMatch(/^pve\d running,pve\d running,pve\d stopped$/);
  });
});

it("is an action under Terraform, after which the plan is empty", async (context) => {
  const work = await recentTerraform(context);
  const pinned = 'resource "proxmox_vm" "a" {\n  node = "pve"\n}\n';
  await work.apply(pinned + readText("examples/actions/proxmox_node_drain/action.tf"));
  expect((await work.apply(undefined, "-invoke=action.proxmox_node_drain.empty")).stdout).toContain(
    "goes to pve2, live",
  );
  expect(await whereabouts(work.sim)).toEqual({ 100: "pve2 running" });
  await work.expectEmptyPlan();
  await work.apply(undefined, "-invoke=action.proxmox_node_drain.refill");
  expect(await whereabouts(work.sim)).toEqual({ 100: "pve running" });
  await work.expectEmptyPlan();
});

describe("an apply during a drain", () => {
  it.each([
    ["proxmox_vm", { node: "pve3", tags: ["a"] }, { tags: ["b"] }],
    ["proxmox_virtual_environment_vm", { node_name: "pve3", migrate: true, tags: ["a"] }, { tags: ["b"] }],
    ["proxmox_vm_qemu", { target_node: "pve3", name: "a", tags: "a" }, { tags: "b" }],
  ])("leaves a pinned %s where it is, also through an edit while the node is down", async (type, config, edit) => {
    const cluster = await lab();
    const { sim } = cluster;
    const guest = await cluster.create(type, config);
    await drainOf(cluster.env, "pve3");
    await guest.expectEmptyPlan();
    sim.faults.setOnline("pve3", false);
    await guest.apply({ ...config, ...edit });
    expect(await onServer(sim, 100).row()).toMatchObject({ node: "pve", tags: "b;drover.drained+pve3+100" });
    await guest.expectEmptyPlan();
    sim.faults.setOnline("pve3", true);
    await drainOf(cluster.env, "pve3", true);
    expect(await onServer(sim, 100).row()).toMatchObject({ node: "pve3", tags: "b" });
    await guest.expectEmptyPlan();
  });

  it.each([
    ["had guests", [{ ...vm(500, "a"), node: "pve3" }]],
    ["was empty", []],
  ])("puts no guest on a node that %s", async (_, guests) => {
    const cluster = await lab({ nodes: [{ name: "pve3", memory: "512G" }], guests });
    const notes = await cluster.create("proxmox_node_config", { node_name: "pve3", description: "Rack 4" });
    await drainOf(cluster.env, "pve3");
    await notes.expectEmptyPlan();
    const placed = await cluster.create("proxmox_vm", {});
    expect(placed.state.current_node).not.toBe("pve3");
    for (const guest of [placed, cluster.resource("proxmox_vm")])
      expect((await guest.planFailing({ node: "pve3" })).text).toMatch(/pve3 is drained.*drover drain pve3 --undo/s);
    await drainOf(cluster.env, "pve3", true);
    expect((await cluster.sim.call("GET", "/nodes/pve3/config")).description).toBe("Rack 4\n");
    expect((await cluster.create("proxmox_vm", {})).state.current_node).toBe("pve3");
  });
});

describe("a drain", () => {
  it("restarts the members of a group one at a time, and spreads them", async () => {
    const member = (vmid: number) =>
      container(vmid, `m${vmid}`, { tags: "drover.group.web", net0: "name=eth0,bridge=vmbr0,ip=dhcp" });
    const { sim, env } = await lab({ nodes: [{ name: "pve3", memory: "512G" }], guests: [member(100), member(101)] });
    await drainOf(env, "pve");
    expect(powerCalls(sim)).toEqual(["shutdown", "start", "shutdown", "start"]);
    expect(Object.values(await whereabouts(sim)).sort()).toEqual(["pve2 running", "pve3 running"]);
  });

  it("breaks no required spread", async () => {
    const members = ["pve", "pve2", "pve3"].map((node, index) => ({
      ...vm(100 + index, node, { tags: "drover.group.db+require" }),
      node,
    }));
    const { env } = await lab({ guests: members });
    expect((await drainOf(env, "pve")).left).toMatchObject([
      { vmId: 100, reasons: [/pve2 already has/, /pve3 already has/].map((reason) => expect.stringMatching(reason)) },
    ]);
  });

  it("keeps to HA rules, and leaves to maintenance mode the guest that would come straight back", async () => {
    const rule = (rule: string, type: string, resources: string, more: object) => ({
      method: "POST",
      path: "/cluster/ha/rules",
      params: { rule, type, resources, ...more },
    });
    const { sim, env } = await lab({
      guests: [100, 101, 102, 103].map((vmid) => ({
        ...vm(vmid, `h${vmid}`, { scsi0: "shared1:1" }),
        ha: true,
        node: vmid === 102 ? "pve2" : "pve",
      })),
      finish: [
        rule("pair", "resource-affinity", "vm:100,vm:101", { affinity: "positive" }),
        rule("apart", "resource-affinity", "vm:101,vm:102", { affinity: "negative" }),
        rule("home", "node-affinity", "vm:103", { nodes: "pve" }),
      ],
    });
    await sim.settle();
    expect((await drainOf(env, "pve")).left).toMatchObject([
      { vmId: 103, reasons: expect.arrayContaining([expect.stringContaining("maintenance mode")]) },
    ]);
    expect(await whereabouts(sim)).toMatchObject({ 100: "pve3 running", 101: "pve3 running", 102: "pve2 running" });
    sim.faults.setMaintenance("pve", true);
    await sim.settle();
    expect((await drainOf(env, "pve")).left).toEqual([]);
    sim.faults.setMaintenance("pve", false);
    await sim.settle();
    expect((await drainOf(env, "pve", true)).left).toEqual([]);
    expect(await whereabouts(sim)).toMatchObject({ 100: "pve running", 101: "pve running", 103: "pve running" });
  });

  it.each([8, 9] as const)("moves a guest with ha and node, and gives its rule back, on version %i", async (pve) => {
    const cluster = await lab({ pve });
    const { sim, env } = cluster;
    const config = { node: "pve", ha: {}, disks: { scsi0: { storage: "shared1", size: "1G" } } };
    const running = await cluster.create("proxmox_vm", config);
    const stopped = await cluster.create("proxmox_vm", { ...config, power: "stopped" });
    const plain = await cluster.create("proxmox_vm", { ...config, ha: null });
    const guests = [running, stopped, plain];
    await sim.settle();
    expect((await drainOf(env, "pve")).left).toEqual([]);
    const away = Object.values(await whereabouts(sim)).map((each) => each.replace("stopped", "running"));
    for (const guest of guests) await guest.expectEmptyPlan();
    await stopped.apply(config);
    await plain.apply(config);
    await sim.settle();
    expect(Object.values(await whereabouts(sim))).toEqual(away);
    expect((await cluster.import("proxmox_vm", "100")).state).toMatchObject({ node: "pve", allowed_nodes: null });

    expect((await drainOf(env, "pve", true)).left).toEqual([]);
    await sim.settle();
    expect(Object.values(await whereabouts(sim))).toEqual(guests.map(() => "pve running"));
    const rules = await sim.call("GET", pve === 9 ? "/cluster/ha/rules" : "/cluster/ha/groups");
    expect(rules.map(({ nodes }) => nodes)).toEqual(guests.map(() => "pve"));
    for (const guest of guests) await guest.expectEmptyPlan();
  });

  it("leaves a guest with ha and node to maintenance mode if the login may not edit its rule", async () => {
    const cluster = await lab();
    await cluster.create("proxmox_vm", { node: "pve", ha: {} });
    const login = { ...cluster.env, ...(await tokenWith(cluster.sim, { "/": "PVEAuditor", "/vms": "PVEVMAdmin" })) };
    expect((await drainOf(login, "pve")).left[0]?.reasons.join()).toContain("maintenance mode");
  });

  it("restarts a VM that cannot move live, on the node that has its device", async () => {
    const setup = [mapping("pci", "gpu", `node=pve,${GPU}`, `node=pve3,${GPU}`)];
    const { sim, env } = await lab({ setup, guests: [vm(100, "ml", { hostpci0: "mapping=gpu" })] });
    expect((await drainOf(env, "pve")).moved).toMatchObject([{ manner: "restart" }]);
    expect(await whereabouts(sim)).toEqual({ 100: "pve3 running" });
  });

  it.each(["*/migrate", "/nodes/pve2/*/status/start"])("starts a guest where it was if %s fails", async (path) => {
    const { sim, env } = await lab({ guests: [container(110, "cache")] });
    sim.faults.add({ kind: "task-error", method: "POST", path, message: "no space left" });
    expect((await drainOf(env, "pve")).left[0]?.reasons[0]).toMatch(/no space left.*It runs again, on pve\./s);
    expect(await whereabouts(sim)).toEqual({ 110: "pve running" });
  });

  it("returns a guest to its own node, and not to one where it only stayed", async () => {
    const { sim, env } = await lab({ guests: [vm(100, "a")] });
    for (const [node, undo] of [
      ["pve", false],
      ["pve2", false],
      ["pve", true],
      ["pve2", true],
    ] as const)
      await drainOf(env, node, undo);
    expect(await onServer(sim, 100).row()).toMatchObject({ node: "pve" });
    expect((await onServer(sim, 100).config()).tags).toBeUndefined();
  });

  it("works with a login for guests alone, but not with one that sees only some", async () => {
    const { sim, env } = await lab({ guests });
    const login = { ...env, ...(await tokenWith(sim, { "/vms/100": "PVEVMAdmin" })) };
    await expect(drainOf(login, "pve")).rejects.toThrow(/VM.Audit on \/vms/);
    await sim.call("PUT", "/access/acl", { path: "/vms", roles: "PVEVMAdmin", users: "ci@pve" });
    expect((await drainOf(login, "pve")).left).toEqual([]);
    await drainOf(login, "pve", true);
    expect(await whereabouts(sim)).toEqual(AT_HOME);
  });
});
