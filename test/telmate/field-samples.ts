import { provider } from "../../src/provider/provider.ts";
import { ARCHIVE, KEY } from "../support/guests.ts";
import type { Sample, Scenario, Subject } from "./every-field.ts";

type Samples = Record<string, Sample>;

const two = (first: unknown, second: unknown, more: Sample = {}): Sample => ({ values: [first, second], ...more });
const token = (at: string, word: string): Sample => ({ at, held: [word, ""], pick: new RegExp(word) });
const attributesOf = async (type: string) => (await provider.resources[type]()).attributes;

const guest: Samples = {
  description: two("First", "Second", { unset: "Managed by Terraform." }),
  tags: two("b,a", "c", { held: ["a;b", "c"] }),
  nameserver: two("192.0.2.53", "192.0.2.54, 192.0.2.55", { held: ["192.0.2.53", "192.0.2.54 192.0.2.55"] }),
  searchdomain: two("a.example", "b.example"),
  start_at_node_boot: { at: "onboot" },
  startup: two("order=1,up=5", "order=2"),
  order: two(1, 2, { at: "startup.order" }),
  startup_delay: { at: "startup.up" },
  shutdown_timeout: { at: "startup.down" },
  storage: two("shared2", "shared1", { at: ".@storage", apart: true, stays: true }),
  size: two("1G", 2, { held: ["1G", "2G"], apart: true, stays: true }),
  bridge: two("vmbr0", "vmbr1"),
  mtu: two(1400, 1300),
};

const limits = Object.fromEntries(
  [
    ["r", "rd"],
    ["wr", "wr"],
  ].flatMap(([ours, theirs]) => [
    [`mbps_${ours}_concurrent`, two(1.5, 3, { at: `.mbps_${theirs}` })],
    [`mbps_${ours}_burst`, { at: `.mbps_${theirs}_max` }],
    [`iops_${ours}_concurrent`, two(11, 12, { at: `.iops_${theirs}` })],
    [`iops_${ours}_burst`, { at: `.iops_${theirs}_max` }],
    [`iops_${ours}_burst_length`, { at: `.iops_${theirs}_max_length` }],
  ]),
);

const cpuFlags = Object.fromEntries(
  "aes amd-no-ssb amd-ssbd hv-evmcs hv-tlbflush ibpb md-clear pdpe1gb pcid spec-ctrl ssbd virt-ssbd"
    .split(" ")
    .map((flag) => [
      flag.replaceAll("-", "_").replace("pdpe", "pbpe"),
      two("on", "off", { at: "cpu.flags", held: [`+${flag}`, `-${flag}`], pick: new RegExp(`(?<=^|;)[+-]${flag}`) }),
    ]),
);

const pciId = (option: string) => two("0x10de", "8086", { at: `.${option}`, held: ["0x10de", "0x8086"] });
const cpuType = two("x86-64-v2-AES", "qemu64", { at: "cpu.cputype", unset: "host" });
const isos = two("local:iso/tiny.iso", "shared1:iso/other.iso", { at: ".file", unset: "none" });
const hostDisks = two("/dev/sdb", "/dev/sdc", { at: ".file", apart: true });

