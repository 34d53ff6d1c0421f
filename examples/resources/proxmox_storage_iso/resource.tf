variable "iso_url" {
  description = "This machine downloads it, and uploads it to the node."
  type        = string
}

resource "proxmox_storage_iso" "installer" {
  pve_node = "pve"
  storage  = "local"
  filename = "installer.iso"
  url      = var.iso_url
}
