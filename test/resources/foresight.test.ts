// What a real cluster refuses, hides or undoes, for the resources beside guests.
import { describe, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import { type DriverOptions, driver } from "../support/driver.ts";
import { onServer, writes } from "../support/guests.ts";
import { auditorToken } from "../support/pveum.ts";

const storages = [{ id: "tank", type: "zfspool", content: "images,rootdir" }];
const open = (guests: object[] = [], options: DriverOptions = {}) =>
  driver({ timeScale: 0.002, cluster: { extends: "lab", storages, guests }, ...options } as DriverOptions);

describe.each<[string, Values, string, object]>([
  ["proxmox_storage_directory", { id: "more", path: "/srv/more" }, "/storage/more", { disable: 1 }],
  ["proxmox_sdn_zone_simple", { id: "lab", mtu: 1400 }, "/cluster/sdn/zones/lab", { mtu: 1300 }],
  [
    "proxmox_sdn_controller_evpn",
    { id: "evpn1", asn: 65000, peers: ["192.0.2.1"] },
    "/cluster/sdn/controllers/evpn1",
    { asn: 65001 },
  ],
  [
    "proxmox_user_token",
    { user_id: "root@pam", token_name: "ci", comment: "a" },
    "/access/users/root@pam/token/ci",
    { comment: "b" },
  ],
])("a read-only token's plan of a %s", (type, config, path, drift) => {
  it.for([8, 9] as const)("is empty, and then shows drift and loss, on version %i", async (pve) => {
    const cluster = await open([], { pve });
    const resource = await cluster.create(type, config);
    cluster.env.PROXMOX_VE_API_TOKEN = await auditorToken(cluster.sim);

    expect((await resource.expectEmptyPlan()).text).toBe("");
    await cluster.sim.call("PUT", path, { ...drift });
    expect((await resource.plan()).action).toBe("update");
    await cluster.sim.call("DELETE", path);
    expect((await resource.plan()).action).toBe("create");
  });

  it("takes no filtered list for absence", async () => {
    const cluster = await open();
    const resource = await cluster.create(type, config);
    cluster.env.PROXMOX_VE_API_TOKEN = await auditorToken(cluster.sim, "/vms");

    expect((await resource.expectEmptyPlan()).text).toContain("was not refreshed");
  });
});

describe("a volume", () => {
  const volume = { node: "pve", storage: "local-lvm", size: "1G", name: "data" };

  it("in a format that its storage lacks is refused at plan", async () => {
    const { text } = await (await open()).resource("proxmox_volume").planFailing({ ...volume, format: "qcow2" });
    expect(text).toContain("[format] Storage local-lvm cannot hold a qcow2 volume");
  });

  it.each([false, true])("that is listed without a size keeps its own, and grows (unreadable: %s)", async (blind) => {
    const cluster = await open();
    const made = await cluster.create("proxmox_volume", volume);
    const data = [{ volid: made.state.id, format: "raw", "approximate-size": 2 ** 30 + 2 ** 23 }];
    const faults = [
      cluster.sim.faults.add({ kind: "reply", path: /\/content$/, body: JSON.stringify({ data }), times: 99 }),
      blind && cluster.sim.faults.add({ kind: "error", method: "GET", path: /\/content\//, times: 99 }),
    ];

    await made.expectEmptyPlan();
    await made.apply({ ...volume, size: "1028M" });

    for (const fault of faults) if (fault) fault.remove();
    const held = await cluster.sim.call<{ size: number }>(
      "GET",
      `/nodes/pve/storage/local-lvm/content/${made.state.id}`,
    );
    expect(held.size).toBe(1028 * 2 ** 20);
    await made.expectEmptyPlan();
  });
});

it("foresees that a raw disk in a directory takes no snapshot", async () => {
  const cluster = await open([
    { vmid: 500, config: { scsi0: "shared1:1,format=raw" } },
    { vmid: 501, config: { scsi0: "tank:1" } },
  ]);
  const plan = (vm_id: number) => cluster.resource("proxmox_snapshot").plan({ vm_id, name: "before" });

  expect((await plan(500)).text).toContain("Guest 500 cannot have snapshots");
  expect((await plan(501)).text).toBe("");
});

it("refuses to replicate a guest whose volume would be left out, unless its disk says so", async () => {
  const cluster = await open([{ vmid: 500, config: { scsi0: "tank:1" } }]);
  const { sim } = cluster;
  const volumeOn = async (storage: string) =>
    (await cluster.create("proxmox_volume", { node: "pve", storage, size: "1G" })).state.id;
  const [local, shared] = [await volumeOn("tank"), await volumeOn("shared1")];
  const set = (config: Record<string, string>) => sim.call("PUT", "/nodes/pve/qemu/500/config", config);
  await set({ scsi1: local, scsi2: shared, ide2: "local:iso/tiny.iso,media=cdrom" });
  const job = cluster.resource("proxmox_replication");
  const config = { id: "500-0", type: "local", target: "pve2" };

  const { warnings, errors } = await job.applyFailing(config);

  const summary = `Replication job 500-0 leaves out scsi1 (${local})`;
  expect([warnings[0]?.summary, errors[0]?.summary]).toEqual([summary, summary]);
  expect(await sim.call("GET", "/cluster/replication")).toEqual([]);
  await set({ scsi1: `${local},replicate=0` });
  expect((await job.apply(config)).text).toBe("");
  await set({ scsi1: local });
  expect((await job.expectEmptyPlan()).text).toContain(summary);
});

describe("an HA resource with no state", () => {
  const vm = (power: string) => ({ vm_id: 500, node: "pve", power });

  it.each([
    ["running", "stopped"],
    ["stopped", "running"],
  ])("leaves a guest %s, and then %s", async (first, second) => {
    const cluster = await open();
    const guest = await cluster.create("proxmox_vm", vm(first));
    const ha = await cluster.create("proxmox_haresource", { resource_id: "vm:500" });

    for (const power of [first, second]) {
      await guest.apply(vm(power));
      await ha.expectEmptyPlan();
      await ha.apply({ resource_id: "vm:500", comment: power });
      await cluster.sim.settle();

      const { state } = await cluster.sim.call<{ state: string }>("GET", "/cluster/ha/resources/vm:500");
      expect([state, await onServer(cluster.sim, 500).status()]).toEqual([power.replace("running", "started"), power]);
      await guest.expectEmptyPlan();
    }
  });

  it("takes back a guest that was set to ignored, and keeps a state whose line is deleted", async () => {
    const cluster = await open([{ vmid: 500, config: {} }]);
    const ha = await cluster.create("proxmox_haresource", { resource_id: "vm:500", state: "stopped" });
    await ha.expectEmptyPlan({ resource_id: "vm:500" });
    await cluster.sim.call("PUT", "/cluster/ha/resources/vm:500", { state: "ignored" });
    cluster.sim.requests.length = 0;

    await ha.apply({ resource_id: "vm:500" });

    expect(writes(cluster.sim)).toHaveLength(1);
    expect(await cluster.sim.call("GET", "/cluster/ha/resources/vm:500")).toMatchObject({ state: "stopped" });
    await ha.expectEmptyPlan();
  });
});

it("says that a write failed for want of a quorum, and makes it once that is back", async () => {
  const cluster = await open();
  const config = { vm_id: 500, node: "pve", power: "stopped" };
  const vm = await cluster.create("proxmox_vm", config);
  cluster.sim.faults.setQuorum(false);

  expect((await vm.applyFailing({ ...config, memory: "1G" })).text).toContain("has no quorum");

  cluster.sim.faults.setQuorum(true);
  await vm.apply();
  expect(String((await onServer(cluster.sim, 500).config()).memory)).toBe("1024");
  await vm.expectEmptyPlan();
});
