resource "proxmox_virtual_environment_pool" "web" {
  pool_id = "web"
}

data "proxmox_virtual_environment_pool" "web" {
  pool_id = proxmox_virtual_environment_pool.web.id
}

output "web_members" {
  value = data.proxmox_virtual_environment_pool.web.members[*].id
}
