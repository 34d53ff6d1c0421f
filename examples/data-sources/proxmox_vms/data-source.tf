data "proxmox_vms" "production" {
  tags = ["production"]
}
