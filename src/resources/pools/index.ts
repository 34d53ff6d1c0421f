import { bothNames, type Family, longName } from "../../objects/family.ts";

export const pools: Family = {
  resources: [
    longName("pool", async () => (await import("./pool.ts")).pool),
    bothNames("pool_membership", async () => (await import("./membership.ts")).membership),
  ],
  dataSources: [
    longName("pool", async () => (await import("./pool.ts")).poolDataSource),
    longName("pools", async () => (await import("./pool.ts")).poolsDataSource),
  ],
};
