data "proxmox_virtual_environment_dns" "pve" {
  node_name = "pve"
}

output "servers" {
  value = data.proxmox_virtual_environment_dns.pve.servers
}
