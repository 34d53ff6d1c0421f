/** The states of an uneven cluster, as a cluster file or a test sets them. */
import { describe, expect, it } from "vitest";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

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
