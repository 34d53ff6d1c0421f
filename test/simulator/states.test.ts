/** The states of an uneven cluster, as a cluster file or a test sets them. */
import { describe, expect, it } from "vitest";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { simulator } from "../support/cluster.ts";
import { rawRequest, tokenRequest } from "../support/sim-http.ts";

describe("a storage that is away", () => {
  it.each([
    ["dir", "unable to activate storage 'data' - directory '/mnt/data' does not exist or is unreachable"],
    ["lvmthin", "no such logical volume data/data"],
    ["zfspool", "could not activate storage 'data', zfs error: cannot import 'data': no such pool available"],
    ["lvm", "OK"],
  ])("of type %s hides its volumes on that node, and keeps them", async (type, reason) => {
    const sim = await simulator({
      cluster: {
        extends: "lab",
        storages: [{ id: "data", type, content: "images", away: ["pve"] }],
        guests: [{ vmid: 100, config: { scsi0: "data:1" } }],
      },
    });
    const list = () => tokenRequest(sim, "GET", "/nodes/pve/storage/data/content");
    const rows = await sim.call<Record<string, unknown>[]>("GET", "/cluster/resources?type=storage");

    const hidden = await list();
    expect([hidden.reason, hidden.body.data ?? []]).toEqual([reason, []]);
    expect(rows.filter((row) => row.storage === "data").map((row) => [row.status, "maxdisk" in row])).toEqual([
      ["unknown", false],
      ["available", true],
      ["available", true],
    ]);
    await expect(sim.call("POST", "/nodes/pve/qemu/100/status/start")).rejects.toThrow(/data/);

    sim.faults.setStorageAway("data", false);
    expect((await list()).body.data).toHaveLength(1);
  });
});

describe("a cluster file", () => {
  it("opens with disks on storages that will refuse new ones", async () => {
    const fixed = { storage: "fixed", type: "dir", path: "/srv/fixed", "create-base-path": 0 };
    const sim = await simulator({
      cluster: {
        extends: "lab",
        storages: [
          { id: "usb", type: "dir", content: "images", options: { is_mountpoint: "/media/usb" } },
          { id: "san", type: "iscsi", content: "images" },
        ],
        setup: [{ method: "POST", path: "/storage", params: fixed }],
        guests: [{ vmid: 100, running: true, config: { scsi0: "usb:1", scsi1: "san:1", scsi2: "fixed:1" } }],
      },
    });
    expect(await sim.call("GET", "/nodes/pve/storage/fixed/content")).toHaveLength(1);
    await expect(sim.call("GET", "/nodes/pve/storage/usb/content")).rejects.toThrow("is not mounted");
  });
});

const haGuest = (vmid: number, node: string) => ({ vmid, node, running: true, ha: true });
const rule = (affinity: string) => ({
  method: "POST",
  path: "/cluster/ha/rules",
  params: { rule: "pair", type: "resource-affinity", affinity, resources: "vm:100,vm:101" },
});
const lab = (description: ClusterDescription) =>
  simulator({ cluster: { extends: "lab", ...description }, timeScale: 0.001 });
const rounds = (sim: Simulator) => sim.cluster.clock.sleep(4 * sim.cluster.haRoundMs);
const migrate = (sim: Simulator, target: string) =>
  sim.call("POST", "/nodes/pve/qemu/100/migrate", { target, online: 1 });

/** Where the guests are once the HA manager has had its say. */
async function places(sim: Simulator) {
  await rounds(sim);
  const rows = await sim.call<{ vmid: number; node: string }[]>("GET", "/cluster/resources?type=vm");
  return rows.filter(({ vmid }) => vmid < 9000).map(({ node }) => node);
}

describe("the HA manager", () => {
  it("empties a node in maintenance, sends nothing there, and brings the guests back", async () => {
    const sim = await lab({
      nodes: [{ name: "pve2", maintenance: true }],
      guests: [haGuest(100, "pve"), haGuest(101, "pve2")],
    });
    const nodes = await sim.call<Record<string, string>[]>("GET", "/cluster/resources?type=node");
    expect(nodes[1]).toMatchObject({ status: "online", hastate: "maintenance" });

    await migrate(sim, "pve2");
    expect(await places(sim)).toEqual(["pve", "pve3"]);

    sim.faults.setMaintenance("pve2", false);
    expect(await places(sim)).toEqual(["pve", "pve2"]);
  });

  it("drops a migration that comes in the same round as the resource", async () => {
    const sim = await lab({ guests: [{ vmid: 100, running: true }], haRoundMs: 200_000 });
    await sim.call("POST", "/cluster/ha/resources", { sid: "vm:100" });
    await migrate(sim, "pve2");
    await sim.cluster.clock.sleep(201_000);
    expect(await sim.call("GET", "/nodes/pve/qemu/100/status/current")).toMatchObject({ ha: { state: "started" } });
  });

  it("keeps guests apart by a negative rule", async () => {
    const sim = await lab({ guests: [haGuest(100, "pve"), haGuest(101, "pve2")], finish: [rule("negative")] });
    expect(await sim.call("GET", "/nodes/pve/qemu/100/migrate")).toMatchObject({
      allowed_nodes: ["pve3"],
      not_allowed_nodes: { pve2: { "blocking-ha-resources": [{ sid: "vm:101", cause: "resource-affinity" }] } },
    });
    await expect(migrate(sim, "pve2")).rejects.toThrow("ha-manager migrate vm:100 pve2");
    expect(await places(sim)).toEqual(["pve", "pve2"]);
  });

  it("moves guests together by a positive rule", async () => {
    const sim = await lab({ guests: [haGuest(100, "pve"), haGuest(101, "pve")], finish: [rule("positive")] });
    expect(await sim.call("GET", "/nodes/pve/qemu/100/migrate")).toMatchObject({
      "dependent-ha-resources": ["vm:101"],
    });
    await migrate(sim, "pve3");
    expect(await places(sim)).toEqual(["pve3", "pve3"]);
  });

  it("lists its fencing and each resource's failback", async () => {
    const sim = await lab({ guests: [haGuest(100, "pve")] });
    const rows = await sim.call<unknown[]>("GET", "/cluster/ha/status/current");
    expect([rows[2], rows.at(-1)]).toMatchObject([{ "armed-state": "armed" }, { sid: "vm:100", failback: 1 }]);
  });
});

