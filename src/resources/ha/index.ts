import { bothNames, type Family } from "../../objects/family.ts";

export const ha: Family = {
  resources: [
    bothNames("hagroup", async () => (await import("./group.ts")).group),
    bothNames("harule", async () => (await import("./rule.ts")).rule),
    bothNames("haresource", async () => (await import("./resource.ts")).resource),
    bothNames("replication", async () => (await import("./replication.ts")).replication),
  ],
  dataSources: [
    bothNames("hagroup", async () => (await import("./group.ts")).groupDataSource),
    bothNames("hagroups", async () => (await import("./group.ts")).groupsDataSource),
    bothNames("haresource", async () => (await import("./resource.ts")).resourceDataSource),
    bothNames("haresources", async () => (await import("./resource.ts")).resourcesDataSource),
    bothNames("replication", async () => (await import("./replication.ts")).replicationDataSource),
    bothNames("replications", async () => (await import("./replication.ts")).replicationsDataSource),
  ],
};
