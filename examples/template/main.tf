# A template made from a cloud image, and a linked clone of it.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_image" "ubuntu" {
  node    = "pve"
  storage = "local"
  url     = "https://cloud-images.ubuntu.com/noble/current/noble-server-cloudimg-amd64.img"
}

resource "proxmox_vm" "template" {
  name     = "ubuntu"
  node     = proxmox_image.ubuntu.node
  template = true

  scsi_controller = "virtio-scsi-single"
  disks           = { scsi0 = { storage = "local-lvm", image = proxmox_image.ubuntu.id } }
  networks        = { net0 = { bridge = "vmbr0" }, net1 = { bridge = "vmbr1" } }
  cloud_init      = { user = "ops" }
}

resource "proxmox_vm" "app" {
  name  = "app"
  clone = { vm_id = proxmox_vm.template.vm_id, linked = true }

  disks = { scsi0 = { size = "20G" } }
  networks = {
    net0 = { ipv4 = "192.0.2.20/24", gateway4 = "192.0.2.1" }
    net1 = null
  }
}
