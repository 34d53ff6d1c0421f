# drover sim --cluster examples/simulator/cluster.yaml
extends: lab
timeScale: 0.1

nodes:
  - name: pve4
    cpus: 4
    memory: 16G
    bridges: [vmbr0]

storages:
  - id: tank
    type: zfspool
    content: images,rootdir
    nodes: [pve4]
    size: 2T

setup:
  - method: POST
    path: /pools
    params: { poolid: web, comment: Front ends }

guests:
  - vmid: 100
    count: 3
    running: true
    config:
      name: web-{vmid}
      pool: web
      agent: 1
      scsi0: local-lvm:8
      net0: virtio,bridge=vmbr0
  - vmid: 200
    type: lxc
    node: pve4
    config:
      hostname: dns
      ostemplate: local:vztmpl/tiny.tar.gz
      rootfs: tank:4

behaviours:
  web-102: { agent: dead }

faults:
  - kind: 595
    method: POST
    path: "*/clone"
    times: 2
