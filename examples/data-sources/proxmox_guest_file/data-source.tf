resource "proxmox_vm" "app" {
  name  = "app"
  clone = { name = "debian" }
}

data "proxmox_guest_file" "machine_id" {
  vm_id = proxmox_vm.app.vm_id
  path  = "/etc/machine-id"
  wait  = "5m"
}
