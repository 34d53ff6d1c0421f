resource "proxmox_apt_standard_repository" "no_subscription" {
  node   = "pve"
  handle = "no-subscription"
}
