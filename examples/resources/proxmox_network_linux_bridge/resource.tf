resource "proxmox_network_linux_bridge" "guests" {
  node_name  = "pve"
  name       = "vmbr2"
  vlan_aware = true
}
