resource "proxmox_node_firewall" "pve" {
  node_name    = "pve"
  log_level_in = "warning"
}
