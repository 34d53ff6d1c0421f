data "proxmox_virtual_environment_containers" "web" {
  tags = ["web"]
}
