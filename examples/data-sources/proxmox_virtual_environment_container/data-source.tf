resource "proxmox_virtual_environment_container" "cache" {
  node_name    = "pve"
  unprivileged = true

  operating_system {
    template_file_id = "local:vztmpl/tiny.tar.gz"
    type             = "alpine"
  }

  disk {
    datastore_id = "local-lvm"
  }

  network_interface {
    name = "eth0"
  }
}

data "proxmox_virtual_environment_container" "cache" {
  node_name = "pve"
  vm_id     = proxmox_virtual_environment_container.cache.vm_id
}
