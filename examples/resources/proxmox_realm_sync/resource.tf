resource "proxmox_realm_ldap" "staff" {
  realm   = "staff"
  server1 = "ldap.example.com"
  base_dn = "ou=people,dc=example,dc=com"
}

resource "proxmox_realm_sync" "staff" {
  realm = proxmox_realm_ldap.staff.realm
  scope = "both"
}
