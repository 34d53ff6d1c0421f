resource "proxmox_storage_iscsi" "luns" {
  id      = "luns"
  portal  = "192.0.2.40"
  target  = "iqn.2026-01.com.example:vms"
  content = ["none"]
}

data "proxmox_storage_iscsi" "luns" {
  id = proxmox_storage_iscsi.luns.id
}

output "target" {
  value = data.proxmox_storage_iscsi.luns.target
}
