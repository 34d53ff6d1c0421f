resource "proxmox_lxc_guest" "wiki" {
  name         = "wiki"
  target_node  = "pve"
  unprivileged = true

  template {
    storage = "local"
    file    = "tiny.tar.gz"
  }

  root_mount {
    storage = "local-lvm"
    size    = "4G"
  }

  network {
    id        = "net0"
    name      = "eth0"
    bridge    = "vmbr0"
    ipv4_dhcp = true
  }
}
