# A baked template and a group of its clones. An edit of golden.yaml bakes a new template, and rebuilds one clone at a time from it.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_image" "debian" {
  node    = "pve"
  storage = "local"
  url     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

resource "proxmox_vm" "golden" {
  name     = "golden"
  node     = proxmox_image.debian.node
  template = true
  memory   = "2G"
  agent    = { enabled = true }

  scsi_controller = "virtio-scsi-single"
  disks           = { scsi0 = { storage = "local-lvm", image = proxmox_image.debian.id, size = "8G" } }
  networks        = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }
  serial_ports    = { serial0 = {} }

  bake = { user_data = file("${path.module}/golden.yaml") }

  lifecycle {
    create_before_destroy = true
  }
}

resource "proxmox_vm" "web" {
  count = 3
  name  = "web-${count.index + 1}"
  clone = { vm_id = proxmox_vm.golden.vm_id }

  cloud_init               = { user = "ops", upgrade = false }
  group                    = { name = "web" }
  wait_for                 = { command = ["systemctl", "is-active", "nginx"] }
  rebuild_on_source_change = true
}
