data "proxmox_backup_jobs" "all" {}
