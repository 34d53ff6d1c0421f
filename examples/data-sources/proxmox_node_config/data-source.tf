data "proxmox_node_config" "pve" {
  node_name = "pve"
}

output "description" {
  value = data.proxmox_node_config.pve.description
}
