import { KEY } from "../support/guests.ts";

export interface Samples {
  /** Two values for each field whose declaration does not suggest any, by its path without the slot. */
  readonly values: Record<string, readonly [unknown, unknown]>;
  /** The slot that stands for each map, or for one field of it. */
  readonly slots: Record<string, string>;
  /** What an attribute, or one field, needs beside it. */
  readonly beside: Record<string, object>;
  /** Fields that stay as they are on the server when they are dropped, as their descriptions say. */
  readonly sticky: readonly string[];
  /** Fields that cannot be put back by writing the key's earlier text, and that have tests of their own. */
  readonly noDrift: readonly string[];
}

const common = {
  name: ["one", "two"],
  description: ["first", "second: 100% #2\nline"],
  tags: [["a"], ["b", "c"]],
  hook_script: ["local:snippets/hook.sh", "shared1:snippets/hook.sh"],
  memory: ["1G", "1536M"],
  "cpu.limit": [0.5, 2],
  "networks.bridge": ["vmbr0", "vmbr1"],
  "networks.trunks": [["10"], ["20", "30"]],
  "networks.mac": ["BC:24:11:00:00:02", "BC:24:11:00:00:04"],
  "networks.mtu": [1400, 1500],
  "networks.ipv4": ["192.0.2.7/24", "dhcp"],
  "networks.gateway4": ["192.0.2.1", "192.0.2.2"],
  "networks.ipv6": ["2001:db8::7/64", "auto"],
  "networks.gateway6": ["2001:db8::1", "2001:db8::2"],
} as const;

const dns = (prefix: string) => ({
  [`${prefix}dns_servers`]: [["192.0.2.53"], ["192.0.2.54", "2001:db8::53"]] as const,
  [`${prefix}search_domains`]: [["a.example"], ["b.example", "c.example"]] as const,
});

const gateways = {
  "networks.gateway4": { networks: { net1: { ipv4: "192.0.2.7/24" } } },
  "networks.gateway6": { networks: { net1: { ipv6: "2001:db8::7/64" } } },
};

const bursts = Object.fromEntries(
  ["mbps", "read_mbps", "write_mbps", "iops", "read_iops", "write_iops"].flatMap((limit) => [
    [`disks.${limit}_burst`, { disks: { scsi3: { size: "1G", [limit]: 1 } } }],
    [`disks.${limit}_burst_seconds`, { disks: { scsi3: { size: "1G", [limit]: 1, [`${limit}_burst`]: 2 } } }],
  ]),
);

const snippets = ["local:snippets/user.yaml", "shared1:snippets/user.yaml"] as const;
const ids = ["0x1234", "0xabcd"] as const;
const texts = ["plain", "a, b=c ü"] as const;

