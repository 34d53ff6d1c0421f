resource "proxmox_storage_lvm" "san" {
  id           = "san"
  volume_group = "san"
  shared       = true
}
