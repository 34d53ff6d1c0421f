resource "proxmox_sdn_controller_evpn" "main" {
  id    = "evpn1"
  asn   = 65000
  peers = ["192.0.2.10", "192.0.2.11", "192.0.2.12"]
}

resource "proxmox_sdn_zone_evpn" "routed" {
  id         = "routed"
  controller = proxmox_sdn_controller_evpn.main.id
  vrf_vxlan  = 10000
}

data "proxmox_sdn_zone_evpn" "routed" {
  id = proxmox_sdn_zone_evpn.routed.id
}
