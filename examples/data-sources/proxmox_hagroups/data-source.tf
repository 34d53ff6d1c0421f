# Proxmox VE 8 only.
data "proxmox_hagroups" "all" {}
