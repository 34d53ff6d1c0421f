/** What sets Ceph, iSCSI and BTRFS storage apart, and a mount point's ID map. */
import { describe, expect, it } from "vitest";
import { simulator } from "../support/cluster.ts";

describe("a storage", () => {
  it("of type iscsi offers its LUN, and can neither allocate nor free", async () => {
    const sim = await simulator();
    await sim.call("POST", "/storage", {
      storage: "san",
      type: "iscsi",
      portal: "192.0.2.60",
      target: "iqn.2026-01.test:a",
    });
    const [lun] = await sim.call<{ volid: string }[]>("GET", "/nodes/pve/storage/san/content");
    expect(await sim.call("GET", "/nodes/pve/storage/san/status")).toMatchObject({ active: 1, total: 0, shared: 1 });

    await expect(sim.call("POST", "/nodes/pve/qemu", { vmid: 100, scsi0: "san:1" })).rejects.toThrow("can't allocate");
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, scsi0: lun?.volid });
    await sim.call("DELETE", "/nodes/pve/qemu/100");
    await expect(sim.call("DELETE", `/nodes/pve/storage/san/content/${lun?.volid}`)).rejects.toThrow("can't free");
    expect(await sim.call("GET", "/nodes/pve2/storage/san/content")).toEqual([lun]);
  });

  it("of type btrfs snapshots raw disks, and its linked clones outlive their template", async () => {
    const sim = await simulator();
    await sim.call("POST", "/storage", { storage: "fast", type: "btrfs", path: "/mnt/fast/" });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, scsi0: "fast:1" });
    await sim.call("POST", "/nodes/pve/qemu/100/template");
    await sim.call("POST", "/nodes/pve/qemu/100/clone", { newid: 101 });
    await sim.call("DELETE", "/nodes/pve/qemu/100");
    await sim.call("POST", "/nodes/pve/qemu/101/snapshot", { snapname: "one" });
    const volume = await sim.call("GET", "/nodes/pve/storage/fast/content/101/vm-101-disk-0.raw");
    expect(volume).toMatchObject({ path: "/mnt/fast/images/101/vm-101-disk-0/disk.raw" });
  });

  it("on Ceph keeps its keyring to itself, and only CephFS needs its monitors at once", async () => {
    const sim = await simulator();
    const external = { monhost: "ceph.invalid", keyring: "secret" };
    await expect(sim.call("POST", "/storage", { storage: "fs", type: "cephfs", ...external })).rejects.toThrow(
      "mount error",
    );
    await sim.call("POST", "/storage", { storage: "vms", type: "rbd", pool: "vms", ...external });

    expect(await sim.call("GET", "/storage/vms")).not.toHaveProperty("keyring");
    expect(sim.cluster.storages.get("vms")?.secrets).toEqual({ keyring: "secret" });
    await expect(sim.call("GET", "/nodes/pve/storage/vms/content")).rejects.toThrow("rbd error");
  });
});

describe("a mount point's ID map", () => {
  it("may not overlap, and a privileged container ignores it with a warning", async () => {
    const config = { ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1", unprivileged: 0 };
    const sim = await simulator({ cluster: { extends: "lab", guests: [{ vmid: 200, type: "lxc", config }] } });
    const map = (idmap: string) => sim.call("PUT", "/nodes/pve/lxc/200/config", { mp0: `/srv,mp=/srv,idmap=${idmap}` });

    await expect(map("u:0:1000:10;u:5:2000:1")).rejects.toThrow(
      "container uid 5 is also mapped by entry 'u 0 1000 10'",
    );
    await map("u:0:1000:10;g:0:1000:10");

    const upid = await sim.call("POST", "/nodes/pve/lxc/200/status/start");
    expect(await sim.call("GET", `/nodes/pve/tasks/${upid}/status`)).toMatchObject({ exitstatus: "WARNINGS: 1" });
  });
});
