resource "proxmox_notification_target_sendmail" "ops" {
  name   = "ops"
  mailto = ["ops@example.com"]
}
