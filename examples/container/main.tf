# An unprivileged container with a data volume, from a system archive that the node downloads.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_image" "debian" {
  node    = "pve"
  storage = "local"
  url     = "http://download.proxmox.com/images/system/debian-13-standard_13.1-2_amd64.tar.zst"
}

resource "proxmox_container" "cache" {
  name     = "cache"
  node     = proxmox_image.debian.node
  image    = proxmox_image.debian.id
  cpu      = { cores = 2 }
  memory   = "1G"
  features = { nesting = true }

  root_disk = { storage = "local-lvm", size = "8G" }
  mounts    = { mp0 = { path = "/var/cache/data", size = "20G", backup = true } }
  networks  = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }
}

output "address" {
  value = proxmox_container.cache.ipv4_address
}
