data "proxmox_virtual_environment_pools" "all" {}

output "pools" {
  value = data.proxmox_virtual_environment_pools.all.pool_ids
}
