resource "proxmox_virtual_environment_dns" "pve" {
  node_name = "pve"
  domain    = "lab.example.com"
  servers   = ["192.0.2.53", "192.0.2.54"]
}
