resource "proxmox_storage_zfspool" "vms" {
  id             = "local-zfs"
  zfs_pool       = "rpool/data"
  thin_provision = true
}
