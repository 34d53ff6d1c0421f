resource "proxmox_virtual_environment_group" "admins" {
  group_id = "admins"
}

data "proxmox_virtual_environment_group" "admins" {
  group_id = proxmox_virtual_environment_group.admins.id
}

output "admins" {
  value = data.proxmox_virtual_environment_group.admins.members
}
