data "proxmox_version" "current" {}

output "release" {
  value = data.proxmox_version.current.release
}
