resource "proxmox_notification_target_smtp" "relay" {
  name         = "relay"
  server       = "mail.example.com"
  username     = "pve"
  password     = "change-me"
  from_address = "pve@example.com"
  mailto_users = ["root@pam"]
}
