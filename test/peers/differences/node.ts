import type { Differences } from "../../support/peer-schema.ts";

const NAMES_IT = "It names the object, so the server cannot change it in place.";

export default {
  "proxmox_acme_dns_plugin data_wo: sensitive": "It holds credentials, as every write-only twin does.",
  "proxmox_virtual_environment_certificate private_key: required": "Its write-only twin may be set instead.",
  "proxmox_virtual_environment_certificate private_key: optional": "Its write-only twin may be set instead.",
  "proxmox_virtual_environment_hosts node_name: force_new": NAMES_IT,
  "proxmox_virtual_environment_time node_name: force_new": NAMES_IT,
  "proxmox_hardware_mapping_* name: force_new": NAMES_IT,
  "proxmox_acme_dns_plugin plugin: force_new": NAMES_IT,
  "proxmox_acme_account name: force_new": NAMES_IT,
  "proxmox_acme_account directory: force_new": "An account cannot move to another authority.",
} satisfies Differences;
