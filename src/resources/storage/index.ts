import { bothNames, type Family, shortName } from "../../objects/family.ts";

export const storage: Family = {
  resources: [
    bothNames("storage_directory", async () => (await import("./definitions.ts")).directory),
    bothNames("storage_nfs", async () => (await import("./definitions.ts")).nfs),
    bothNames("storage_cifs", async () => (await import("./definitions.ts")).cifs),
    bothNames("storage_lvm", async () => (await import("./definitions.ts")).lvm),
    bothNames("storage_lvmthin", async () => (await import("./definitions.ts")).lvmThin),
    bothNames("storage_zfspool", async () => (await import("./definitions.ts")).zfsPool),
    bothNames("storage_pbs", async () => (await import("./backup-server.ts")).backupServer),
    shortName("ceph_pool", async () => (await import("./ceph.ts")).cephPool),
    shortName("node_disk_zfs", async () => (await import("./zfs-disk.ts")).zfsDisk),
  ],
  dataSources: [
    bothNames("datastores", async () => (await import("./datastores.ts")).datastores),
    shortName("ceph_status", async () => (await import("./ceph.ts")).cephStatus),
  ],
};
