resource "proxmox_virtual_environment_certificate" "pve2" {
  node_name   = "pve2"
  certificate = file("${path.module}/pve2.pem")
  private_key = file("${path.module}/pve2.key")
}
