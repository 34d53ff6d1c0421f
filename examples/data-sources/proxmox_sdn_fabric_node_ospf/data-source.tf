resource "proxmox_sdn_fabric_ospf" "edge" {
  id        = "edge"
  ip_prefix = "10.2.0.0/24"
  area      = "0"
}

resource "proxmox_sdn_fabric_node_ospf" "pve" {
  fabric_id       = proxmox_sdn_fabric_ospf.edge.id
  node_id         = "pve"
  ip              = "10.2.0.1"
  interface_names = ["eth2"]
}

data "proxmox_sdn_fabric_node_ospf" "pve" {
  fabric_id = proxmox_sdn_fabric_node_ospf.pve.fabric_id
  node_id   = proxmox_sdn_fabric_node_ospf.pve.node_id
}
