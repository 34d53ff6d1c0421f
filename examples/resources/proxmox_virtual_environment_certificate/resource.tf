# The two files are a throwaway, self-signed pair. Use your own.
resource "proxmox_virtual_environment_certificate" "pve" {
  node_name   = "pve"
  certificate = file("${path.module}/example.pem")
  private_key = file("${path.module}/example.key")
}
