# A control plane and two workers from one module. Drover spreads them over the cluster's nodes.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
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

  name       = "k8s-${each.key}"
  address    = each.value.address
  gateway    = "192.0.2.1"
  memory     = each.value.memory
  data_disks = each.value.data_disks
}

output "addresses" {
  value = { for name, node in module.node : name => node.address }
}
