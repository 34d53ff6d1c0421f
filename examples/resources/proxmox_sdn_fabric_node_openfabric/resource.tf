resource "proxmox_sdn_fabric_openfabric" "core" {
  id        = "core"
  ip_prefix = "10.1.0.0/24"
}

resource "proxmox_sdn_fabric_node_openfabric" "pve" {
  fabric_id       = proxmox_sdn_fabric_openfabric.core.id
  node_id         = "pve"
  ip              = "10.1.0.1"
  interface_names = ["eth1"]
}
