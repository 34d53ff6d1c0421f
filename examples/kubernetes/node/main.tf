terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "name" { type = string }
variable "template" { type = string }
variable "address" { type = string }
variable "gateway" { type = string }
variable "memory" { type = string }
variable "data_disks" { type = list(string) }
variable "health_check" { type = list(string) }

resource "proxmox_vm" "this" {
  name   = var.name
  tags   = ["k8s"]
  clone  = { name = var.template }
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

  # The next node goes down only once this one has been well for 30 s. Drover drains no node: to do that and the
  # restart yourself, write restart = "never".
  group    = { name = "k8s", max_unavailable = 1, min_ready = "30s" }
  wait_for = { ipv4 = true, cloud_init = true, command = var.health_check }

  # Another template replaces scsi0 and keeps the data disks, so it must bring a node that joins the cluster by itself.
  rebuild_on_source_change = true
}

output "address" {
  value = proxmox_vm.this.ipv4_address
}
