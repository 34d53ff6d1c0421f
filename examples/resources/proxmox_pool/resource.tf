resource "proxmox_pool" "students" {
  poolid  = "students"
  comment = "Wiped after each term"
}
