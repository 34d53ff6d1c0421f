// A state means one cluster. Every plain object is held to that in its generated life cycle too.
import { describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import { clusterFor } from "../support/cluster.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { tokenWith, writes } from "../support/guests.ts";
import { CONTAINERS, VMS } from "./dialects.ts";

const ELSEWHERE = /leads to another cluster/;
const POOL = "proxmox_virtual_environment_pool";

it("is an output of every resource", async () => {
  for (const [name, load] of Object.entries(provider.resources))
    expect((await load()).attributes.cluster_id?.output, name).toBe(true);
});

describe.each([
  ...[...VMS, ...CONTAINERS].map(({ type, blank }) => ({
    type,
    config: blank({ name: "web", node: "pve", running: false }),
  })),
  { type: "proxmox_volume", config: { node: "pve", storage: "local-lvm", name: "data", size: "1G" } },
  { type: "proxmox_cloud_init_disk", config: { pve_node: "pve", storage: "local", name: "web" } },
])("$type", ({ type, config }) => {
  it("learns its cluster at the first refresh, and leaves its namesake on another alone", async () => {
    const [home, other] = await Promise.all([driver(), driver()]);
    const [ours] = await Promise.all([home.create(type, config), other.create(type, config)]);
    ours.state = { ...ours.state, cluster_id: undefined };
    await ours.expectEmptyPlan();
    await ours.refresh();
    expect(ours.state.cluster_id).toBe(home.sim.cluster.authorityId);

    Object.assign(home.env, other.env);
    other.sim.requests.length = 0;
    expect((await ours.planFailing()).text).toMatch(ELSEWHERE);
    expect((await ours.planFailing(config, { refresh: false })).text).toMatch(ELSEWHERE);
    // A tainted resource is planned as a new one, so only its delete sees the state.
    ours.tainted = true;
    expect((await ours.applyFailing(config, { refresh: false })).text).toMatch(ELSEWHERE);
    expect([writes(other.sim), ours.state.cluster_id]).toEqual([[], home.sim.cluster.authorityId]);
  });
});

it("is the same through another node, for any token, and with another web certificate", async () => {
  const cluster = await driver();
  const { sim, env } = cluster;
  const pool = await cluster.create(POOL, { pool_id: "blue" });
  const config = { cluster_id: sim.cluster.authorityId };
  expect(pool.state).toMatchObject(config);
  await sim.call("POST", "/cluster/acme/account", { name: "default", contact: "ops@example.com", tos_url: "x" });
  await sim.call("PUT", "/nodes/pve2/config", { acme: "domains=pve2.example.com" });
  await sim.call("POST", "/nodes/pve2/certificates/acme/certificate");

  Object.assign(env, { PROXMOX_VE_ENDPOINT: await sim.endpointOf("pve2") }, await tokenWith(sim, {}));

  expect((await pool.expectEmptyPlan()).prior).toMatchObject(config);
});

it("goes along in a move", async () => {
  const cluster = await driver();
  const { type, blank } = VMS[1] ?? expect.fail();
  const vm = await cluster.create(type, blank({ name: "web", node: "pve", running: false }));
  await vm.move("proxmox_vm");
  expect(vm.state.cluster_id).toBe(cluster.sim.cluster.authorityId);
});

it("follows a rebuilt cluster when the former one is named", async () => {
  const [former, rebuilt] = await Promise.all([driver(), driver()]);
  const [kept, lost] = await Promise.all(["kept", "lost"].map((pool_id) => former.create(POOL, { pool_id })));
  await rebuilt.sim.call("POST", "/pools", { poolid: "kept" });
  Object.assign(former.env, rebuilt.env, { PROXMOX_VE_FORMER_CLUSTER_ID: "another" });
  const [, advised] = /PROXMOX_VE_FORMER_CLUSTER_ID=(\S+)/.exec((await kept?.planFailing())?.text ?? "") ?? [];

  former.env.PROXMOX_VE_FORMER_CLUSTER_ID = `${advised}\n`;
  await Promise.all([kept?.refresh(), lost?.refresh()]);
  former.env.PROXMOX_VE_FORMER_CLUSTER_ID = undefined;

  expect([kept?.state.cluster_id, lost?.state]).toEqual([rebuilt.sim.cluster.authorityId, null]);
  await kept?.expectEmptyPlan();
});

it("stops an engine with one error, and a saved plan before its first write", async () => {
  const [home, other] = await Promise.all([clusterFor({}), clusterFor({})]);
  const work = await tofu.workspace({ sim: home.sim });
  await work.apply(`resource "${POOL}" "a" {\n count = 3\n pool_id = "pool-\${count.index}"\n}`);
  await work.command("plan", "-destroy", "-out=saved");
  await other.sim.call("POST", "/pools", { poolid: "pool-0" });
  Object.assign(work.env, other.env);

  const said = await work.command("plan", "-no-color").catch(String);
  await expect(work.command("apply", "saved")).rejects.toThrow(ELSEWHERE);

  expect(said.match(/Error: The provider leads to another cluster/g)).toHaveLength(1);
  expect([writes(other.sim), Object.keys(work.instances()).length]).toEqual([[], 3]);
});
