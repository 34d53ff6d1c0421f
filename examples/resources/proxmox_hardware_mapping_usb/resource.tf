resource "proxmox_hardware_mapping_usb" "dongle" {
  name = "dongle"
  map  = [{ node = "pve", id = "1050:0407" }]
}
