data "proxmox_snapshots" "debian" {
  vm_id = 9000
}
