import { type Family, nativeName, shortName } from "../../objects/family.ts";

export const backup: Family = {
  resources: [
    shortName("backup_job", async () => (await import("./job.ts")).job),
    nativeName("snapshot", async () => (await import("./snapshot.ts")).snapshot),
  ],
  dataSources: [
    shortName("backup_jobs", async () => (await import("./job.ts")).jobsDataSource),
    nativeName("backups", async () => (await import("./backups.ts")).backupsDataSource),
    nativeName("snapshots", async () => (await import("./snapshot.ts")).snapshotsDataSource),
  ],
};
