resource "proxmox_notification_target_gotify" "phones" {
  name   = "phones"
  server = "https://gotify.example.com"
  token  = "change-me"
}
