data "proxmox_containers" "on_pve" {
  node = "pve"
}
