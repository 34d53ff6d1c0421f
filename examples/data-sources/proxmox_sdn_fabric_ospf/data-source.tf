resource "proxmox_sdn_fabric_ospf" "edge" {
  id        = "edge"
  ip_prefix = "10.2.0.0/24"
  area      = "0"
}

data "proxmox_sdn_fabric_ospf" "edge" {
  id = proxmox_sdn_fabric_ospf.edge.id
}
