resource "proxmox_vm_qemu" "web" {
  name        = "web-1"
  target_node = "pve"
  clone       = "debian"
  memory      = 2048
  ciuser      = "ops"
  ipconfig0   = "ip=dhcp"

  disks {
    scsi {
      scsi0 {
        disk {
          storage = "local-lvm"
          size    = "20G"
        }
      }
    }
  }
}
