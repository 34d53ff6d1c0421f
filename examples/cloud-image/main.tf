# From a vendor's cloud image to a running VM, with an API token and no template.
# The storage "local" needs the content type "import".

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "ssh_keys" {
  description = "Public keys for the user ops."
  type        = list(string)
  default     = []
}

resource "proxmox_image" "debian" {
  node    = "pve"
  storage = "local"
  url     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

resource "proxmox_vm" "first" {
  name   = "first"
  node   = proxmox_image.debian.node
  cpu    = { cores = 2, type = "x86-64-v2-AES" }
  memory = "2G"
  agent  = { enabled = true }

  scsi_controller = "virtio-scsi-single"
  disks           = { scsi0 = { storage = "local-lvm", image = proxmox_image.debian.id, size = "20G" } }
  networks        = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }
  serial_ports    = { serial0 = {} }

  cloud_init = {
    user     = "ops"
    ssh_keys = var.ssh_keys
    # The image lacks the guest agent, through which Drover learns the address.
    user_data = <<-EOT
      #cloud-config
      packages: [qemu-guest-agent]
      runcmd: [systemctl start qemu-guest-agent]
    EOT
  }

  wait_for = { ipv4 = true, cloud_init = true }
}

output "address" {
  value = proxmox_vm.first.ipv4_address
}