export const vmSamples: Samples = {
  values: {
    ...common,
    ...dns("cloud_init."),
    "cpu.type": ["host", "x86-64-v2-AES"],
    "cpu.flags": [["+aes"], ["-pcid", "+pdpe1gb"]],
    "cpu.hyperv_vendor_id": ["one", "two"],
    "cpu.physical_bits": ["40", "host"],
    "cpu.affinity": ["0", "0,1"],
    "numa_nodes.cpus": ["0", "0-1"],
    "numa_nodes.memory": ["256M", "512M"],
    "numa_nodes.host_nodes": ["0", "0-1"],
    "balloon.minimum": ["256M", "0"],
    "disks.storage": ["local-lvm", "shared1"],
    "disks.size": ["2G", "3G"],
    "disks.format": ["qcow2", "vmdk"],
    "disks.volume": ["shared1:999/vm-999-disk-0.raw", "shared1:999/vm-999-disk-1.raw"],
    "disks.serial": texts,
    "disks.model": texts,
    "disks.wwn": ["0x5000c50015ea71ac", "0x5000c50015ea71ad"],
    "disks.vendor": ["one", "two"],
    "disks.product": ["one", "two"],
    "cdroms.file": ["local:iso/tiny.iso", "none"],
    "efi_disk.storage": ["local-lvm", "shared1"],
    "efi_disk.format": ["qcow2", "vmdk"],
    "tpm.storage": ["local-lvm", "shared1"],
    scsi_controller: ["virtio-scsi-single", "pvscsi"],
    state_storage: ["local-lvm", "shared1"],
    "networks.model": ["e1000", "vmxnet3"],
    "pci_devices.mapping": ["one", "two"],
    "pci_devices.host": ["0000:01:00.0", "0000:02:00.0"],
    "pci_devices.rom_file": ["one.rom", "two.rom"],
    "pci_devices.mdev": ["one", "two"],
    "pci_devices.vendor_id": ids,
    "pci_devices.device_id": ids,
    "pci_devices.sub_vendor_id": ids,
    "pci_devices.sub_device_id": ids,
    "usb_devices.mapping": ["one", "two"],
    "usb_devices.host": ["spice", "1234:abcd"],
    "serial_ports.device": ["/dev/ttyS0", "/dev/ttyS1"],
    "virtiofs.mapping": ["one", "two"],
    "display.type": ["qxl", "virtio"],
    "display.memory": ["32M", "64M"],
    keyboard: ["de", "fr"],
    "audio.model": ["AC97", "intel-hda"],
    "watchdog.model": ["ib700", "i6300esb"],
    "shared_memory.size": ["32M", "64M"],
    "shared_memory.name": ["one", "two"],
    os_type: ["l26", "solaris"],
    "machine.type": ["q35", "pc-i440fx-8.1"],
    architecture: ["x86_64", "aarch64"],
    boot_order: [["net1"], ["net2", "net1"]],
    hotplug: [["network"], []],
    "smbios.uuid": ["11111111-2222-3333-4444-555555555555", "11111111-2222-3333-4444-666666666666"],
    ...Object.fromEntries(
      ["manufacturer", "product", "version", "serial", "sku", "family"].map((name) => [`smbios.${name}`, texts]),
    ),
    "clock.start_date": ["2030-01-31", "2031-01-31T12:00:00"],
    qemu_args: ["-no-hpet", "-cpu host,+vmx"],
    "cloud_init.user": ["one", "two"],
    "cloud_init.ssh_keys": [[KEY], [`${KEY} a+b`, `${KEY} c`]],
    ...Object.fromEntries(
      ["user", "vendor", "network", "meta"].map((name) => [`cloud_init.snippets.${name}`, snippets]),
    ),
  },
  slots: {
    disks: "scsi3",
    "disks.model": "ide1",
    cdroms: "sata1",
    networks: "net1",
    numa_nodes: "numa0",
    pci_devices: "hostpci1",
    usb_devices: "usb1",
    serial_ports: "serial1",
    virtiofs: "virtiofs1",
  },
  beside: {
    ...gateways,
    disks: { disks: { scsi3: { size: "1G" } } },
    ...bursts,
    "disks.model": { disks: { ide1: { size: "1G" } } },
    "disks.format": { disks: { scsi3: { size: "1G", storage: "shared1" } } },
    "disks.volume": {},
    "efi_disk.format": { efi_disk: { storage: "shared1" } },
    "cpu.online": { cpu: { cores: 4 } },
    numa_nodes: { numa_nodes: { numa0: { cpus: "0" } } },
    pci_devices: { pci_devices: { hostpci1: { host: "0000:03:00.0" } } },
    "pci_devices.mapping": {},
    usb_devices: { usb_devices: { usb1: { host: "spice" } } },
    "usb_devices.mapping": {},
    virtiofs: { virtiofs: { virtiofs1: { mapping: "one" } } },
    shared_memory: { shared_memory: { size: "16M" } },
    "machine.viommu": { machine: { type: "q35" } },
    "machine.viommu_address_bits": { machine: { type: "q35", viommu: "virtio" } },
    "display.clipboard": { display: { type: "qxl" } },
    boot_order: { networks: { net1: {}, net2: {} } },
  },
  sticky: [
    ...["disks.storage", "disks.size", "disks.format", "cdroms.file", "networks.bridge", "networks.mac", "smbios.uuid"],
    ...[
      "efi_disk.storage",
      "efi_disk.format",
      "efi_disk.type",
      "efi_disk.pre_enrolled_keys",
      "tpm.storage",
      "tpm.version",
    ],
  ],
  noDrift: [
    "disks.storage",
    "disks.size",
    "disks.format",
    "efi_disk.storage",
    "efi_disk.format",
    "tpm.storage",
    "tpm.version",
  ],
};

const volumeFields = (name: string) => ({
  [`${name}.storage`]: ["local-lvm", "shared1"] as const,
  [`${name}.size`]: ["5G", "6G"] as const,
  [`${name}.mount_options`]: [["noatime"], ["nodev", "nosuid"]] as const,
});
const volumeKeys = ["root_disk.storage", "root_disk.size", "mounts.storage", "mounts.size"];

export const containerSamples: Samples = {
  values: {
    ...common,
    ...dns(""),
    ...volumeFields("root_disk"),
    ...volumeFields("mounts"),
    os_type: ["unmanaged", "alpine"],
    architecture: ["i386", "arm64"],
    swap: ["1G", "0"],
    "cpu.cores": [2, 0],
    "mounts.idmap": [["passthrough"], ["u 1000 1000 1", "g 1000 1000 1"]],
    "root_disk.idmap": [["u 1000 1000 1"], ["passthrough"]],
    "mounts.path": ["/one", "/two"],
    "mounts.volume": ["/mnt/one", "/mnt/two"],
    "networks.name": ["lan", "wan"],
    "devices.path": ["/dev/net/tun", "/dev/fuse"],
    "devices.mode": ["0660", "0666"],
    "features.mount": [["nfs"], ["cifs", "nfs"]],
    time_zone: ["host", "Europe/Vienna"],
    entrypoint: ["/bin/one", "/bin/two --flag"],
    environment: [{ A: "1" }, { A: "x=y", B: "z" }],
  },
  slots: { mounts: "mp1", networks: "net1", devices: "dev1" },
  beside: {
    ...gateways,
    mounts: { mounts: { mp1: { path: "/data", size: "1G" } } },
    "mounts.volume": { mounts: { mp1: { path: "/data" } } },
    devices: { devices: { dev1: { path: "/dev/null" } } },
  },
  sticky: [
    ...volumeKeys,
    "mounts.volume",
    "os_type",
    "architecture",
    "networks.bridge",
    "networks.mac",
    "networks.name",
  ],
  noDrift: volumeKeys,
};
