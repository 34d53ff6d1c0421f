resource "proxmox_virtual_environment_firewall_alias" "office" {
  name = "office"
  cidr = "198.51.100.0/24"
}
