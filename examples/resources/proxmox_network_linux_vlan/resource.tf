resource "proxmox_network_linux_vlan" "storage" {
  node_name = "pve"
  name      = "vmbr0.20"
  address   = "198.51.100.10/24"
}
