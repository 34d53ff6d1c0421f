resource "proxmox_download_file" "installer" {
  node_name    = "pve"
  datastore_id = "local"
  content_type = "iso"
  url          = "https://images.example.com/debian-13-netinst.iso"
}
