resource "proxmox_storage_zfspool" "mirrored" {
  id       = "mirrored"
  zfs_pool = "rpool/data"
  content  = ["images"]
}

resource "proxmox_vm" "mail" {
  name = "mail"
  node = "pve"

  disks = {
    scsi0 = { storage = proxmox_storage_zfspool.mirrored.id, size = "8G" }
  }
}

resource "proxmox_replication" "mail" {
  id       = "${proxmox_vm.mail.vm_id}-0"
  type     = "local"
  target   = "pve2"
  schedule = "*/30"
}

data "proxmox_replication" "mail" {
  id = proxmox_replication.mail.id
}
