# terraform apply -invoke=action.proxmox_guest_power.restart
action "proxmox_guest_power" "restart" {
  config {
    vm_id = 100
    state = "restarted"
  }
}
