data "proxmox_virtual_environment_roles" "all" {}

output "roles" {
  value = data.proxmox_virtual_environment_roles.all.role_ids
}
