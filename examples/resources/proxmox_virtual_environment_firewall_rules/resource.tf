resource "proxmox_vm" "bastion" {
  name = "bastion"
  node = "pve"
}

resource "proxmox_virtual_environment_firewall_rules" "bastion" {
  node_name = proxmox_vm.bastion.current_node
  vm_id     = proxmox_vm.bastion.vm_id

  rule {
    type   = "in"
    action = "ACCEPT"
    proto  = "tcp"
    dport  = "22"
    source = "198.51.100.0/24"
  }

  rule {
    type   = "in"
    action = "DROP"
    log    = "info"
  }
}
