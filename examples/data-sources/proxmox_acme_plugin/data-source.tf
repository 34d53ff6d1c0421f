data "proxmox_acme_plugin" "standalone" {
  plugin = "standalone"
}

output "type" {
  value = data.proxmox_acme_plugin.standalone.type
}