describe("an uneven cluster", () => {
  it("refuses a change without a quorum, in the words of its file system", async () => {
    const sim = await lab({ quorum: false });
    const change = () => tokenRequest(sim, "PUT", "/nodes/pve/qemu/9000/config", { memory: 512 });
    expect((await change()).reason).toMatch(/^unable to open file '.*9000.conf.tmp.\d+' - Permission denied$/);
    sim.faults.setQuorum(true);
    expect((await change()).status).toBe(200);
  });

  it("keeps the VMID of a guest whose worker was lost", async () => {
    const sim = await lab({ faults: [{ kind: "no-worker", path: "/nodes/pve/qemu" }] });
    expect((await tokenRequest(sim, "POST", "/nodes/pve/qemu", { vmid: 100 })).reason).toContain("no worker upid");
    expect(await sim.call("GET", "/nodes/pve/qemu/100/config")).toEqual({ lock: "create", digest: expect.any(String) });
  });

  it("starts a guest on a bridge that it does not list", async () => {
    const guests = [{ vmid: 100, running: true, config: { net0: "virtio,bridge=extra" } }];
    const sim = await lab({ nodes: [{ name: "pve", unlistedBridges: ["extra"] }], guests });
    expect(JSON.stringify(await sim.call("GET", "/nodes/pve/network"))).not.toContain("extra");
  });

  it("knows the size of a qcow2 volume on LVM only while it is active", async () => {
    const storages = [{ id: "san", type: "lvm", content: "images", options: { "snapshot-as-volume-chain": 1 } }];
    const sim = await lab({ storages, guests: [{ vmid: 100, config: { scsi0: "san:1" } }] });
    const listed = async () => (await sim.call<Record<string, unknown>[]>("GET", "/nodes/pve/storage/san/content"))[0];
    expect(await listed()).toMatchObject({ volid: "san:vm-100-disk-0.qcow2", "approximate-size": 2 ** 30 + 2 ** 22 });
    expect(await listed()).not.toHaveProperty("size");
    await sim.call("POST", "/nodes/pve/qemu/100/status/start");
    expect(await listed()).toMatchObject({ size: 2 ** 30 });
  });

  it("moves a running, replicated VM only to a node that has its copy", async () => {
    const sim = await lab({
      storages: [{ id: "tank", type: "zfspool", content: "images" }],
      guests: [{ vmid: 100, running: true, config: { scsi0: "tank:1" } }],
      finish: [
        { method: "POST", path: "/cluster/replication", params: { id: "100-0", type: "local", target: "pve2" } },
      ],
    });
    await expect(migrate(sim, "pve3")).rejects.toThrow("not a replication target");
  });
});

describe("the daemon", () => {
  it("refuses a JSON boolean for a text", async () => {
    const sim = await simulator();
    const headers = { Authorization: `PVEAPIToken=${sim.token}`, "Content-Type": "application/json" };
    const body = JSON.stringify({ onboot: true, agent: true });
    const reply = await rawRequest(sim, "PUT", "/nodes/pve/qemu/9000/config", { headers, body });
    expect(reply.body.errors).toEqual({ agent: "type check ('string') failed - got JSON::PP::Boolean" });
  });

  it("marks a firewall rule whose alias has gone", async () => {
    const sim = await simulator();
    await sim.call("POST", "/cluster/firewall/aliases", { name: "office", cidr: "192.0.2.0/24" });
    await sim.call("POST", "/cluster/firewall/rules", { type: "in", action: "ACCEPT", source: "office" });
    await sim.call("DELETE", "/cluster/firewall/aliases/office");
    const [listed] = await sim.call<Record<string, unknown>[]>("GET", "/cluster/firewall/rules");
    expect([listed?.errors, listed?.ipversion]).toEqual([{ source: "no such alias 'office'" }, undefined]);
  });
});
