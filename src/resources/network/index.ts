import type { Family } from "../../objects/connection.ts";
import { bothNames, shortName } from "../../objects/names.ts";

export const network: Family = {
  resources: {
    ...bothNames("network_linux_bridge", async () => (await import("./kinds.ts")).bridge),
    ...bothNames("network_linux_vlan", async () => (await import("./kinds.ts")).vlan),
    ...shortName("network_linux_bond", async () => (await import("./kinds.ts")).bond),
  },
};
