resource "proxmox_virtual_environment_vm" "web" {
  name      = "web"
  node_name = "pve"

  clone {
    vm_id = 9000
  }

  agent {
    enabled = true
  }

  initialization {
    ip_config {
      ipv4 {
        address = "dhcp"
      }
    }
  }
}
