resource "proxmox_vm" "wiki" {
  name = "wiki"
  node = "pve"

  disks = {
    scsi0 = { storage = "local-lvm", size = "8G" }
  }
}

resource "proxmox_snapshot" "fresh" {
  vm_id       = proxmox_vm.wiki.vm_id
  name        = "fresh"
  description = "As first installed"
}
