// What older releases of Telmate leave for releases.tf: the guests, and states in the shapes of their schemas.
import type { Simulator } from "../../../src/simulator/index.ts";
import { ARCHIVE } from "../../support/guests.ts";

const MACS = ["02:00:00:00:01:00", "02:00:00:00:01:01", "02:00:00:00:01:02"];

export async function makeGuests(sim: Simulator) {
  await sim.call("POST", "/nodes/pve/qemu/9000/clone", { newid: 100, name: "old", full: 1, storage: "local-lvm" });
  await sim.call("PUT", "/nodes/pve/qemu/100/resize", { disk: "scsi0", size: "8G" });
  await sim.call("PUT", "/nodes/pve/qemu/100/config", { delete: "ide2" });
  await sim.call("POST", "/nodes/pve/qemu/100/config", {
    ...{ description: "From 2.9", cpu: "host", cores: 2, sockets: 1, numa: 0, memory: 2048, scsihw: "virtio-scsi-pci" },
    ...{ ipconfig0: "ip=192.0.2.20/24,gw=192.0.2.1", cipassword: "placeholder", nameserver: "192.0.2.53", onboot: 0 },
    ...{
      scsi0: "local-lvm:vm-100-disk-0,ssd=1,discard=on",
      virtio1: "local-lvm:1,mbps_rd=50",
      ide2: "shared1:cloudinit",
    },
    net0: `virtio=${MACS[0]},bridge=vmbr0`,
  });
  await sim.call("POST", "/nodes/pve/qemu/100/status/start");
  await sim.call("POST", "/nodes/pve/qemu", {
    ...{ vmid: 101, name: "candidate", cpu: "host", memory: 512, scsi0: "local-lvm:4,replicate=0" },
    ...{ ide2: "local:iso/tiny.iso,media=cdrom", net0: `virtio=${MACS[1]},bridge=vmbr0` },
  });
  await sim.call("POST", "/nodes/pve/lxc", {
    ...{ vmid: 102, hostname: "cache", ostemplate: ARCHIVE, unprivileged: 1, cores: 1, cpuunits: 1024, swap: 0 },
    ...{ rootfs: "local-lvm:2", net0: `name=eth0,bridge=vmbr0,ip=dhcp,hwaddr=${MACS[2]}` },
  });
  await sim.call("PUT", "/nodes/pve/lxc/102/config", { mp0: "local-lvm:1,mp=/data,backup=0" });
  await sim.settle();
}

const vm = {
  ...{ additional_wait: 5, clone_wait: 10, automatic_reboot: true, define_connection_info: true, force_create: false },
  ...{ args: "", balloon: 0, bios: "seabios", bootdisk: "", cicustom: "", ciuser: "", cpu: "host", full_clone: true },
  ...{ hagroup: "", hastate: "", hotplug: "network,disk,usb", kvm: true, machine: "", numa: false, onboot: false },
  ...{ pool: "", sockets: 1, sshkeys: "", startup: "", tablet: true, tags: "", target_node: "pve", vcpus: 0, vlan: -1 },
  ...{ guest_agent_ready_timeout: 100, preprovision: true, reboot_required: false, searchdomain: "", timeouts: null },
  ...{ hostpci: [], serial: [], usb: [], vga: [], unused_disk: [] },
};
const card = {
  model: "virtio",
  bridge: "vmbr0",
  firewall: false,
  link_down: false,
  mtu: 0,
  queues: 0,
  rate: 0,
  tag: -1,
};
const disk = {
  ...{ aio: "", backup: true, cache: "none", discard: "", format: "raw", iothread: 0, replicate: 0, ssd: 0, media: "" },
  ...{
    iops: 0,
    iops_rd: 0,
    iops_wr: 0,
    mbps: 0,
    mbps_rd: 0,
    mbps_wr: 0,
    storage: "local-lvm",
    storage_type: "lvmthin",
  },
};
const volume = (name: string) => ({ file: name, volume: `local-lvm:${name}` });

