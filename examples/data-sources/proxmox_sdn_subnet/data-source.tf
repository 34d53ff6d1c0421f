resource "proxmox_sdn_zone_simple" "lab" {
  id = "lab"
}

resource "proxmox_sdn_vnet" "lab" {
  id   = "labnet"
  zone = proxmox_sdn_zone_simple.lab.id
}

resource "proxmox_sdn_subnet" "lab" {
  vnet    = proxmox_sdn_vnet.lab.id
  cidr    = "10.0.0.0/24"
  gateway = "10.0.0.1"
  snat    = true
}

data "proxmox_sdn_subnet" "lab" {
  vnet = proxmox_sdn_subnet.lab.vnet
  cidr = proxmox_sdn_subnet.lab.cidr
}
