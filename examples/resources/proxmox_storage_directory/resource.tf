resource "proxmox_storage_directory" "archive" {
  id      = "archive"
  path    = "/srv/archive"
  content = ["backup"]
  shared  = false

  backups {
    keep_daily = 7
  }
}
