resource "proxmox_sdn_applier" "all" {}
