import { type Family, nativeName } from "../../objects/family.ts";

export const cluster: Family = {
  resources: [
    nativeName("cluster", async () => (await import("./cluster.ts")).cluster),
    nativeName("cluster_member", async () => (await import("./member.ts")).member),
  ],
};
