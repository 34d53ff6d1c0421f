resource "proxmox_cluster_options" "lab" {
  keyboard                  = "de"
  bandwidth_limit_migration = 100000
  next_id                   = { lower = 200, upper = 999 }
}
