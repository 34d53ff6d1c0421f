resource "proxmox_storage_btrfs" "spare" {
  id   = "spare"
  path = "/mnt/btrfs/pve"
}
