import type { Differences } from "../../support/peer-schema.ts";

const EITHER = "The engines do not convert between numbers and booleans, and releases of Telmate have had both.";
const POSITIONAL = "2.9 and the early candidates go by position.";
const IN_PLACE = "It is changed in place.";
const INERT = "It has no effect on a guest that exists.";

export default {
  "proxmox_vm_qemu agent: type": EITHER,
  "proxmox_vm_qemu disk.discard: type": EITHER,
  "proxmox_vm_qemu disk.iothread: type": EITHER,
  "proxmox_vm_qemu disk.replicate: type": EITHER,
  "proxmox_vm_qemu disk.slot: required": POSITIONAL,
  "proxmox_vm_qemu disk.slot: optional": POSITIONAL,
  "proxmox_vm_qemu network.id: required": POSITIONAL,
  "proxmox_vm_qemu network.id: optional": POSITIONAL,
  "proxmox_vm_qemu cicustom: force_new": IN_PLACE,
  "proxmox_vm_qemu tpm_state.*: force_new": IN_PLACE,
  "proxmox_vm_qemu pxe: force_new": INERT,
  "proxmox_vm_qemu os_network_config: force_new": INERT,
  "proxmox_vm_qemu ssh_user: force_new": INERT,
  "proxmox_lxc clone_storage: force_new": INERT,
  "proxmox_lxc rootfs.storage: force_new": IN_PLACE,
  "proxmox_lxc_guest clone: force_new": "Another source replaces it, and adding or dropping the block does not.",
  "proxmox_lxc_guest *privileged: force_new": "It is replaced only if the privilege would differ from the server's.",
} satisfies Differences;
