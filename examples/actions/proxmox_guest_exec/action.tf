# terraform apply -invoke=action.proxmox_guest_exec.reload
action "proxmox_guest_exec" "reload" {
  config {
    vm_id   = 100
    command = ["systemctl", "reload", "nginx"]
  }
}
