import type { Differences } from "../../support/peer-schema.ts";

export default {
  "proxmox_network_linux_* node_name: force_new": "An interface cannot move: an update would edit the other node's.",
} satisfies Differences;
