resource "proxmox_oci_image" "alpine" {
  node_name    = "pve"
  datastore_id = "local"
  reference    = "registry.example.com/library/alpine:3.22"
}
