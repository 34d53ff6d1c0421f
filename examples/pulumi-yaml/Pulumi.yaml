# Two web servers, cloned from a cloud-init template. `drover demo --pulumi` runs this on a simulated cluster.
# On a real one, run `drover install`, and set PROXMOX_VE_ENDPOINT, PROXMOX_VE_API_TOKEN and the config below.
name: web
runtime: yaml

config:
  template: { type: string, default: debian } # A VM template with cloud-init and the QEMU guest agent.
  bridge: { type: string, default: vmbr0 } # A bridge whose network has DHCP.
  diskSize: { type: string, default: 20G }

resources:
  web1:
    type: drover:Vm
    properties:
      name: web-1
      clone:
        name: ${template}
      cpu: { cores: 2 }
      memory: 2G
      agent: { enabled: true }
      disks:
        scsi0:
          size: ${diskSize}
      networks:
        net0:
          bridge: ${bridge}
          ipv4: dhcp
      cloudInit: { user: ops }
  web2:
    type: drover:Vm
    properties:
      name: web-2
      clone:
        name: ${template}
      agent: { enabled: true }
      disks:
        scsi0:
          size: ${diskSize}
      networks:
        net0: { ipv4: dhcp }

outputs:
  vms:
    web-1:
      vm_id: ${web1.vmId}
      node: ${web1.currentNode}
      status: ${web1.status}
      address: ${web1.ipv4Address}
    web-2:
      vm_id: ${web2.vmId}
      node: ${web2.currentNode}
      status: ${web2.status}
      address: ${web2.ipv4Address}
