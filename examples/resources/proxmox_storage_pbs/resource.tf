variable "backup_password" {
  type      = string
  sensitive = true
  default   = "change-me-first"
}

resource "proxmox_storage_pbs" "vault" {
  id        = "vault"
  server    = "pbs.example.com"
  datastore = "main"
  username  = "cluster@pbs"
  password  = var.backup_password
}
