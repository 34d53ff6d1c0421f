resource "proxmox_virtual_environment_cluster_firewall" "this" {
  enabled      = true
  ebtables     = true
  input_policy = "DROP"

  log_ratelimit {
    rate = "5/second"
  }
}
