resource "proxmox_container" "dns" {
  image = "local:vztmpl/tiny.tar.gz"
}

data "proxmox_container" "dns" {
  vm_id = proxmox_container.dns.vm_id
}
