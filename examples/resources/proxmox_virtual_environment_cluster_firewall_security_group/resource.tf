resource "proxmox_virtual_environment_cluster_firewall_security_group" "webservers" {
  name = "webservers"

  rule {
    type   = "in"
    action = "ACCEPT"
    macro  = "HTTPS"
  }
}
