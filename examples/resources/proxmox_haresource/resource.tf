resource "proxmox_vm" "ledger" {
  name = "ledger"
}

resource "proxmox_haresource" "ledger" {
  resource_id = "vm:${proxmox_vm.ledger.vm_id}"
  max_restart = 2
}
