resource "proxmox_vm" "web" {
  name   = "web-1"
  clone  = { name = "debian" }
  cpu    = { cores = 2 }
  memory = "4G"

  disks    = { scsi0 = { size = "20G" } }
  networks = { net0 = { ipv4 = "dhcp" } }
}
