resource "proxmox_sdn_zone_simple" "lab" {
  id = "lab"
}

resource "proxmox_sdn_vnet" "lab" {
  id   = "labnet"
  zone = proxmox_sdn_zone_simple.lab.id
}

data "proxmox_sdn_vnet" "lab" {
  id = proxmox_sdn_vnet.lab.id
}