const vmSamples: Samples = {
  ...guest,
  ...limits,
  ...cpuFlags,
  name: two("one", "two"),
  desc: { ...guest.description, at: "description" },
  memory: two(1024, 2048, { at: "memory.current", absent: "512" }),
  balloon: two(256, 300, { unset: "0" }),
  agent: two(1, false, { at: "agent.enabled", held: ["1", "0"], absent: "0" }),
  bios: two("ovmf", "seabios", { absent: "seabios" }),
  machine: two("q35", "pc"),
  qemu_os: two("l26", "l24", { at: "ostype" }),
  scsihw: two("virtio-scsi-pci", "megasas", { absent: "lsi" }),
  boot: two("order=scsi0;net0", "order=net0;scsi0", { stays: true }),
  bootdisk: two("scsi0", "scsi1", { stays: true, apart: true }),
  hotplug: two("disk", "0", { absent: "network,disk,usb" }),
  kvm: { absent: "1" },
  tablet: { absent: "1" },
  args: two("-no-hpet", "-smbios type=0"),
  cores: two(2, 3, { at: "cores", absent: "1" }),
  sockets: two(2, 3, { at: "sockets", absent: "1" }),
  cpu_type: cpuType,
  vcpus: two(1, 2),
  vcores: two(1, 2, { at: "vcpus" }),
  limit: two(1, 2, { at: "cpulimit" }),
  units: { at: "cpuunits" },
  affinity: two("0-1", "2,4"),
  ciuser: two("ops", "deploy"),
  ciupgrade: { absent: "1", unset: "0" },
  sshkeys: two(KEY, `${KEY} b`, { held: [encodeURIComponent(`${KEY}\n`), encodeURIComponent(`${KEY} b\n`)] }),
  cicustom: two("user=local:snippets/user.yaml", "vendor=local:snippets/user.yaml"),
  ...Object.fromEntries(
    Array.from({ length: 16 }, (_, index) => [`ipconfig${index}`, two("ip=dhcp", `ip=192.0.2.${index + 2}/24`)]),
  ),
  cloudinit_cdrom_storage: two("local-lvm", "shared1", { at: "ide2.@storage", apart: true }),
  uuid: two("11111111-2222-3333-4444-555555555555", "11111111-2222-3333-4444-666666666666", {
    at: "smbios1.uuid",
    stays: true,
  }),

  asyncio: two("native", "threads", { at: ".aio" }),
  aio: two("native", "threads"),
  backup: { absent: "1" },
  cache: two("writeback", "unsafe"),
  discard: two(true, false, { held: ["on", "ignore"], absent: "ignore" }),
  emulatessd: { at: ".ssd" },
  ssd: two(1, 0, { absent: "0" }),
  iothread: two(true, false),
  readonly: { at: ".ro" },
  replicate: two(true, false, { absent: "1", unset: "0" }),
  serial: two("A1", "B2"),
  wwn: two("0x5000000000000001", "0x5000000000000002"),
  format: two("vmdk", "qcow2", { at: ".@format", apart: true, stays: true }),
  iso: isos,
  passthrough: two(true, false, { at: ".file", held: ["cdrom", "none"], unset: "none" }),
  file: hostDisks,
  disk_file: hostDisks,
  efitype: two("4m", "2m", { apart: true, stays: true }),
  pre_enrolled_keys: { at: ".pre-enrolled-keys", apart: true, stays: true },

  model: two("virtio", "e1000", { at: ".@model" }),
  macaddr: two("02:00:00:00:00:0a", "02:00:00:00:00:0B", {
    at: ".@mac",
    held: ["02:00:00:00:00:0A", "02:00:00:00:00:0B"],
    stays: true,
  }),
  queues: two(2, 4),
  mapping_id: two("first", "second", { at: ".mapping" }),
  raw_id: two("0000:01:00.0", "0000:02:00.0", { at: ".host" }),
  primary_gpu: { at: ".x-vga" },
  rombar: { absent: "1" },
  mdev: two("nvidia-1", "nvidia-2"),
  vendor_id: pciId("vendor-id"),
  device_id: pciId("device-id"),
  sub_vendor_id: pciId("sub-vendor-id"),
  sub_device_id: pciId("sub-device-id"),
};

const usb: Samples = {
  device_id: two("046d:c52b", "1d6b:0002", { at: ".host", unset: "spice" }),
  port_id: two("1-4", "2-1.3", { at: ".host", unset: "spice" }),
  host: two("1-4", "046d:c52b", { unset: "spice" }),
  mapping_id: { ...vmSamples.mapping_id, apart: true },
};

const disk = { storage: "shared1", size: "1G" };

const TOTALS = ["mbps", "iops", "iops_max", "iops_max_length"];

const slots = ["ide", "sata", "scsi", "virtio"].flatMap((bus): Scenario[] => {
  const [block, key] = [`disks.${bus}.${bus}0`, `${bus}0`];
  return [
    { block: `${block}.disk`, key, own: disk },
    { block: `${block}.passthrough`, key, own: { file: "/dev/sdb" } },
    ...(bus === "virtio"
      ? []
      : [
          { block: `${block}.cdrom`, key },
          { block: `${block}.cloudinit`, key, own: { storage: "shared1" } },
        ]),
  ];
});

