data "proxmox_vm" "debian" {
  name     = "debian"
  template = true
}
