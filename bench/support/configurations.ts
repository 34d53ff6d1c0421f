// The same VMs in each dialect.
import type { ClusterDescription } from "../../src/simulator/index.ts";

export type Dialect = "native" | "bpg" | "telmate";

export const FIRST_VMID = 1000;
export const TYPES = { native: "proxmox_vm", bpg: "proxmox_virtual_environment_vm", telmate: "proxmox_vm_qemu" };

const VMID = `${FIRST_VMID} + count.index`;
const NAME = `name = "web-\${${VMID}}"`;

function resource(dialect: Dialect, count: number, body: string): string {
  return `resource "${TYPES[dialect]}" "web" {\n count = ${count}\n ${NAME}\n${body}\n}\n`;
}

const telmateHardware = (size: string, cloudInit = ""): string => `
  cpu { cores = 2 }
  network {
    id     = 0
    model  = "virtio"
    bridge = "vmbr0"
  }
  disks {
    scsi {
      scsi0 {
        disk {
          storage = "local-lvm"
          size    = "${size}"
        }
      }
    }
    ${cloudInit}
  }`;

/** Telmate works on one VM at a time by default, and would take an hour to make a fleet. Plans keep that default. */
const TELMATE_PARALLELISM = `
variable "pm_parallel" { default = 1 }
provider "proxmox" { pm_parallel = var.pm_parallel }
`;

/** VMs on one node, each with a disk and a card. Running ones have the agent. */
export function fleet(dialect: Dialect, count: number, power: "running" | "stopped"): string {
  const running = power === "running";
  const bodies = {
    native: `
      node     = "pve"
      vm_id    = ${VMID}
      cpu      = { cores = 2 }
      memory   = "256M"
      agent    = { enabled = ${running} }
      disks    = { scsi0 = { storage = "local-lvm", size = "1G" } }
      networks = { net0 = { bridge = "vmbr0" } }
      power    = "${power}"`,
    bpg: `
      node_name = "pve"
      vm_id     = ${VMID}
      started   = ${running}
      cpu { cores = 2 }
      memory { dedicated = 256 }
      agent { enabled = ${running} }
      network_device { bridge = "vmbr0" }
      disk {
        datastore_id = "local-lvm"
        interface    = "scsi0"
        size         = 1
      }`,
    telmate: `
      target_node = "pve"
      vmid        = ${VMID}
      memory      = 256
      agent       = ${Number(running)}
      skip_ipv6   = true
      power_state = "${power}"
      startup_shutdown {}
      ${telmateHardware("1G")}`,
  };
  return resource(dialect, count, bodies[dialect]) + (dialect === "telmate" ? TELMATE_PARALLELISM : "");
}

/** The names in a fleet. */
export function names(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `web-${FIRST_VMID + index}`);
}

/** The stopped fleet, for a server to start with. */
export function onServer(count: number): NonNullable<ClusterDescription["guests"]>[number] {
  const hardware = { cores: 2, memory: 256, agent: 0, scsi0: "local-lvm:1", net0: "virtio,bridge=vmbr0" };
  return { vmid: FIRST_VMID, count, config: { name: "web-{vmid}", ...hardware } };
}

/** Full clones with automatic VMIDs, each given cloud-init settings and a larger disk, and started until it has an address. */
export function clones(dialect: Dialect, count: number): string {
  const bodies = {
    native: `
      node       = "pve"
      clone      = { vm_id = 9000 }
      cpu        = { cores = 2 }
      memory     = "256M"
      agent      = { enabled = true }
      disks      = { scsi0 = { size = "8G" } }
      networks   = { net0 = { bridge = "vmbr0", ipv4 = "dhcp" } }
      cloud_init = { user = "ops" }`,
    bpg: `
      node_name = "pve"
      clone { vm_id = 9000 }
      cpu { cores = 2 }
      memory { dedicated = 256 }
      agent { enabled = true }
      network_device { bridge = "vmbr0" }
      disk {
        datastore_id = "local-lvm"
        interface    = "scsi0"
        size         = 8
      }
      initialization {
        user_account { username = "ops" }
        ip_config {
          ipv4 { address = "dhcp" }
        }
      }`,
    telmate: `
      target_node = "pve"
      clone_id    = 9000
      memory      = 256
      agent       = 1
      skip_ipv6   = true
      ciuser      = "ops"
      ipconfig0   = "ip=dhcp"
      ${telmateHardware("8G", 'ide {\n ide2 {\n cloudinit { storage = "local-lvm" }\n }\n }')}`,
  };
  return resource(dialect, count, bodies[dialect]);
}

/** The engine's floor: resources that need no provider. */
export function nothing(count: number): string {
  return `resource "terraform_data" "web" {\n count = ${count}\n input = count.index\n}\n`;
}
