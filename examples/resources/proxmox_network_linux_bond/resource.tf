resource "proxmox_network_linux_bond" "uplink" {
  node_name = "pve"
  name      = "bond0"
  slaves    = ["eth1", "eth2"]
  bond_mode = "active-backup"
}
