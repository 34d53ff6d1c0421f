# Proxmox VE 8 only.
resource "proxmox_hagroup" "web" {
  group = "web"
  nodes = { pve = 2, pve2 = 1 }
}

data "proxmox_ha_groups" "web" {
  group_name = proxmox_hagroup.web.id
}
