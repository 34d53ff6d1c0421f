resource "proxmox_sdn_zone_simple" "lab" {
  id = "lab"
}

data "proxmox_sdn_zone_simple" "lab" {
  id = proxmox_sdn_zone_simple.lab.id
}
