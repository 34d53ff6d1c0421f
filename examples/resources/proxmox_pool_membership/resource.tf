resource "proxmox_virtual_environment_pool" "green" {
  pool_id = "team-green"
}

resource "proxmox_pool_membership" "storage" {
  pool_id    = proxmox_virtual_environment_pool.green.id
  storage_id = "shared1"
}
