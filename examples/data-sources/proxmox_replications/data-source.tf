data "proxmox_replications" "all" {}
