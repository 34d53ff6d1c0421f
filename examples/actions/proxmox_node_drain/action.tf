# terraform apply -invoke=action.proxmox_node_drain.empty
action "proxmox_node_drain" "empty" {
  config {
    node = "pve"
  }
}

action "proxmox_node_drain" "refill" {
  config {
    node = "pve"
    undo = true
  }
}
