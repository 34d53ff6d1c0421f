resource "proxmox_notification_target_webhook" "chat" {
  name    = "chat"
  url     = "https://chat.example.com/hooks/{{ secrets.hook }}"
  headers = { Content-Type = "application/json" }
  body    = jsonencode({ text = "{{ escape title }}" })
  secrets = { hook = "change-me" }
}
