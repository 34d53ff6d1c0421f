resource "proxmox_virtual_environment_vm2" "blank" {
  name      = "blank"
  node_name = "pve"
  cpu       = { cores = 2 }
}
