resource "proxmox_storage_cephfs" "files" {
  id      = "ceph-files"
  content = ["iso", "vztmpl"]
}

data "proxmox_storage_cephfs" "files" {
  id = proxmox_storage_cephfs.files.id
}

output "path" {
  value = data.proxmox_storage_cephfs.files.path
}
