import type { Differences } from "../../support/peer-schema.ts";

export default {
  "proxmox_virtual_environment_firewall_ipset cidr*: force_new":
    "Members change in place, so that rules never meet a missing or empty set.",
} satisfies Differences;
