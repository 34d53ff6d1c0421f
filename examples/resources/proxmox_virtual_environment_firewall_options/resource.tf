resource "proxmox_vm" "guarded" {
  name = "guarded"
  node = "pve"

  networks = {
    net0 = { bridge = "vmbr0", firewall = true }
  }
}

resource "proxmox_virtual_environment_firewall_options" "guarded" {
  node_name = proxmox_vm.guarded.current_node
  vm_id     = proxmox_vm.guarded.vm_id
  enabled   = true
  dhcp      = true
  ndp       = true
}
