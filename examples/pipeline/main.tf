terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "memory" {
  type    = string
  default = "2G"
}

resource "proxmox_vm" "web" {
  name   = "web-1"
  clone  = { name = "debian" }
  memory = var.memory
  agent  = { enabled = true }

  disks    = { scsi0 = { size = "20G" } }
  networks = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }
}

output "address" {
  value = proxmox_vm.web.ipv4_address
}
