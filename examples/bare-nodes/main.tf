# From three freshly installed nodes to a cluster with shared storage and a spread, highly available group of VMs.
# It needs a Ceph cluster with a pool named vms and a CephFS.

terraform {
  required_providers {
    proxmox = { source = "drover.local/drover/proxmox" }
  }
}

variable "first" {
  description = "The first node's address, and the fingerprint that its System > Certificates shows."
  type        = object({ name = string, endpoint = string, fingerprint = string })
}

variable "others" {
  description = "The same for each other node, by its name."
  type        = map(object({ endpoint = string, fingerprint = string }))
}

variable "root_password" {
  type      = string
  sensitive = true
  ephemeral = true
}

variable "ceph_monitors" {
  type = set(string)
}

variable "ceph_keyring" {
  description = "What `ceph auth get client.pve` prints."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "ssh_keys" {
  description = "Public keys for the user ops."
  type        = list(string)
  default     = []
}

provider "proxmox" {
  endpoint    = var.first.endpoint
  fingerprint = var.first.fingerprint
  username    = "root@pam"
  password    = var.root_password
}

resource "proxmox_cluster" "home" {
  name = "home"
}

resource "proxmox_cluster_member" "others" {
  for_each = var.others

  cluster     = proxmox_cluster.home.name
  node        = each.key
  endpoint    = each.value.endpoint
  fingerprint = each.value.fingerprint
  password_wo = var.root_password
}

resource "proxmox_storage_rbd" "disks" {
  depends_on = [proxmox_cluster_member.others]

  id                 = "ceph"
  pool               = "vms"
  monitors           = var.ceph_monitors
  username           = "pve"
  keyring_wo         = var.ceph_keyring
  keyring_wo_version = 1
}

resource "proxmox_storage_cephfs" "files" {
  depends_on = [proxmox_cluster_member.others]

  id                 = "cephfs"
  content            = ["import", "backup"]
  monitors           = var.ceph_monitors
  username           = "pve"
  keyring_wo         = var.ceph_keyring
  keyring_wo_version = 1
}

resource "proxmox_image" "debian" {
  node    = var.first.name
  storage = proxmox_storage_cephfs.files.id
  url     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

resource "proxmox_vm" "web" {
  count = 3

  name          = "web-${count.index}"
  allowed_nodes = concat([var.first.name], [for member in proxmox_cluster_member.others : member.node])
  group         = { name = "web", spread = "require" }
  ha            = {}

  disks        = { scsi0 = { storage = proxmox_storage_rbd.disks.id, image = proxmox_image.debian.id, size = "20G" } }
  networks     = { net0 = { bridge = "vmbr0", ipv4 = "192.0.2.${101 + count.index}/24", gateway4 = "192.0.2.1" } }
  serial_ports = { serial0 = {} }
  cloud_init   = { user = "ops", ssh_keys = var.ssh_keys }
}

output "nodes" {
  value = proxmox_vm.web[*].current_node
}
