resource "proxmox_virtual_environment_group" "operators" {
  group_id = "operators"
  comment  = "People on call"
}
