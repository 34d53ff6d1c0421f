data "proxmox_notification_targets" "all" {}

output "targets" {
  value = data.proxmox_notification_targets.all.targets
}
