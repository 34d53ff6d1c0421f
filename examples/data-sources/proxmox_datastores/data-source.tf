data "proxmox_datastores" "for_disks" {
  node_name = "pve"
  filters   = { content_types = ["images"] }
}

output "disk_storages" {
  value = data.proxmox_datastores.for_disks.datastores[*].id
}
