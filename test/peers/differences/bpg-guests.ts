import type { Differences } from "../../support/peer-schema.ts";

const [VM, CONTAINER] = ["proxmox_virtual_environment_vm", "proxmox_virtual_environment_container"];
const IN_PLACE = "It changes in place.";
const UNLESS_ADOPTED = "The dialect replaces the guest itself, unless the state had no value, as after an import.";
const AT_BIRTH = "It matters only at creation, so a change is no reason to destroy the guest.";

export default {
  [`${VM} amd_sev: force_new`]: IN_PLACE,
  [`${VM} initialization.*: force_new`]: IN_PLACE,
  [`${VM} disk.file_id: force_new`]: UNLESS_ADOPTED,
  [`${VM} clone.vm_id: force_new`]: UNLESS_ADOPTED,
  [`${VM} clone.*: force_new`]: AT_BIRTH,
  [`${CONTAINER} clone.vm_id: force_new`]: UNLESS_ADOPTED,
  [`${CONTAINER} clone.*: force_new`]: AT_BIRTH,
  [`${CONTAINER} operating_system*: force_new`]: UNLESS_ADOPTED,
  [`${CONTAINER} unprivileged: force_new`]: UNLESS_ADOPTED,
  [`${CONTAINER} template: force_new`]: "A container becomes a template in place. Only the way back replaces it.",
  [`${CONTAINER} initialization.user_account*: force_new`]: AT_BIRTH,
  [`${CONTAINER} node_name: force_new`]: "It migrates.",
  [`${CONTAINER} pool_id: force_new`]: IN_PLACE,
  [`${CONTAINER} disk.datastore_id: force_new`]: "The disk is moved.",
  [`${CONTAINER} mount_point*: force_new`]: IN_PLACE,
  "proxmox_cloned_vm clone.*: force_new":
    "Another source or snapshot replaces it, unless it was imported. The rest matters only at creation.",
  "proxmox_cloned_vm node_name: force_new": "It migrates.",
  [`${VM}2 template: force_new`]: "A VM becomes a template in place. Only the way back replaces it.",
  "data.proxmox_virtual_environment_vm status: computed": "bpg fills it in although its schema does not say so.",
  "data.proxmox_virtual_environment_vm template: computed": "The same.",
  "data.proxmox_virtual_environment_container status: computed": "The same.",
  "data.proxmox_virtual_environment_container template: computed": "The same.",
} satisfies Differences;
