// One small guest in each dialect: a disk, a card and, for a VM, the agent.
import { provider } from "../../src/provider/provider.ts";
import type { Values } from "../../src/schema/values.ts";
import { ARCHIVE } from "../support/guests.ts";
import { Driver } from "../support/life-cycle.ts";

export interface Wanted {
  readonly name: string;
  readonly node: string;
  readonly running: boolean;
}

export interface Dialect {
  readonly type: string;
  readonly blank: (wanted: Wanted) => Values;
}

export interface VmDialect extends Dialect {
  /** A clone of 9000 with a grown disk, more memory and cloud-init settings. */
  readonly clone: Values;
  /** Where the state has its IPv4 address. */
  readonly address: readonly (string | number)[];
}

const power = (running: boolean) => (running ? "running" : "stopped");
const telmateDisk = (size: string) => [{ scsi0: [{ disk: [{ storage: "local-lvm", size }] }] }];
const telmateNetwork = { agent: 1, skip_ipv6: true, network: [{ id: 0, model: "virtio", bridge: "vmbr0" }] };

export const VMS: readonly VmDialect[] = [
  {
    type: "proxmox_vm",
    address: ["ipv4_address"],
    blank: ({ name, node, running }) => ({
      ...{ name, node, power: power(running), agent: { enabled: true } },
      disks: { scsi0: { storage: "local-lvm", size: "1G" } },
      networks: { net0: { bridge: "vmbr0" } },
    }),
    clone: {
      ...{ name: "web", node: "pve", clone: { vm_id: 9000 }, memory: "2G" },
      disks: { scsi0: { size: "8G" } },
      networks: { net0: { ipv4: "dhcp" } },
      cloud_init: { user: "ops" },
    },
  },
  {
    type: "proxmox_virtual_environment_vm",
    address: ["ipv4_addresses", 1, 0],
    blank: ({ name, node, running }) => ({
      ...{ name, node_name: node, started: running, agent: [{ enabled: true }] },
      disk: [{ datastore_id: "local-lvm", interface: "scsi0", size: 1 }],
      network_device: [{ bridge: "vmbr0" }],
    }),
    clone: {
      ...{ name: "web", node_name: "pve", clone: [{ vm_id: 9000 }], memory: [{ dedicated: 2048 }] },
      agent: [{ enabled: true }],
      disk: [{ datastore_id: "shared1", interface: "scsi0", size: 8 }],
      initialization: [
        { datastore_id: "shared1", user_account: [{ username: "ops" }], ip_config: [{ ipv4: [{ address: "dhcp" }] }] },
      ],
    },
  },
  {
    type: "proxmox_vm_qemu",
    address: ["default_ipv4_address"],
    blank: ({ name, node, running }) => ({
      ...{ name, target_node: node, power_state: power(running), ...telmateNetwork },
      disks: [{ scsi: telmateDisk("1G") }],
    }),
    clone: {
      ...{ name: "web", target_node: "pve", clone_id: 9000, memory: 2048, ciuser: "ops", ipconfig0: "ip=dhcp" },
      ...telmateNetwork,
      disks: [{ scsi: telmateDisk("8G"), ide: [{ ide2: [{ cloudinit: [{ storage: "local-lvm" }] }] }] }],
    },
  },
];

export const CONTAINERS: readonly Dialect[] = [
  {
    type: "proxmox_container",
    blank: ({ name, node, running }) => ({
      ...{ name, node, power: power(running), image: ARCHIVE },
      networks: { net0: { bridge: "vmbr0", ipv4: "dhcp" } },
    }),
  },
  {
    type: "proxmox_virtual_environment_container",
    blank: ({ name, node, running }) => ({
      ...{ node_name: node, started: running, unprivileged: true, operating_system: [{ template_file_id: ARCHIVE }] },
      disk: [{ datastore_id: "local-lvm", size: 1 }],
      network_interface: [{ name: "eth0", bridge: "vmbr0" }],
      initialization: [{ hostname: name, ip_config: [{ ipv4: [{ address: "dhcp" }] }] }],
    }),
  },
  {
    type: "proxmox_lxc",
    blank: ({ name, node, running }) => ({
      ...{ hostname: name, target_node: node, start: running, ostemplate: ARCHIVE, unprivileged: true },
      rootfs: [{ storage: "local-lvm", size: "1G" }],
      network: [{ name: "eth0", bridge: "vmbr0", ip: "dhcp" }],
    }),
  },
  {
    type: "proxmox_lxc_guest",
    blank: ({ name, node, running }) => ({
      ...{ name, target_node: node, power_state: power(running), unprivileged: true },
      template: [{ storage: "local", file: "tiny.tar.gz" }],
      root_mount: [{ storage: "local-lvm", size: "1G" }],
      network: [{ id: "net0", name: "eth0", bridge: "vmbr0" }],
    }),
  },
];

/** One run of an engine, in which every resource shares one provider. */
export function oneRun(env: Driver["env"]) {
  return Object.assign(new Driver(provider, {}, env), { warm: true });
}

/** Works through the items ten at a time, as the engines do. */
export async function tenAtOnce<T, R>(items: readonly T[], work: (item: T, index: number) => Promise<R>) {
  const [queue, results] = [items.entries(), [] as R[]];
  const worker = async () => {
    for (const [index, item] of queue) results[index] = await work(item, index);
  };
  await Promise.all(Array.from({ length: 10 }, worker));
  return results;
}
