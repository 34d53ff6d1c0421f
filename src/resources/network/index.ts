import { bothNames, type Family, shortName } from "../../objects/family.ts";

export const network: Family = {
  resources: [
    bothNames("network_linux_bridge", async () => (await import("./kinds.ts")).bridge),
    bothNames("network_linux_vlan", async () => (await import("./kinds.ts")).vlan),
    shortName("network_linux_bond", async () => (await import("./kinds.ts")).bond),
  ],
};
