resource "proxmox_virtual_environment_hosts" "pve" {
  node_name = "pve"

  entry {
    address   = "127.0.0.1"
    hostnames = ["localhost"]
  }

  # The node must be able to resolve its own name.
  entry {
    address   = "192.0.2.11"
    hostnames = ["pve.lab.example.com", "pve"]
  }
}
