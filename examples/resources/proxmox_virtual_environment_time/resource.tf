resource "proxmox_virtual_environment_time" "pve" {
  node_name = "pve"
  time_zone = "Europe/Vienna"
}
