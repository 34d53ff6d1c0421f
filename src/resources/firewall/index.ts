import { bothNames, type Family, longName } from "../../objects/family.ts";

export const firewall: Family = {
  resources: [
    longName("cluster_firewall", async () => (await import("./options.ts")).clusterFirewall),
    bothNames("node_firewall", async () => (await import("./options.ts")).nodeFirewall),
    longName("firewall_options", async () => (await import("./options.ts")).guestOptions),
    longName("firewall_rules", async () => (await import("./rules.ts")).rules),
    longName("cluster_firewall_security_group", async () => (await import("./rules.ts")).securityGroup),
    longName("firewall_alias", async () => (await import("./alias.ts")).alias),
    longName("firewall_ipset", async () => (await import("./ipset.ts")).ipSet),
  ],
};
