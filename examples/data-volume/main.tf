# A VM that can be rebuilt around its data: `tofu apply -replace=proxmox_vm.database` keeps the volume.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_volume" "data" {
  node    = "pve"
  storage = "local-lvm"
  name    = "database"
  size    = "100G"
}

resource "proxmox_vm" "database" {
  name  = "database"
  node  = proxmox_volume.data.node
  clone = { name = "debian" }

  disks = {
    scsi0 = { size = "16G" }
    scsi1 = { volume = proxmox_volume.data.id, serial = "data" }
  }
  networks = { net0 = { ipv4 = "dhcp" } }
}
