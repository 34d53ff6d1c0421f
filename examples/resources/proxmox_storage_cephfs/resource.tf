resource "proxmox_storage_cephfs" "files" {
  id      = "ceph-files"
  content = ["iso", "vztmpl"]
}
