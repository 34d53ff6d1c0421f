resource "proxmox_container" "cache" {
  name   = "cache"
  image  = "local:vztmpl/tiny.tar.gz"
  memory = "1G"

  root_disk = { size = "8G" }
  networks  = { net0 = { ipv4 = "dhcp" } }
}
