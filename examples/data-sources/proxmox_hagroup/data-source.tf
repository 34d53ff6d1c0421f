# Proxmox VE 8 only.
resource "proxmox_hagroup" "edge" {
  group = "edge"
  nodes = { pve3 = null }
}

data "proxmox_hagroup" "edge" {
  group = proxmox_hagroup.edge.id
}
