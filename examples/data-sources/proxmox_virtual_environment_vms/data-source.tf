data "proxmox_virtual_environment_vms" "templates" {
  filter {
    name   = "template"
    values = [true]
  }
}
