# terraform apply -invoke=action.proxmox_guest_snapshot.before_upgrade
action "proxmox_guest_snapshot" "before_upgrade" {
  config {
    vm_id = 100
    name  = "before-${formatdate("YYYYMMDD-hhmmss", plantimestamp())}"
  }
}
