variable "ceph_keyring" {
  description = "What `ceph auth get client.pve` prints."
  type        = string
  sensitive   = true
  default     = "[client.pve]\nkey = change-me-first"
}

resource "proxmox_storage_rbd" "disks" {
  id       = "ceph-disks"
  pool     = "disks"
  monitors = ["192.0.2.31", "192.0.2.32", "192.0.2.33"]
  username = "pve"
  keyring  = var.ceph_keyring
}
