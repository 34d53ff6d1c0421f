resource "proxmox_lxc" "proxy" {
  hostname     = "proxy"
  target_node  = "pve"
  ostemplate   = "local:vztmpl/tiny.tar.gz"
  unprivileged = true

  rootfs {
    storage = "local-lvm"
    size    = "4G"
  }

  network {
    name   = "eth0"
    bridge = "vmbr0"
    ip     = "dhcp"
  }
}
