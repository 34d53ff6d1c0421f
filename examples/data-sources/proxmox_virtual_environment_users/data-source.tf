data "proxmox_virtual_environment_users" "all" {}

output "users" {
  value = data.proxmox_virtual_environment_users.all.user_ids
}
