resource "proxmox_hardware_mapping_dir" "media" {
  name = "media"
  map  = [{ node = "pve", path = "/srv/media" }]
}

data "proxmox_hardware_mapping_dir" "media" {
  name = proxmox_hardware_mapping_dir.media.name
}

output "map" {
  value = data.proxmox_hardware_mapping_dir.media.map
}
