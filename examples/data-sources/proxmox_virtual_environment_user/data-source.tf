data "proxmox_virtual_environment_user" "root" {
  user_id = "root@pam"
}

output "root_email" {
  value = data.proxmox_virtual_environment_user.root.email
}
