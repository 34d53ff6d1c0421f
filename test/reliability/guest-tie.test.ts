// What hangs on a guest never touches a stranger who has taken its VMID.
import { describe, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { writes } from "../support/guests.ts";

const FIREWALL = "proxmox_virtual_environment_firewall";
const cluster: ClusterDescription = {
  extends: "lab",
  storages: [{ id: "zfs", type: "zfspool", content: "images", options: { pool: "rpool" } }],
  setup: [{ method: "POST", path: "/pools", params: { poolid: "blue" } }],
};

const makeVm = (sim: Simulator, vmid: number) => sim.call("POST", "/nodes/pve/qemu", { vmid, scsi0: "zfs:1" });
const scope = (vm_id: number) => ({ node_name: "pve", vm_id });

/** Each type's configuration for a guest, and an edit that changes it in place. */
const TYPES: [type: string, configOf: (vmId: number) => Values, edit?: Values][] = [
  [
    `${FIREWALL}_rules`,
    (id) => ({ ...scope(id), rule: [{ type: "in", action: "ACCEPT" }] }),
    { rule: [{ type: "in", action: "DROP" }] },
  ],
  [`${FIREWALL}_options`, (id) => ({ ...scope(id), enabled: true }), { dhcp: true }],
  [`${FIREWALL}_alias`, (id) => ({ ...scope(id), name: "office", cidr: "192.0.2.0/24" }), { comment: "new" }],
  [`${FIREWALL}_ipset`, (id) => ({ ...scope(id), name: "friends" }), { comment: "new" }],
  ["proxmox_snapshot", (vm_id) => ({ vm_id, name: "fresh" }), { description: "new" }],
  ["proxmox_haresource", (id) => ({ resource_id: `vm:${id}`, state: "ignored" }), { comment: "new" }],
  ["proxmox_replication", (id) => ({ id: `${id}-0`, target: "pve2", type: "local" }), { comment: "new" }],
  ["proxmox_pool_membership", (vm_id) => ({ pool_id: "blue", vm_id })],
];

describe("what Proxmox takes from a guest as it is destroyed", () => {
  const job = (vmid: string[]) => ({ id: "nightly", schedule: "02:00", storage: "local", vmid });
  const rule = (resources: string[]) => ({ rule: "near", type: "node-affinity", nodes: { pve: null }, resources });

  it.each([
    ["proxmox_acl", { path: "/vms/3500", role_id: "PVEVMUser", group_id: "ops" }, undefined],
    ["proxmox_backup_job", job(["3500"]), job(["3501"])],
    ["proxmox_backup_job", job(["3500", "3501"]), job(["3501"])],
    ["proxmox_harule", rule(["vm:3500", "vm:3501"]), rule(["vm:3501"])],
  ])("is not given to a stranger by a %s", async (type, config, without) => {
    const run = await driver({ cluster });
    const { sim } = run;
    await sim.call("POST", "/access/groups", { groupid: "ops" });
    const make = async (vmid: number) => {
      await makeVm(sim, vmid);
      await sim.call("POST", "/cluster/ha/resources", { sid: `vm:${vmid}`, state: "ignored" });
    };
    await Promise.all([make(3500), make(3501)]);
    const ours = await run.create(type, config);
    await sim.call("DELETE", "/nodes/pve/qemu/3500", { purge: 1 });
    await make(3500);
    await ours.refresh();
    expect((await ours.planFailing()).text).toMatch(/Guest 3500 is not the one/);
    await ours.apply(without ?? null);
    if (without) await ours.expectEmptyPlan();
  });
});

describe.each(TYPES)("%s", (type, configOf, edit) => {
  it("leaves a stranger's namesake alone, whatever the run", async () => {
    const run = await driver({ cluster });
    const { sim } = run;
    await Promise.all([makeVm(sim, 3500), makeVm(sim, 3501)]);
    const ours = await run.create(type, configOf(3500));
    ours.state = { ...ours.state, guest_identity: undefined };
    await ours.expectEmptyPlan();
    await ours.refresh();
    await sim.call("DELETE", "/nodes/pve/qemu/3500", { purge: 1 });
    await makeVm(sim, 3500);
    await run.create(type, configOf(3500));
    const copy = () => run.seed(type, ours.state, ours.version);
    sim.requests.length = 0;

    expect((await ours.planFailing()).text).toContain("is not the one that this resource belongs to");
    if (edit) await ours.applyFailing({ ...configOf(3500), ...edit }, { refresh: false });
    for (const refresh of [true, false]) expect((await copy().destroy({ refresh })).text).toContain("was left alone");
    expect(writes(sim)).toEqual([]);

    await ours.apply(configOf(3501));
    const sent = sim.requests.filter(({ method }) => method !== "GET").map(({ path, params }) => [path, params]);
    expect(JSON.stringify(sent)).toContain("3501");
    expect(JSON.stringify(sent)).not.toContain("3500");
    expect((await ours.expectEmptyPlan()).warnings).toEqual([]);
  });
});

it.each(TYPES.slice(0, 4))("%s is refused for a VMID that no guest has", async (type, configOf) => {
  const run = await driver();
  expect((await run.resource(type).applyFailing(configOf(3500))).text).toContain("There is no guest 3500");
  expect(writes(run.sim)).toEqual([]);
});

it("follows a guest that the same state replaces under its VMID", async () => {
  const work = await tofu.workspace();
  const hcl = (action: string) => `
    resource "proxmox_vm" "a" {
      vm_id = 3500
      node  = "pve"
      power = "stopped"
    }
    resource "${FIREWALL}_rules" "a" {
      node_name = "pve"
      vm_id     = proxmox_vm.a.vm_id
      rule {
        type   = "in"
        action = "${action}"
      }
    }`;
  const held = () => work.sim.call("GET", "/nodes/pve/qemu/3500/firewall/rules");
  await work.apply(hcl("ACCEPT"));

  await work.apply(hcl("DROP"), "-replace=proxmox_vm.a");
  expect(await held()).toMatchObject([{ action: "DROP" }]);

  await work.apply(hcl("DROP"), "-replace=proxmox_vm.a");
  await work.apply();
  expect(await held()).toMatchObject([{ action: "DROP" }]);
  expect(work.resource(`${FIREWALL}_rules.a`).guest_identity).toBe(work.resource("proxmox_vm.a").guest_identity);
  await work.expectEmptyPlan();
});
