import { describe, expect, it } from "vitest";
import { listBackups, makeBackup } from "../../src/guest/ops/backup.ts";
import { connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";
import { tokenWith } from "../support/guests.ts";

const VM = { kind: "qemu", vmId: 100, node: "pve" } as const;

async function clusterWithOneBackupKept() {
  const sim = await simulator();
  await sim.call("PUT", "/storage/local", { "prune-backups": "keep-last=1" });
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, name: "db", scsi0: "local-lvm:1" });
  return sim;
}

describe("making a backup", () => {
  it.each(["may", "may not"])("prunes nothing, for a login that %s set the retention aside", async (may) => {
    const sim = await clusterWithOneBackupKept();
    const limited = await tokenWith(sim, { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser" });
    const { api } = connectTo(sim, may === "may" ? {} : { api_token: limited.PROXMOX_VE_API_TOKEN });
    const [first, second] = [await makeBackup(api, VM, "local"), await makeBackup(api, VM, "local", "a\\b")];
    const rows: { volid: string }[] = await sim.call("GET", "/nodes/pve/storage/local/content", { content: "backup" });
    expect(rows.map(({ volid }) => volid).sort()).toEqual([first, second]);
    expect(await listBackups(api, "pve", "local", 100)).toMatchObject([
      { id: second, kind: "qemu", vmId: 100, notes: "a\\b", protected: false },
      { id: first, notes: "db", protected: false },
    ]);
  });

  it("fails where Proxmox answers OK and does nothing, and gives the cause of a failed task", async () => {
    const sim = await clusterWithOneBackupKept();
    const { api } = connectTo(sim);
    await expect(makeBackup(api, { ...VM, node: "pve2" }, "local")).rejects.toThrow(/was not backed up/);
    await expect(makeBackup(api, VM, "shared1")).rejects.toThrow(/wrong content type/);
  });
});
