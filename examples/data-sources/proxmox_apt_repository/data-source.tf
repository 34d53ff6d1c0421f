data "proxmox_apt_repository" "debian" {
  node      = "pve"
  file_path = "/etc/apt/sources.list.d/debian.sources"
  index     = 0
}

output "uris" {
  value = data.proxmox_apt_repository.debian.uris
}
