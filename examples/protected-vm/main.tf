# A database VM with its firewall, HA entry and backups. It needs a template named debian, a storage named pbs that
# takes backups, and the datacenter's firewall switched on.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

resource "proxmox_virtual_environment_cluster_firewall_security_group" "admins" {
  name = "admins"

  rule {
    type   = "in"
    action = "ACCEPT"
    macro  = "SSH"
    source = "198.51.100.0/24"
  }
}

resource "proxmox_vm" "db" {
  name  = "db"
  clone = { name = "debian" }

  firewall = {
    inbound = "drop"
    rules = [
      { protocol = "tcp", ports = "5432", source = "192.0.2.0/24" },
      { security_group = proxmox_virtual_environment_cluster_firewall_security_group.admins.name },
    ]
  }
  ha     = {}
  backup = { storage = "pbs", schedule = "02:00", keep = { daily = 7 }, before_destroy = true }
}

data "proxmox_backups" "db" {
  storage = "pbs"
  vm_id   = proxmox_vm.db.vm_id
}

output "backups" {
  value = data.proxmox_backups.db.backups[*].id
}
