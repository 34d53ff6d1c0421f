data "proxmox_virtual_environment_nodes" "all" {}

output "names" {
  value = data.proxmox_virtual_environment_nodes.all.names
}
