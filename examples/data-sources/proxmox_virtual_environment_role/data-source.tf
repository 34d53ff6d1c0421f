data "proxmox_virtual_environment_role" "auditor" {
  role_id = "PVEAuditor"
}

output "auditor_privileges" {
  value = data.proxmox_virtual_environment_role.auditor.privileges
}
