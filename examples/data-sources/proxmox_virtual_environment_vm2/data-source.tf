data "proxmox_virtual_environment_vm2" "debian" {
  node_name = "pve"
  id        = 9000
}
