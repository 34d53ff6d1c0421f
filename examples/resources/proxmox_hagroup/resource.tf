# Proxmox VE 8 only. Version 9 has proxmox_harule.
resource "proxmox_hagroup" "databases" {
  group = "databases"
  nodes = { pve = 2, pve2 = 1 }
}
