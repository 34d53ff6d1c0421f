resource "proxmox_virtual_environment_file" "blank" {
  node_name    = "pve"
  datastore_id = "local"
  content_type = "iso" # "snippets" needs the provider's ssh block

  source_raw {
    file_name = "blank.img"
    data      = "blank"
    resize    = 1474560
  }
}
