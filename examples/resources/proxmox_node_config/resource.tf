resource "proxmox_node_config" "pve" {
  node_name   = "pve"
  description = "Rack 4, top"
}
