import { describe, expect, it, vi } from "vitest";
import { backOff, pollPause } from "../../src/net/timing.ts";
import { classify } from "../../src/pve/client/classify.ts";
import type { Values } from "../../src/schema/values.ts";
import { calls, connectTo, writes } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";

const LXC = "/nodes/pve/lxc";
const container = (vmid: number) => ({ vmid, ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1" });

async function open(config: Values = {}) {
  const sim = await simulator();
  return { sim, ...connectTo(sim, config) };
}

describe("errors", () => {
  it("are sorted by what the server said", async () => {
    const { sim, api } = await open();
    await api.write("POST", "/pools", { poolid: "a" });
    await sim.call("POST", "/access/users", { userid: "ci@pve" });
    const { value } = await sim.call<Values>("POST", "/access/users/ci@pve/token/tt");
    const weak = connectTo(sim, { api_token: `ci@pve!tt=${value}` }).api;
    const failure = (work: Promise<unknown>) => work.catch((error) => `${error.code}: ${error.message}`);

    expect(await failure(api.get(`${LXC}/123/config`))).toMatch(/^absent/);
    expect(await failure(api.get("/storage/nope"))).toMatch(/^absent/);
    expect(await failure(api.write("POST", "/pools", { poolid: "a" }))).toMatch(/^conflict/);
    expect(await failure(api.write("POST", "/pools", { poolid: "a b" }))).toMatch(/^invalid.*\npoolid: /);
    expect(await failure(api.get("/nodes/nope/lxc"))).toMatch(/^invalid[\s\S]*Its nodes are pve, pve2, pve3/);
    expect(await failure(weak.write("POST", "/pools", { poolid: "b" }))).toMatch(
      /^forbidden.*\nci@pve!tt needs Pool.Allocate on \/pool\/b/,
    );
  });

  it.each([
    [500, "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout", "locked"],
    [500, "VM is locked (backup)", "locked"],
    [500, "detected modified configuration - file changed by other user? Try again.", "conflict"],
    [500, "only root can set 'args' config", "forbidden"],
    [500, "cluster not ready - no quorum?", "unreachable"],
    [595, "No route to host", "unreachable"],
    [500, "unable to open file '/a' - No such file or directory", "failed"],
    [404, "page does not exist", "failed"],
    [403, "Permission check failed (/vms/100, VM.Audit)", "forbidden"],
  ])("%i %s is %s", (status, reason, code) => {
    expect(classify({ what: "It", reason, status, user: "a@pve", writes: false }).code).toBe(code);
  });

  it.each([
    [
      "PUT /nodes/pve/qemu/1/config",
      "unable to open file '/etc/pve/nodes/pve/1.conf.tmp.1' - Permission denied",
      /quorum/,
    ],
    ["POST /nodes/pve/qemu", "Permission check failed", /VM\.Allocate/],
    ["POST /access/users/a%40pve/token/b", "Permission check failed", /does not name\. Another user's tokens need/],
    ["PUT /cluster/options", "Permission check failed", /does not name\. `drover doctor`/],
  ])("of %s explain %s", (what, reason, remedy) => {
    expect(classify({ what, reason, status: 500, user: "a@pve", writes: true }).message).toMatch(remedy);
  });

  it("of a node that is down are found out once, and spare the others", async () => {
    const { sim, api } = await open();
    sim.faults.setOnline("pve2", false);
    await expect(api.get("/nodes/pve2/lxc")).rejects.toMatchObject({ code: "unreachable" });
    sim.requests.length = 0;

    await expect(api.get("/nodes/pve2/qemu")).rejects.toThrow("The node pve2 cannot be reached");
    await api.get(LXC);

    expect(calls(sim)).toEqual([`GET ${LXC}`]);
  });
});

describe("repeating", () => {
  it.each(["595", "596", "lost-reply", "truncated", "reply"] as const)("a read after %s", async (kind) => {
    const { sim, api } = await open();
    await api.get("/version");
    sim.faults.add({ kind, path: LXC, body: "<html>" });
    expect(await api.get(LXC)).toEqual([]);
  });

  it("a write only when it provably did nothing, or a look says so", async () => {
    const { sim, api } = await open();
    const make = (poolid: string, options = {}) => api.write("POST", "/pools", { poolid }, options);
    const exists = (id: string) => async () => JSON.stringify(await api.get("/pools")).includes(`"${id}"`);

    sim.faults.add({ kind: "595", method: "POST" });
    await make("a");
    sim.faults.add({ kind: "lost-reply", method: "POST" });
    await expect(make("b")).rejects.toThrow("The server may have carried the request out");
    sim.faults.add({ kind: "596", method: "POST" });
    await make("c", { happened: exists("c") });
    sim.faults.add({ kind: "596", method: "POST", performed: false });
    await make("d", { happened: exists("d") });

    const sent = sim.requests.flatMap(({ params }) => params.poolid ?? []);
    expect(sent).toEqual(["a", "a", "b", "c", "d", "d"]);
  });

  it("after a lock time-out, until the deadline", async () => {
    const { sim, api } = await open();
    const lock = { kind: "error", message: "cfs-lock 'file-user_cfg' error: got lock request timeout" } as const;
    sim.faults.add({ ...lock, times: 2 });
    await api.write("POST", "/pools", { poolid: "a" });
    expect(writes(sim)).toHaveLength(3);

    sim.faults.add({ ...lock, times: 1000 });
    await expect(api.within(200).write("POST", "/pools", { poolid: "b" })).rejects.toThrow(/deadline|Timed out/);
  });

  it("backs off to a cap, and polls fast at first", () => {
    expect([0, 1000, 10_000, 10 ** 7].map(pollPause)).toEqual([20, 100, 1000, 2000]);
    expect([backOff(0) <= 100, backOff(50) >= 1000, backOff(50) <= 2000]).toEqual([true, true, true]);
  });
});

describe("a task", () => {
  it("that fails gives the tail of its log", async () => {
    const { sim, api } = await open();
    sim.faults.add({ kind: "task-error", message: "the disk is on fire" });
    await expect(api.task("POST", LXC, container(100))).rejects.toThrow(
      /task vzcreate 100 on pve failed: .*on fire\nThe task's log ends:[\s\S]*TASK ERROR/,
    );
  });

  it("that ends in warnings succeeds and shows them", async () => {
    const { sim, api, warnings } = await open();
    sim.faults.add({ kind: "task-warning", message: "mind the gap" });
    await api.task("POST", LXC, container(100));
    expect(warnings).toEqual([expect.stringMatching(/ended with warnings\nWARN: mind the gap/)]);
  });

  it("is followed through broken polls, and started once", async () => {
    const { sim, api } = await open();
    for (const kind of ["596", "595", "lost-reply"] as const) sim.faults.add({ kind, path: "*/tasks/*/status" });
    await api.task("POST", LXC, container(100));
    expect(writes(sim)).toHaveLength(1);
    expect(await sim.call("GET", `${LXC}/100/config`)).not.toHaveProperty("lock");
  });

  it("is named when the wait ends at the deadline, and is left at Ctrl-C", async () => {
    const { sim, api, cancel } = await open();
    sim.faults.add({ kind: "slow-task", ms: 10 ** 8 });
    let upid = "";
    const waiting = api.task("POST", LXC, container(100), { started: (named) => (upid = named) }).catch(String);
    await vi.waitUntil(() => upid, { timeout: 60_000, interval: 5 });

    await expect(api.within(50).waitForTask(upid)).rejects.toThrow(`The task may still be running: ${upid}`);
    cancel.abort(new Error("Interrupted"));
    expect(await waiting).toBe("Error: Interrupted");
  });

  it("waits its turn under pm_parallel", async () => {
    const { sim, api } = await open({ pm_parallel: 1 });
    await Promise.all([100, 101, 102].map((vmid) => api.task("POST", LXC, container(vmid))));
    const guests = sim.requests.map(({ path, params }) => params.vmid ?? path.split(":")[6]);
    expect(guests).toEqual(guests.toSorted());
  });
});

it("fetches a shared list once, and again after a write that can change it", async () => {
  const { sim, api } = await open();
  const look = () => Promise.all(["/cluster/resources", "/storage", "/storage"].map((path) => api.shared(path)));
  await look();
  await api.task("POST", LXC, container(100));
  await look();
  await api.write("PUT", "/storage/local", { content: "iso" });
  await look();

  const count = (path: string) => calls(sim).filter((call) => call === `GET ${path}`).length;
  expect([count("/cluster/resources"), count("/storage")]).toEqual([3, 2]);
});
