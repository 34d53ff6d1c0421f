# terraform query -generate-config-out=vms.tf
list "proxmox_vm" "web" {
  provider = proxmox
  limit    = 1000

  config {
    tags   = ["web"]
    vm_ids = ["100-199"]
  }
}
