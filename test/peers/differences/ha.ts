import type { Differences } from "../../support/peer-schema.ts";

const NO_RENAME = "The server cannot rename it, so an update in place could not do what the plan says.";

export default {
  "proxmox_haresource state: default": "A default would start a guest again that its own resource has stopped.",
  "proxmox_hagroup group: force_new": NO_RENAME,
  "proxmox_haresource resource_id: force_new": NO_RENAME,
} satisfies Differences;
