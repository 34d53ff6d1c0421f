variable "iso_url" {
  description = "This machine downloads it. With none, the example makes nothing."
  type        = string
  default     = null
}

resource "proxmox_storage_iso" "installer" {
  count    = var.iso_url == null ? 0 : 1
  pve_node = "pve"
  storage  = "local"
  filename = "installer.iso"
  url      = var.iso_url
}
