data "proxmox_replications" "known" {}

data "proxmox_replication" "each" {
  for_each = toset(data.proxmox_replications.known.replications[*].id)
  id       = each.key
}
