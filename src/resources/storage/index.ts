import { bothNames, type Family, nativeName, shortName } from "../../objects/family.ts";

export const storage: Family = {
  resources: [
    bothNames("storage_directory", async () => (await import("./definitions.ts")).directory),
    bothNames("storage_nfs", async () => (await import("./definitions.ts")).nfs),
    bothNames("storage_cifs", async () => (await import("./definitions.ts")).cifs),
    bothNames("storage_lvm", async () => (await import("./definitions.ts")).lvm),
    bothNames("storage_lvmthin", async () => (await import("./definitions.ts")).lvmThin),
    bothNames("storage_zfspool", async () => (await import("./definitions.ts")).zfsPool),
    bothNames("storage_pbs", async () => (await import("./backup-server.ts")).backupServer),
    nativeName("storage_rbd", async () => (await import("./ceph-storages.ts")).rbd),
    nativeName("storage_cephfs", async () => (await import("./ceph-storages.ts")).cephFs),
    nativeName("storage_iscsi", async () => (await import("./definitions.ts")).iscsi),
    nativeName("storage_btrfs", async () => (await import("./definitions.ts")).btrfs),
    shortName("ceph_pool", async () => (await import("./ceph.ts")).cephPool),
    shortName("node_disk_zfs", async () => (await import("./zfs-disk.ts")).zfsDisk),
  ],
  dataSources: [
    bothNames("datastores", async () => (await import("./datastores.ts")).datastores),
    nativeName("storage_rbd", async () => (await import("./ceph-storages.ts")).rbdLookup),
    nativeName("storage_cephfs", async () => (await import("./ceph-storages.ts")).cephFsLookup),
    nativeName("storage_iscsi", async () => (await import("./definitions.ts")).iscsiLookup),
    nativeName("storage_btrfs", async () => (await import("./definitions.ts")).btrfsLookup),
    shortName("ceph_status", async () => (await import("./ceph.ts")).cephStatus),
  ],
};
