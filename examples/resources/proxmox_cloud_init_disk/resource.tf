resource "proxmox_cloud_init_disk" "web" {
  name      = "web"
  pve_node  = "pve"
  storage   = "local"
  meta_data = yamlencode({ instance-id = "web-1", local-hostname = "web" })
  user_data = "#cloud-config\n${yamlencode({ packages = ["nginx"] })}"
}
