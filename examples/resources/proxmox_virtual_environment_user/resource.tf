resource "proxmox_virtual_environment_user" "alice" {
  user_id = "alice@pve"
  email   = "alice@example.com"
}
