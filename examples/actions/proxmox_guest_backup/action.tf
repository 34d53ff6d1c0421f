action "proxmox_guest_backup" "db" {
  config {
    vm_id   = 200
    storage = "local"
  }
}

# Each update of the VM waits for a backup, and is not made if that fails.
resource "proxmox_vm" "db" {
  vm_id = 200
  name  = "db"
  clone = { name = "debian" }

  lifecycle {
    action_trigger {
      events  = [before_update]
      actions = [action.proxmox_guest_backup.db]
    }
  }
}
