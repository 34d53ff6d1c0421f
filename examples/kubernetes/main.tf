# A control plane and two workers from one module. They form a group, so Drover spreads them over the
# cluster's nodes, and a change that takes a restart, or another template, rolls through them one at a time.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "template" {
  description = "A VM template with cloud-init and the QEMU guest agent. Another one renews the system disks."
  default     = "debian"
}

variable "health_check" {
  description = "Once Kubernetes is installed, a command such as [\"systemctl\", \"is-active\", \"kubelet\"]."
  type        = list(string)
  default     = null
}

locals {
  machines = {
    control  = { address = "192.0.2.10/24", memory = "4G", data_disks = [] }
    worker-1 = { address = "192.0.2.11/24", memory = "8G", data_disks = ["50G"] }
    worker-2 = { address = "192.0.2.12/24", memory = "8G", data_disks = ["50G", "100G"] }
  }
}

module "node" {
  source   = "./node"
  for_each = local.machines

  name         = "k8s-${each.key}"
  template     = var.template
  address      = each.value.address
  gateway      = "192.0.2.1"
  memory       = each.value.memory
  data_disks   = each.value.data_disks
  health_check = var.health_check
}

output "addresses" {
  value = { for name, node in module.node : name => node.address }
}
