data "proxmox_virtual_environment_node" "pve" {
  node_name = "pve"
}

output "cpu_model" {
  value = data.proxmox_virtual_environment_node.pve.cpu_model
}