const smbios = Object.fromEntries(
  ["manufacturer", "product", "version", "serial", "sku", "family"].map((name) => [
    name,
    two(`A, ${name}`, `B ${name}`, { at: `smbios1.${name}` }),
  ]),
);

/** These name a slot or a kind, or have effects of their own, and `behaviour.test.ts` asks the server about each. */
export const TRIED_BY_HAND: Record<string, RegExp> = {
  proxmox_vm_qemu:
    /^(?:vmid|target_nodes?|pool|hastate|hagroup|clone|clone_id|full_clone|power_state|vm_state|cipassword|.*\.ignore|.*virtio0\.cdrom.*|\w+\.id|disk\.(?:slot|type|media))$/,
  proxmox_lxc:
    /^(?:vmid|target_node|pool|hastate|hagroup|ostemplate|clone|clone_storage|full|restore|force|unique|ignore_unpack_errors|bwlimit|unprivileged|password|ssh_public_keys|template|start|mountpoint\.slot|network\.type)$/,
  proxmox_lxc_guest:
    /^(?:guest_id|target_nodes?|pool|(?:template|clone)\..*|(?:un)?privileged|password|ssh_public_keys|power_state|mount\.(?:slot|type)|network\.id)$/,
  proxmox_lxc_disk: /^(?:container|slot|volume)$/,
};

const vm: Subject = {
  type: "proxmox_vm_qemu",
  attributes: await attributesOf("proxmox_vm_qemu"),
  base: { target_node: "pve", power_state: "stopped" },
  samples: vmSamples,
  scenarios: [
    {
      block: "",
      beside: { disk: [{ slot: "scsi0", ...disk }], network: [{ model: "virtio" }] },
      except: ["iso", "protection"],
    },
    { block: "", only: ["protection", "iso"], samples: { iso: { ...isos, at: "ide2.file", apart: true, unset: "" } } },
    { block: "cpu", samples: { type: cpuType } },
    { block: "cpu.flags" },
    { block: "startup_shutdown" },
    { block: "smbios", samples: smbios },
    {
      block: "vga",
      samples: { type: two("qxl", "virtio", { at: "vga.type", absent: "std" }), memory: { at: "vga.memory" } },
    },
    ...slots,
    {
      block: "disk",
      key: "scsi1",
      own: { slot: "scsi1", ...disk },
      except: ["iso", "passthrough", "disk_file", "volume", ...TOTALS],
      samples: { mbps_rd: two(1, 2), mbps_wr: two(1, 2), iops_rd: two(11, 12), iops_wr: two(11, 12) },
    },
    { block: "disk", key: "scsi0", own: { type: "scsi", ...disk }, only: TOTALS, samples: { iops: two(11, 12) } },
    { block: "disk", key: "ide1", own: { slot: "ide1", type: "cdrom" }, only: ["iso", "passthrough"] },
    {
      block: "disk",
      key: "sata1",
      own: { slot: "sata1", passthrough: true, disk_file: "/dev/sdb" },
      only: ["disk_file"],
    },
    {
      block: "disk",
      key: "virtio0",
      own: { type: "virtio", volume: "/dev/sdb" },
      only: ["volume"],
      samples: { volume: hostDisks },
    },
    { block: "efidisk", key: "efidisk0", own: { storage: "shared1" } },
    {
      block: "tpm_state",
      key: "tpmstate0",
      own: { storage: "local-lvm" },
      samples: { version: two("v2.0", "v1.2", { apart: true, unset: "v2.0" }) },
    },
    { block: "network", key: "net3", own: { id: 3, model: "virtio" } },
    { block: "pci", key: "hostpci2", own: { id: 2, raw_id: "0000:01:00.0" }, except: ["mapping_id"] },
    { block: "pci", key: "hostpci2", own: { id: 2, mapping_id: "first" }, only: ["mapping_id"] },
    { block: "pcis.pci0.raw", key: "hostpci0", own: { raw_id: "0000:01:00.0" } },
    { block: "pcis.pci0.mapping", key: "hostpci0", own: { mapping_id: "first" } },
    {
      block: "hostpci",
      key: "hostpci0",
      own: { host: "0000:01:00.0" },
      samples: {
        host: vmSamples.raw_id,
        pcie: two(1, 0, { absent: "0" }),
        rombar: two(0, 1, { absent: "1", unset: "0" }),
      },
    },
    { block: "usb", key: "usb1", own: { id: 1 }, samples: usb },
    { block: "usbs.usb0.device", key: "usb0", own: { device_id: "046d:c52b" }, samples: usb },
    { block: "usbs.usb0.port", key: "usb0", own: { port_id: "1-4" }, samples: usb },
    { block: "usbs.usb0.mapping", key: "usb0", own: { mapping_id: "first" } },
    { block: "usbs.usb0.spice", key: "usb0" },
    {
      block: "serial",
      key: "serial1",
      own: { id: 1 },
      samples: { type: two("/dev/ttyS0", "socket", { at: ".device", unset: "socket" }) },
    },
    {
      block: "rng",
      key: "rng0",
      samples: {
        source: two("/dev/random", "/dev/hwrng", { unset: "/dev/urandom" }),
        limit: { at: ".max_bytes", absent: "1024" },
      },
    },
  ],
};

