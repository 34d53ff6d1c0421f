data "proxmox_backups" "db" {
  storage = "local"
  vm_id   = 100
}
