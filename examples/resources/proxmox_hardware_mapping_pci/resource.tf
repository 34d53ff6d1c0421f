resource "proxmox_hardware_mapping_pci" "gpu" {
  name = "gpu"
  map = [{
    node         = "pve"
    path         = "0000:01:00"
    id           = "10de:2204"
    subsystem_id = "10de:1454"
    iommu_group  = 2
  }]
}
