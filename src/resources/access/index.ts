import type { Family } from "../connection.ts";
import { longName } from "../generic/names.ts";

export const access: Family = {
  resources: {
    ...longName("group", async () => (await import("./group.ts")).group),
  },
  dataSources: {
    ...longName("group", async () => (await import("./group.ts")).groupDataSource),
    ...longName("groups", async () => (await import("./group.ts")).groupsDataSource),
  },
};
