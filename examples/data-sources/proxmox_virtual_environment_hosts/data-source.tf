data "proxmox_virtual_environment_hosts" "pve" {
  node_name = "pve"
}

output "entries" {
  value = data.proxmox_virtual_environment_hosts.pve.entries
}
