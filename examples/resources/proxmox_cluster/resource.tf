resource "proxmox_cluster" "lab" {
  name = "lab"
}
