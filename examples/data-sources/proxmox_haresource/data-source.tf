resource "proxmox_vm" "queue" {
  name = "queue"
}

resource "proxmox_haresource" "queue" {
  resource_id = "vm:${proxmox_vm.queue.vm_id}"
}

data "proxmox_haresource" "queue" {
  resource_id = proxmox_haresource.queue.id
}
