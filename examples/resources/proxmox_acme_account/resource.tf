# Proxmox lets only root@pam manage ACME accounts, logged in with a password.
resource "proxmox_acme_account" "default" {
  contact   = "ops@example.com"
  directory = "https://acme-staging-v02.api.letsencrypt.org/directory"
  tos       = "https://letsencrypt.org/repository/"
}