const mac = { ...vmSamples.macaddr, at: ".hwaddr" };
const paths = two("/srv/a", "/srv/b", { at: ".mp" });
const hostPaths = two("/mnt/a", "/mnt/b", { at: ".file", apart: true });
const mountOptions = Object.fromEntries(
  Object.entries({
    discard: "discard",
    lazy_time: "lazytime",
    no_atime: "noatime",
    no_device: "nodev",
    no_exec: "noexec",
    no_suid: "nosuid",
  }).flatMap(([name, word]) => [name, `option_${name}`, word].map((each) => [each, token(".mountoptions", word)])),
);

const container: Samples = {
  ...guest,
  ...mountOptions,
  memory: two(1024, 2048, { absent: "512" }),
  cores: two(2, 3, { at: "cores" }),
  nesting: { at: "features.nesting" },
  keyctl: { at: "features.keyctl" },
  fuse: { at: "features.fuse" },
  replicate: two(false, true, { absent: "1" }),
  mp: paths,
};

const lxc: Subject = {
  type: "proxmox_lxc",
  attributes: await attributesOf("proxmox_lxc"),
  base: { target_node: "pve", ostemplate: ARCHIVE },
  samples: {
    ...container,
    description: two("First", "Second"),
    hostname: two("one", "two", { stays: true }),
    hookscript: two("local:snippets/hook.sh", "shared1:snippets/hook.sh"),
    arch: two("i386", "arm64", { stays: true }),
    ostype: two("debian", "ubuntu", { stays: true }),
    cpulimit: two(1, 2, { absent: "0" }),
    cpuunits: { unset: "1024" },
    swap: { unset: "0" },
    cmode: two("shell", "console", { absent: "tty" }),
    console: { absent: "1" },
    tty: two(3, 4, { absent: "2" }),
    mknod: { at: "features.mknod" },
    mount: two("nfs", "nfs;cifs", { at: "features.mount" }),
    name: two("eth0", "lan"),
    bridge: { ...guest.bridge, stays: true },
    hwaddr: mac,
    ip: two("192.0.2.5/24", "192.0.2.6/24"),
    gw: two("192.0.2.1", "192.0.2.2"),
    ip6: two("2001:db8::5/64", "2001:db8::6/64"),
    gw6: two("2001:db8::1", "2001:db8::2"),
    trunks: two("10;20", "30"),
  },
  scenarios: [
    { block: "" },
    { block: "features" },
    { block: "rootfs", key: "rootfs", own: disk },
    { block: "mountpoint", key: "mp1", own: { key: "a", slot: 1, mp: "/srv/a", ...disk }, except: ["volume"] },
    {
      block: "mountpoint",
      key: "mp1",
      own: { key: "a", slot: 1, mp: "/srv/a", volume: "/mnt/a" },
      only: ["volume"],
      samples: { volume: hostPaths },
    },
    { block: "network", key: "net0", own: { name: "eth0" } },
  ],
};

