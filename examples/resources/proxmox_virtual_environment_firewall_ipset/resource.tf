resource "proxmox_virtual_environment_firewall_ipset" "monitors" {
  name = "monitors"

  cidr {
    name = "203.0.113.0/28"
  }

  cidr {
    name    = "203.0.113.7"
    nomatch = true
  }
}
