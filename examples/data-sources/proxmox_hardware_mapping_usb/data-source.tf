resource "proxmox_hardware_mapping_usb" "dongle" {
  name = "dongle"
  map  = [{ node = "pve", id = "1050:0407" }]
}

data "proxmox_hardware_mapping_usb" "dongle" {
  name = proxmox_hardware_mapping_usb.dongle.name
}

output "map" {
  value = data.proxmox_hardware_mapping_usb.dongle.map
}
