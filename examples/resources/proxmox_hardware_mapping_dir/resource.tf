resource "proxmox_hardware_mapping_dir" "media" {
  name = "media"
  map  = [{ node = "pve", path = "/srv/media" }]
}
