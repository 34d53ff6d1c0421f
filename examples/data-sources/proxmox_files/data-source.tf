data "proxmox_files" "templates" {
  node_name    = "pve"
  datastore_id = "local"
  content_type = "vztmpl"
}
