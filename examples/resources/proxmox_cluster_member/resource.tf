variable "pve2" {
  description = "The new node's address, and the fingerprint that its System > Certificates shows."
  type        = object({ endpoint = string, fingerprint = string })
}

resource "proxmox_cluster" "lab" {
  name = "lab"
}

resource "proxmox_cluster_member" "pve2" {
  cluster     = proxmox_cluster.lab.name
  node        = "pve2"
  endpoint    = var.pve2.endpoint
  fingerprint = var.pve2.fingerprint
}
