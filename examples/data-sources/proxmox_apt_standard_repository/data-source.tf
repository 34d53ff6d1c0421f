data "proxmox_apt_standard_repository" "enterprise" {
  node   = "pve"
  handle = "enterprise"
}

output "status" {
  value = data.proxmox_apt_standard_repository.enterprise.status
}
