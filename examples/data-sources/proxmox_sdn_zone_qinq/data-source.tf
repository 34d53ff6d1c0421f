resource "proxmox_sdn_zone_qinq" "tenant" {
  id           = "tenant"
  bridge       = "vmbr0"
  service_vlan = 100
}

data "proxmox_sdn_zone_qinq" "tenant" {
  id = proxmox_sdn_zone_qinq.tenant.id
}
