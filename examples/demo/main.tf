# Two web servers, cloned from a cloud-init template. `drover demo` applies this file to a simulated cluster.
# On a real one, set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, and the variables below to your own names.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "template" {
  description = "A VM template with cloud-init and the QEMU guest agent."
  default     = "debian"
}

variable "bridge" {
  description = "A bridge whose network has DHCP."
  default     = "vmbr0"
}

variable "disk_size" {
  description = "The size that the template's disk is grown to."
  default     = "20G"
}

variable "memory" {
  description = "Each VM's memory. A change restarts them, one at a time."
  default     = "2G"
}

resource "proxmox_vm" "web" {
  count = 2

  name   = "web-${count.index + 1}"
  clone  = { name = var.template }
  cpu    = { cores = 2 }
  memory = var.memory
  agent  = { enabled = true }
  tags   = ["demo"]
  group  = { name = "web", min_ready = "1s" }

  disks      = { scsi0 = { size = var.disk_size } }
  networks   = { net0 = { bridge = var.bridge, ipv4 = "dhcp" } }
  cloud_init = { user = "ops" }
}

output "vms" {
  value = {
    for vm in proxmox_vm.web : vm.name => {
      vm_id   = vm.vm_id
      node    = vm.current_node
      status  = vm.status
      address = vm.ipv4_address
    }
  }
}
