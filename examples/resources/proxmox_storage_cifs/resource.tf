variable "share_password" {
  type      = string
  sensitive = true
  default   = "change-me-first"
}

resource "proxmox_storage_cifs" "office" {
  id       = "office"
  server   = "files.example.com"
  share    = "proxmox"
  username = "proxmox"
  password = var.share_password
}
