data "proxmox_acme_plugins" "all" {}

output "plugins" {
  value = data.proxmox_acme_plugins.all.plugins[*].plugin
}
