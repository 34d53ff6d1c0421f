data "proxmox_virtual_environment_vm" "debian" {
  node_name = "pve"
  vm_id     = 9000
}
