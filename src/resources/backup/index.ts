import type { Family } from "../../objects/connection.ts";
import { shortName } from "../../objects/names.ts";

export const backup: Family = {
  resources: {
    ...shortName("backup_job", async () => (await import("./job.ts")).job),
    ...shortName("snapshot", async () => (await import("./snapshot.ts")).snapshot),
  },
  dataSources: {
    ...shortName("backup_jobs", async () => (await import("./job.ts")).jobsDataSource),
    ...shortName("snapshots", async () => (await import("./snapshot.ts")).snapshotsDataSource),
  },
};
