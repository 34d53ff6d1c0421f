import { describe, expect, it } from "vitest";
import type { Fault, Simulator } from "../../src/simulator/index.ts";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

const CLONE = "/nodes/pve/qemu/9000/clone";
const CONFIG = "/nodes/pve/qemu/9000/config";

/** Clones under a fault, and tells what the client saw, how the task ended and whether the clone exists. */
async function cloneUnder(fault: Fault) {
  const sim = await simulator({ timeScale: 0.001 });
  sim.faults.add({ ...fault, path: "*/clone" });
  const reply = await tokenRequest(sim, "POST", CLONE, { newid: 100 }).catch(() => undefined);
  await sim.settle();
  const upid = reply?.body.data;
  const task = upid && (await sim.call<{ exitstatus: string }>("GET", `/nodes/pve/tasks/${upid}/status`));
  const guests = await sim.call<{ vmid: number }[]>("GET", "/nodes/pve/qemu");
  return [reply ? `${reply.status} ${reply.reason}` : "broken", task?.exitstatus, guests.length === 2];
}

const statuses = async (sim: Simulator, ...paths: string[]) => {
  const seen: number[] = [];
  for (const path of paths) seen.push((await tokenRequest(sim, "GET", path)).status);
  return seen;
};

describe("scripted faults", () => {
  it.each<[Fault, string, unknown, boolean]>([
    [{ kind: "595" }, "595 No route to host", undefined, false],
    [{ kind: "596" }, "596 Connection timed out", undefined, true],
    [{ kind: "596", performed: false }, "596 Connection timed out", undefined, false],
    [{ kind: "599" }, "599 Too many redirections", undefined, false],
    [{ kind: "lost-reply" }, "broken", undefined, true],
    [{ kind: "truncated" }, "broken", undefined, true],
    [{ kind: "slow-reply", ms: 1000 }, "200 OK", "OK", true],
    [{ kind: "error", status: 403, message: "no" }, "403 no", undefined, false],
    [{ kind: "reply", status: 502, message: "Bad Gateway", body: "<html>" }, "502 Bad Gateway", undefined, false],
    [{ kind: "task-error", message: "no space" }, "200 OK", expect.stringContaining("no space"), false],
    [{ kind: "task-warning" }, "200 OK", "WARNINGS: 1", true],
    [{ kind: "slow-task", ms: 1000 }, "200 OK", "OK", true],
    [{ kind: "no-worker" }, "500 got no worker upid - start worker failed", undefined, expect.any(Boolean)],
  ])("%j", async (fault, ...outcome) => {
    expect(await cloneUnder(fault)).toEqual(outcome);
  });

  it("strike the requests that they name, as often as they are told", async () => {
    const sim = await simulator();
    const armed = sim.faults.add({ kind: "595", method: "get", path: "/nodes/*/status", skip: 1, times: 2 });
    const status = "/nodes/pve/status";
    expect(await statuses(sim, status, "/nodes", status, status, status)).toEqual([200, 200, 595, 595, 200]);
    expect(armed.hits).toBe(2);
    sim.faults.add({ kind: "595", params: { type: "vm" } });
    expect((await tokenRequest(sim, "GET", "/cluster/resources", { type: "node" })).status).toBe(200);
    expect((await tokenRequest(sim, "GET", "/cluster/resources", { type: "vm" })).status).toBe(595);
  });

  it("hold the lock of the guest that a request names, and then let it go", async () => {
    const sim = await simulator({ timeScale: 0.001 });
    sim.faults.add({ kind: "held-lock", method: "PUT" });
    const write = async () => (await tokenRequest(sim, "PUT", CONFIG, { description: "x" })).reason;
    expect(await write()).toBe("can't lock file '/var/lock/qemu-server/lock-9000.conf' - got timeout");
    expect(await write()).toBe("OK");
  });

  it("cut a node off, and bring it back", async () => {
    const sim = await simulator();
    const own = { ...sim, endpoint: await sim.endpointOf("pve2") };
    sim.faults.setOnline("pve2", false);
    expect(await statuses(sim, "/nodes/pve2/status", "/nodes/pve3/status")).toEqual([595, 200]);
    await expect(tokenRequest(own, "GET", "/version")).rejects.toThrow();
    sim.faults.setOnline("pve2", true);
    expect(await statuses(own, "/version")).toEqual([200]);
  });

  it("show in the request log, where a lost reply has no status", async () => {
    const sim = await simulator();
    sim.faults.add({ kind: "lost-reply" });
    await tokenRequest(sim, "POST", "/pools", { poolid: "a" }).catch(() => {});
    await sim.call("GET", "/pools");
    await tokenRequest(sim, "GET", "/pools");
    expect(sim.requests).toEqual([
      { method: "POST", path: "/pools", params: { poolid: "a" }, user: "root@pam!test", status: 0, bytes: 0 },
      { method: "GET", path: "/pools", params: {}, user: "root@pam!test", status: 200, bytes: 25 },
    ]);
  });
});
