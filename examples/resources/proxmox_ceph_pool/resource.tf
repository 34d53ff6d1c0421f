resource "proxmox_ceph_pool" "vms" {
  node_name       = "pve"
  name            = "vms"
  add_storages    = true
  remove_storages = true
}
