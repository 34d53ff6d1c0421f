resource "proxmox_image" "debian" {
  node    = "pve"
  storage = "local"
  url     = "https://images.example.com/debian-13-genericcloud-amd64.qcow2"
}
