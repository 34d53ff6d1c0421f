resource "proxmox_virtual_environment_user" "ci" {
  user_id = "ci@pve"
}

resource "proxmox_user_token" "deploy" {
  user_id    = proxmox_virtual_environment_user.ci.id
  token_name = "deploy"
}

output "token" {
  value     = proxmox_user_token.deploy.value
  sensitive = true
}
