resource "proxmox_vm" "resolver" {
  count = 2
  name  = "resolver-${count.index}"
}

resource "proxmox_haresource" "resolver" {
  count       = 2
  resource_id = "vm:${proxmox_vm.resolver[count.index].vm_id}"
}

resource "proxmox_harule" "apart" {
  rule      = "resolvers-apart"
  type      = "resource-affinity"
  affinity  = "negative"
  resources = proxmox_haresource.resolver[*].resource_id
}
