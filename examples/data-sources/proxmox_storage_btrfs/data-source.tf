resource "proxmox_storage_btrfs" "spare" {
  id   = "spare"
  path = "/mnt/btrfs/pve"
}

data "proxmox_storage_btrfs" "spare" {
  id = proxmox_storage_btrfs.spare.id
}

output "path" {
  value = data.proxmox_storage_btrfs.spare.path
}
