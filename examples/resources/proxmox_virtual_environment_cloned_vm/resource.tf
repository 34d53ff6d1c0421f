resource "proxmox_virtual_environment_cloned_vm" "edge" {
  name      = "edge"
  node_name = "pve"
  clone     = { source_vm_id = 9000 }
  memory    = { size = 2048 }
}
