# An empty machine for a network installer such as MAAS or Foreman, which switches it on and off itself.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_vm" "host" {
  name     = "host-1"
  cpu      = { cores = 4 }
  memory   = "8G"
  firmware = "ovmf"
  efi_disk = {}

  disks      = { virtio0 = { storage = "local-lvm", size = "64G" } }
  networks   = { net0 = { bridge = "vmbr1" } }
  boot_order = ["net0", "virtio0"]

  # It is created off, and no later apply starts or stops it.
  power = "unmanaged"
}

output "mac" {
  description = "The address to enrol with the installer."
  value       = proxmox_vm.host.interfaces.net0.mac
}
