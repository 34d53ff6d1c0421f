resource "proxmox_volume" "data" {
  node    = "pve"
  storage = "local-lvm"
  size    = "100G"
}
