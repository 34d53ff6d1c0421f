resource "proxmox_virtual_environment_group" "auditors" {
  group_id = "auditors"
}

resource "proxmox_acl" "auditors" {
  path     = "/vms"
  role_id  = "PVEAuditor"
  group_id = proxmox_virtual_environment_group.auditors.id
}
