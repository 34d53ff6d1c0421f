terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "endpoint" {
  description = "A node's address, such as https://pve.example.com:8006/"
  type        = string
}

# The token comes from PROXMOX_VE_API_TOKEN.
provider "proxmox" {
  endpoint = var.endpoint
}
