terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "name" { type = string }
variable "address" { type = string }
variable "gateway" { type = string }
variable "memory" { type = string }
variable "data_disks" { type = list(string) }

resource "proxmox_vm" "this" {
  name   = var.name
  tags   = ["k8s"]
  clone  = { name = "debian" }
  cpu    = { cores = 4, type = "host" }
  memory = var.memory
  agent  = { enabled = true }

  # A CSI driver may attach disks in other slots. Drover leaves those alone.
  disks = merge(
    { scsi0 = { size = "30G" } },
    { for index, size in var.data_disks : "scsi${index + 1}" => { size = size } },
  )
  networks   = { net0 = { ipv4 = var.address, gateway4 = var.gateway } }
  cloud_init = { user = "ops" }

  # Nodes are drained before a restart, so Drover must not do it.
  restart  = "never"
  wait_for = { ipv4 = true, cloud_init = true }
}

output "address" {
  value = proxmox_vm.this.ipv4_address
}
