resource "proxmox_backup_job" "nightly" {
  id            = "nightly"
  schedule      = "02:30"
  storage       = "local"
  all           = true
  prune_backups = { keep-daily = "7" }
}
