resource "proxmox_virtual_environment_pool" "blue" {
  pool_id = "team-blue"
  comment = "The blue team's machines"
}
