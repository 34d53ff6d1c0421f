data "proxmox_virtual_environment_groups" "all" {}

output "groups" {
  value = data.proxmox_virtual_environment_groups.all.group_ids
}
