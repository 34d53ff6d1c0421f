resource "proxmox_storage_nfs" "media" {
  id      = "media"
  server  = "nas.example.com"
  export  = "/export/media"
  content = ["iso", "vztmpl"]
}
