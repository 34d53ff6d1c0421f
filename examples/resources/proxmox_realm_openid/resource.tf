variable "client_secret" {
  type      = string
  sensitive = true
  default   = "change-me-first"
}

resource "proxmox_realm_openid" "sso" {
  realm      = "sso"
  issuer_url = "https://id.example.com"
  client_id  = "proxmox"
  client_key = var.client_secret
}
