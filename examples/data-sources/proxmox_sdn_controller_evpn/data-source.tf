resource "proxmox_sdn_controller_evpn" "main" {
  id    = "evpn1"
  asn   = 65000
  peers = ["192.0.2.10", "192.0.2.11", "192.0.2.12"]
}

data "proxmox_sdn_controller_evpn" "main" {
  id = proxmox_sdn_controller_evpn.main.id
}
