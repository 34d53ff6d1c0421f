import type { Differences } from "../../support/peer-schema.ts";

const TWIN = "Its write-only twin may be set instead.";
const IN_PLACE = "The server changes it in place.";

export default {
  "proxmox_storage_* password: required": TWIN,
  "proxmox_storage_* password: optional": TWIN,
  "proxmox_storage_cifs username: force_new": IN_PLACE,
  "proxmox_storage_cifs password: force_new": IN_PLACE,
  "proxmox_storage_cifs domain: force_new": IN_PLACE,
  "proxmox_storage_nfs preallocation: force_new": IN_PLACE,
  "proxmox_storage_pbs username: force_new": IN_PLACE,
  "proxmox_storage_pbs password: force_new": "A replacement would lose the encryption key.",
  "proxmox_storage_pbs namespace: force_new": IN_PLACE,
  "proxmox_ceph_pool node_name: force_new":
    "The pool belongs to the cluster, and a replacement would destroy its data.",
  "data.proxmox_datastores datastores: computed": "It is the result, and must be unknown until a deferred read.",
} satisfies Differences;
