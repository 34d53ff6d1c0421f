data "proxmox_sdn_zones" "vlans" {
  type = "vlan"
}
