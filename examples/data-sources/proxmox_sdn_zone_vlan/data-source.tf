resource "proxmox_sdn_zone_vlan" "office" {
  id     = "office"
  bridge = "vmbr0"
}

data "proxmox_sdn_zone_vlan" "office" {
  id = proxmox_sdn_zone_vlan.office.id
}
