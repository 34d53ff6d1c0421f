import { expect, test, vi } from "vitest";
import { nextEvent } from "../../src/simulator/core/calendar.ts";
import { simulator } from "../support/cluster.ts";
import { rawRequest } from "../support/sim-http.ts";

test("a guest's firewall is copied by clone, and goes with destroy", async () => {
  const sim = await simulator({ timeScale: 0.002 });
  const rules = (vmid: number) => sim.call("GET", `/nodes/pve/qemu/${vmid}/firewall/rules`);
  await sim.call("POST", "/nodes/pve/qemu/9000/firewall/rules", { type: "in", action: "DROP" });
  await sim.call("POST", "/nodes/pve/qemu/9000/clone", { newid: 100 });
  expect(await rules(100)).toEqual(await rules(9000));
  await sim.call("DELETE", "/nodes/pve/qemu/100");
  expect([(await rules(100)).length, (await rules(9000)).length]).toEqual([0, 1]);
});

test.each([
  [8, "/storage, Datastore.Allocate"],
  [9, "/vms/9000, VM.Replicate"],
] as const)("on PVE %i an auditor reads, and is told what each write needs", async (pve, toReplicate) => {
  const sim = await simulator({ pve });
  await sim.call("POST", "/access/users", { userid: "eve@pve" });
  await sim.call("PUT", "/access/acl", { path: "/", users: "eve@pve", roles: "PVEAuditor" });
  const { value } = await sim.call("POST", "/access/users/eve@pve/token/ci", { privsep: 0 });
  const headers = {
    Authorization: `PVEAPIToken=eve@pve!ci=${value}`,
    "Content-Type": "application/x-www-form-urlencoded",
  };
  for (const [path, body, needed] of [
    ["/cluster/firewall/rules", "type=in&action=DROP", "/, Sys.Modify"],
    ["/nodes/pve/firewall/rules", "type=in&action=DROP", "/nodes/pve, Sys.Modify"],
    ["/nodes/pve/qemu/9000/firewall/ipset", "name=aa", "/vms/9000, VM.Config.Network"],
    [
      pve === 8 ? "/cluster/ha/groups" : "/cluster/ha/rules",
      pve === 8 ? "group=aa&nodes=pve" : "rule=aa&type=node-affinity&resources=vm:100&nodes=pve",
      "/, Sys.Console",
    ],
    ["/cluster/backup", "schedule=daily&all=1", "/, Sys.Modify"],
    ["/cluster/replication", "id=9000-0&type=local&target=pve2", toReplicate],
  ]) {
    expect((await rawRequest(sim, "GET", path, { headers })).status, path).toBe(200);
    expect((await rawRequest(sim, "POST", path, { headers, body })).reason).toBe(`Permission check failed (${needed})`);
  }
});

test.each([8, 9] as const)("on PVE %i the HA manager moves a guest to the node that it prefers", async (pve) => {
  const sim = await simulator({ pve, timeScale: 0.001 });
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, start: 1 });
  await sim.settle();
  const nodes = "pve2:1,pve3:2";
  if (pve === 8) await sim.call("POST", "/cluster/ha/groups", { group: "fast", nodes });
  await sim.call("POST", "/cluster/ha/resources", { sid: "vm:100", ...(pve === 8 && { group: "fast" }) });
  if (pve === 9)
    await sim.call("POST", "/cluster/ha/rules", { rule: "fast", type: "node-affinity", resources: "vm:100", nodes });
  await vi.waitFor(
    async () => expect(await sim.call("GET", "/nodes/pve3/qemu")).toMatchObject([{ vmid: 100 }]),
    20_000,
  );
});

test.each([
  ["*/15", "2026-01-01T10:15"],
  ["02:30", "2026-01-02T02:30"],
  ["sat,sun 8..17:0/30", "2026-01-03T08:00"],
  ["monthly", "2026-02-01T00:00"],
  ["sat *-1..7 15:00", "2026-01-03T15:00"],
])("the schedule %s is next due at %s", (event, due) => {
  expect(nextEvent(event, Date.parse("2026-01-01T10:00Z") / 1000)).toBe(Date.parse(`${due}Z`) / 1000);
});
