data "proxmox_hardware_mappings" "pci" {
  type       = "pci"
  check_node = "pve"
}

output "ids" {
  value = data.proxmox_hardware_mappings.pci.ids
}