const addresses = (family: string, option: string, prefix: string): Samples => {
  const [address, gateway] = [lxc.samples[option], lxc.samples[option.replace("ip", "gw")]];
  return {
    [`${prefix}address`]: { ...address, at: `.${option}` },
    [`${prefix}gateway`]: { ...gateway, at: `.${option.replace("ip", "gw")}` },
    [`${prefix}dhcp`]: { at: `.${option}`, held: ["dhcp", ""] },
    ...(family === "6" && { slaac: { at: ".ip6", held: ["auto", ""] } }),
  };
};

const card = { name: "eth0", bridge: "vmbr0" };
const cards = { networks: [{ net0: [card] }] };
const root = { root_mount: [disk] };

const lxcGuest: Subject = {
  type: "proxmox_lxc_guest",
  attributes: await attributesOf("proxmox_lxc_guest"),
  base: { target_node: "pve", power_state: "stopped", template: [{ storage: "local", file: "tiny.tar.gz" }], ...root },
  samples: {
    ...container,
    ...addresses("4", "ip", "ipv4_"),
    ...addresses("6", "ip6", "ipv6_"),
    tags: two(["b", "a"], ["c"], { held: ["a;b", "c"] }),
    swap: { absent: "512" },
    limit: two(1, 2, { at: "cpulimit" }),
    units: { at: "cpuunits", unset: "100" },
    nameserver: two(["192.0.2.53"], ["192.0.2.54", "192.0.2.55"], { held: guest.nameserver.held }),
    create_device_nodes: { at: "features.mknod" },
    nfs: token("features.mount", "nfs"),
    smb: token("features.mount", "cifs"),
    acl: two("true", "false", { held: ["1", "0"] }),
    guest_path: paths,
    host_path: hostPaths,
    read_only: { at: ".ro" },
    backup: { unset: "1" },
    name: two("eth0", "lan"),
    mac,
    connected: { at: ".link_down", held: ["1", "0"], absent: "0" },
    firewall: { unset: "1" },
    host_managed: { at: ".host-managed", unset: "1" },
    rate_limit: two(1500, 2000, { at: ".rate", held: ["1.5", "2"] }),
    vlan_native: { at: ".tag" },
  },
  scenarios: [
    { block: "", samples: { name: two("one", "two", { at: "hostname", stays: true }) } },
    { block: "cpu" },
    { block: "dns" },
    { block: "startup_shutdown" },
    { block: "features.privileged" },
    { block: "features.unprivileged", beside: { unprivileged: true } },
    {
      block: "root_mount",
      key: "rootfs",
      own: disk,
      samples: { replicate: two(true, false, { absent: "1", unset: "0" }) },
    },
    { block: "root_mount.options", key: "rootfs" },
    { block: "mount", key: "mp7", own: { slot: "mp7", guest_path: "/srv/a", ...disk }, except: ["host_path"] },
    {
      block: "mount",
      key: "mp7",
      own: { slot: "mp7", type: "bind", guest_path: "/srv/a", host_path: "/mnt/a" },
      only: ["host_path"],
    },
    { block: "mounts.mp0.data", key: "mp0", own: { guest_path: "/srv/a", ...disk } },
    { block: "mounts.mp0.bind", key: "mp0", own: { guest_path: "/srv/a", host_path: "/mnt/a" } },
    { block: "network", key: "net2", own: { id: "net2", ...card } },
    { block: "networks.net0", key: "net0", own: card },
    { block: "networks.net0.ipv4", key: "net0", beside: cards, samples: addresses("4", "ip", "") },
    { block: "networks.net0.ipv6", key: "net0", beside: cards, samples: addresses("6", "ip6", "") },
  ],
};

const lxcDisk: Subject = {
  type: "proxmox_lxc_disk",
  attributes: await attributesOf("proxmox_lxc_disk"),
  base: { slot: 2, mp: "/srv/a", ...disk },
  samples: { ...container, noexec: { ...mountOptions.noexec, values: ["true", "false"] } },
  scenarios: [
    { block: "", key: "mp2" },
    { block: "mountoptions", key: "mp2" },
  ],
};

export const SUBJECTS: readonly Subject[] = [vm, lxc, lxcGuest, lxcDisk];
