resource "proxmox_acme_dns_plugin" "cloudflare" {
  plugin = "cloudflare"
  api    = "cf"
  data   = sensitive({ CF_Token = "change-me" })
}
