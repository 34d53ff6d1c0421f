# Set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, then: drover install && pulumi package add drover && pulumi up
import pulumi
import pulumi_drover as drover

config = pulumi.Config()

web = drover.Vm(
    "web",
    name="web-1",
    clone={"name": config.get("template") or "debian"},
    cpu={"cores": 2},
    memory="2G",
    agent={"enabled": True},
    disks={"scsi0": {"size": "20G"}},
    networks={"net0": {"bridge": config.get("bridge") or "vmbr0", "ipv4": "dhcp"}},
    cloud_init={"user": "ops"},
)

pulumi.export("address", web.ipv4_address)
