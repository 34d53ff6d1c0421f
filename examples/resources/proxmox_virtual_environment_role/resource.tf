resource "proxmox_virtual_environment_role" "power" {
  role_id    = "PowerButton"
  privileges = ["VM.Audit", "VM.PowerMgmt"]
}
