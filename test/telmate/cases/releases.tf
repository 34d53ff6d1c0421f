# As written for Telmate 2.9, but for cpu = "host".
resource "proxmox_vm_qemu" "old" {
  name                    = "old"
  desc                    = "From 2.9"
  target_node             = "pve"
  clone                   = "debian"
  os_type                 = "cloud-init"
  agent                   = 1
  cpu_type                = "host"
  cores                   = 2
  memory                  = 2048
  balloon                 = 0
  scsihw                  = "virtio-scsi-pci"
  oncreate                = true
  cloudinit_cdrom_storage = "shared1"
  ipconfig0               = "ip=192.0.2.20/24,gw=192.0.2.1"
  cipassword              = "placeholder"

  disk {
    type      = "scsi"
    storage   = "local-lvm"
    size      = "8G"
    iothread  = 0
    replicate = 0
    ssd       = 1
    discard   = "on"
  }

  disk {
    type    = "virtio"
    storage = "local-lvm"
    size    = "1G"
    mbps_rd = 50
  }

  network {
    model  = "virtio"
    bridge = "vmbr0"
  }

  lifecycle {
    ignore_changes = [network]
  }
}

# As written for 3.0.1-rc1.
resource "proxmox_vm_qemu" "candidate" {
  name        = "candidate"
  target_node = "pve"
  vmid        = 101
  iso         = "local:iso/tiny.iso"
  vm_state    = "stopped"

  disks {
    scsi {
      scsi0 {
        disk {
          storage = "local-lvm"
          size    = 4
        }
      }
    }
  }

  network {
    model  = "virtio"
    bridge = "vmbr0"
  }
}

# As written for 2.9.
resource "proxmox_lxc" "old" {
  hostname     = "cache"
  target_node  = "pve"
  vmid         = 102
  ostemplate   = "local:vztmpl/tiny.tar.gz"
  unprivileged = true

  rootfs {
    storage = "local-lvm"
    size    = "2G"
  }

  network {
    name   = "eth0"
    bridge = "vmbr0"
    ip     = "dhcp"
  }
}

resource "proxmox_lxc_disk" "old" {
  container = proxmox_lxc.old.id
  slot      = 0
  mp        = "/data"
  storage   = "local-lvm"
  size      = "1G"
}

output "address" {
  value = proxmox_vm_qemu.old.default_ipv4_address
}
