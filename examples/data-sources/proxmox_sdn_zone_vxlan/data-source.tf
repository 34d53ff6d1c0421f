resource "proxmox_sdn_zone_vxlan" "overlay" {
  id    = "overlay"
  peers = ["192.0.2.10", "192.0.2.11", "192.0.2.12"]
  mtu   = 1450
}

data "proxmox_sdn_zone_vxlan" "overlay" {
  id = proxmox_sdn_zone_vxlan.overlay.id
}
