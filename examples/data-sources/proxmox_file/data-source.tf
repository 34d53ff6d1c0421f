data "proxmox_file" "installer" {
  node_name    = "pve"
  datastore_id = "local"
  content_type = "iso"
  file_name    = "tiny.iso"
}
