# terraform query -generate-config-out=containers.tf
list "proxmox_container" "all" {
  provider = proxmox
}
