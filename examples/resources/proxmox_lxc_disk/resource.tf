resource "proxmox_lxc" "files" {
  hostname     = "files"
  target_node  = "pve"
  ostemplate   = "local:vztmpl/tiny.tar.gz"
  unprivileged = true
}

resource "proxmox_lxc_disk" "data" {
  container = proxmox_lxc.files.id
  slot      = 0
  mp        = "/srv/data"
  storage   = "local-lvm"
  size      = "10G"
}