export const STATES = {
  "proxmox_vm_qemu.old": {
    ...vm,
    ...{
      id: "pve/qemu/100",
      vmid: null,
      name: "old",
      desc: "From 2.9",
      clone: "debian",
      os_type: "cloud-init",
      agent: 1,
    },
    ...{ cores: 2, memory: 2048, scsihw: "virtio-scsi-pci", oncreate: true, cloudinit_cdrom_storage: "shared1" },
    ...{
      ipconfig0: "ip=192.0.2.20/24,gw=192.0.2.1",
      cipassword: "placeholder",
      nameserver: "192.0.2.53",
      qemu_os: "l26",
    },
    ...{ boot: "order=scsi0", default_ipv4_address: "192.0.2.20", ssh_host: "192.0.2.20", ssh_port: "22" },
    disk: [
      { ...disk, ...volume("vm-100-disk-0"), type: "scsi", slot: 0, size: "8G", ssd: 1, discard: "on" },
      { ...disk, ...volume("vm-100-disk-1"), type: "virtio", slot: 1, size: "1G", mbps_rd: 50 },
    ],
    network: [{ ...card, macaddr: MACS[0] }],
  },
  "proxmox_vm_qemu.candidate": {
    ...vm,
    ...{ id: "pve/qemu/101", vmid: 101, name: "candidate", desc: "", agent: 0, cores: 1, memory: 512, scsihw: "lsi" },
    ...{
      iso: "local:iso/tiny.iso",
      vm_state: "stopped",
      oncreate: false,
      cloudinit_cdrom_storage: "",
      qemu_os: "other",
    },
    disk: [],
    disks: [
      {
        scsi: [
          { scsi0: [{ disk: [{ storage: "local-lvm", size: 4, format: "raw", backup: true, replicate: false }] }] },
        ],
      },
    ],
    network: [{ ...card, macaddr: MACS[1] }],
  },
  "proxmox_lxc.old": {
    ...{ id: "pve/lxc/102", vmid: 102, hostname: "cache", target_node: "pve", ostemplate: ARCHIVE, unprivileged: true },
    ...{
      arch: "amd64",
      cmode: "tty",
      console: true,
      cores: 1,
      cpulimit: 0,
      cpuunits: 1024,
      memory: 512,
      swap: 0,
      tty: 2,
    },
    ...{
      description: "",
      onboot: false,
      protection: false,
      start: false,
      tags: "",
      template: false,
      features: [],
      mountpoint: [],
    },
    rootfs: [{ storage: "local-lvm", size: "2G", volume: "local-lvm:vm-102-disk-0", acl: false, replicate: false }],
    network: [{ name: "eth0", bridge: "vmbr0", ip: "dhcp", hwaddr: MACS[2], type: "veth", tag: 0, trunks: "", gw: "" }],
  },
  "proxmox_lxc_disk.old": {
    ...{
      id: "local-lvm:vm-102-disk-1",
      volume: "local-lvm:vm-102-disk-1",
      container: "pve/lxc/102",
      slot: 0,
      mp: "/data",
    },
    ...{ storage: "local-lvm", size: "1G", acl: false, backup: false, quota: false, replicate: false, shared: false },
    mountoptions: [{ noatime: null, nodev: null, noexec: null, nosuid: null }],
  },
};

export const stateFile = {
  version: 4,
  terraform_version: "1.5.7",
  serial: 1,
  lineage: "releases",
  outputs: { address: { value: "192.0.2.20", type: "string" } },
  resources: Object.entries(STATES).map(([address, attributes]) => ({
    mode: "managed",
    type: address.split(".")[0],
    name: address.split(".")[1],
    provider: 'provider["registry.terraform.io/telmate/proxmox"]',
    instances: [{ schema_version: 0, attributes }],
  })),
};
