import { decimal, flag, integer, object, text, textList, textSet } from "../../guest/declare.ts";
import { matching } from "../../objects/matching.ts";
import { slotNames } from "../../pve/formats/keys.ts";
import type { Attributes } from "../../schema/attributes.ts";
import { caselessCodec, listCodec } from "../../schema/codecs.ts";
import { bootOrderCodec, hotplugCodec, machineCodec, presenceCodec } from "../guests/codecs.ts";
import { device, devices, memorySize, word } from "../guests/native/declare.ts";

const idRanges = matching(/^\d+(?:-\d+)?(?:;\d+(?:-\d+)?)*$/, 'a list of IDs and ranges, such as "0-3;8"');
const smbiosText = (what: string, option: string): Attributes[string] => text(`The ${what}.`, { option });

export const processorAttributes = {
  cpu: object("The processors.", {
    cores: integer("Cores in each socket.", { api: "cores", serverDefault: 1, min: 1 }),
    sockets: integer("Sockets.", { api: "sockets", serverDefault: 1, min: 1 }),
    online: integer("How many of the cores are plugged in. By default, all.", { api: "vcpus", min: 1 }),
    type: word(
      "The model, such as `host`, `x86-64-v2-AES` or `custom-<name>`. A new VM that is no clone starts with `x86-64-v2-AES`.",
      {
        api: "cpu",
        option: "cputype",
        serverDefault: "kvm64",
      },
    ),
    flags: textList("Flags to add or take away, such as `+aes`.", {
      api: "cpu",
      option: "flags",
      codec: listCodec(";", "unordered"),
      check: (flags) => flags.map(matching(/^[+-][\w.-]+$/, 'a flag with its sign, such as "+aes"')).find(Boolean),
    }),
    hidden: flag("Hides from the guest that it runs under KVM.", {
      api: "cpu",
      option: "hidden",
      serverDefault: false,
    }),
    hyperv_vendor_id: word("The Hyper-V vendor ID.", { api: "cpu", option: "hv-vendor-id" }),
    physical_bits: word("The width of physical addresses: a number, or `host`.", { api: "cpu", option: "phys-bits" }),
    guest_physical_bits: integer("The address width that the firmware may use.", {
      api: "cpu",
      option: "guest-phys-bits",
      min: 32,
      max: 64,
      since: "9.0",
    }),
    limit: decimal("The most host CPU time that it gets, in cores; 0 is no limit.", {
      api: "cpulimit",
      serverDefault: 0,
      min: 0,
      max: 128,
    }),
    units: integer("Its weight against other guests.", { api: "cpuunits", min: 1, max: 10_000 }),
    affinity: word("The host cores that it runs on, such as `0,4-7`. Only `root@pam` can set it.", { api: "affinity" }),
    numa: flag("Shows the guest a NUMA topology, which memory hot-plug needs.", { api: "numa", serverDefault: false }),
  }),
  numa_nodes: devices(
    "The guest's NUMA nodes.",
    { slots: slotNames("qemu", "numa") },
    {
      cpus: word("Its CPUs, such as `0-3;8`.", { option: "cpus", check: idRanges }),
      memory: memorySize("Its memory.", 1, { option: "memory" }),
      host_nodes: word("The host's NUMA nodes that back it.", { option: "hostnodes", check: idRanges }),
      policy: text("How its memory is spread over them.", {
        option: "policy",
        oneOf: ["preferred", "bind", "interleave"],
      }),
    },
  ),
  memory: memorySize("Its memory, such as `4G`. A new VM that is no clone starts with `2G`.", 16, {
    api: "memory",
    option: "current",
    serverDefault: "512M",
  }),
  balloon: object("Ballooning, by which the host takes memory back when it runs short.", {
    minimum: memorySize("The memory that the guest always keeps; 0 removes the balloon device.", 0, { api: "balloon" }),
    shares: integer("Its weight when spare memory is handed out.", {
      api: "shares",
      serverDefault: 1000,
      min: 0,
      max: 50_000,
    }),
  }),
  hugepages: object("Backs its memory with huge pages. Only `root@pam` can set it.", {
    size: text("The page size in MiB, or `any`.", { api: "hugepages", oneOf: ["2", "1024", "any"] }),
    keep: flag("Keeps the pages allocated while it is stopped.", {
      api: "keephugepages",
      codec: presenceCodec,
      serverDefault: false,
    }),
  }),
  allow_ksm: flag("Lets the host merge its memory pages with identical ones.", {
    api: "allow-ksm",
    serverDefault: true,
    since: "9.1",
  }),
  amd_sev: device(
    "AMD's memory encryption. Only `root@pam` can set it.",
    { slots: ["amd-sev"], initial: () => ({ type: "std" }) },
    {
      type: text("Its kind.", { option: "type", serverDefault: "std", oneOf: ["std", "es", "snp"] }),
      no_debug: flag("Forbids debugging the guest.", { option: "no-debug", serverDefault: false }),
      no_key_sharing: flag("Forbids sharing keys with other guests.", {
        option: "no-key-sharing",
        serverDefault: false,
      }),
      allow_smt: flag("Allows simultaneous multithreading, under `snp`.", { option: "allow-smt", serverDefault: true }),
      kernel_hashes: flag("Adds the kernel's hashes to the measurement.", {
        option: "kernel-hashes",
        serverDefault: false,
      }),
    },
  ),
  intel_tdx: device(
    "Intel's trust domains. Only `root@pam` can set it.",
    { slots: ["intel-tdx"], initial: () => ({ type: "tdx", attestation: "1" }) },
    {
      attestation: flag("Connects it to the host's quote service.", { option: "attestation", serverDefault: true }),
      vsock_cid: integer("That service's context ID.", { option: "vsock-cid", serverDefault: 2, min: 2 }),
      vsock_port: integer("That service's port.", { option: "vsock-port", serverDefault: 4050, min: 0 }),
    },
    { since: "9.1" },
  ),
} satisfies Attributes;

export const systemAttributes = {
  os_type: word(
    "The guest's system, such as `l26` or `win11`, for which Proxmox tunes the machine. A new `win11` VM that is no clone starts with `4G`, `q35`, UEFI and a TPM.",
    {
      api: "ostype",
      serverDefault: "other",
    },
  ),
  firmware: text("`seabios`, or `ovmf` for UEFI.", {
    api: "bios",
    serverDefault: "seabios",
    oneOf: ["seabios", "ovmf"],
  }),
  machine: object(
    "The emulated board.",
    {
      type: text("Its type, such as `q35` or `pc-q35-9.2`.", { option: "type", codec: machineCodec }),
      viommu: text("Adds an IOMMU, for nested passthrough.", { option: "viommu", oneOf: ["intel", "virtio"] }),
      viommu_address_bits: integer("That IOMMU's address width.", {
        option: "aw-bits",
        min: 32,
        max: 64,
        since: "9.0",
      }),
      suspend_to_ram: flag("Offers the S3 power state.", { option: "enable-s3" }),
      suspend_to_disk: flag("Offers the S4 power state.", { option: "enable-s4" }),
    },
    { api: "machine" },
  ),
  architecture: word("`x86_64` or `aarch64`; by default the host's. Only `root@pam` can set it.", { api: "arch" }),
  boot_order: textList("The slots to boot from, in order.", {
    api: "boot",
    codec: bootOrderCodec,
    check: (order) => (order.length === 0 ? "Name at least one slot, or leave it out." : undefined),
  }),
  agent: object(
    "The QEMU guest agent, through which Drover learns addresses and waits for cloud-init.",
    {
      enabled: flag("Whether the guest runs it.", { option: "enabled", serverDefault: false }),
      type: text("The channel to it.", { option: "type", serverDefault: "virtio", oneOf: ["virtio", "isa"] }),
      trim: flag("Trims the disks after they are cloned or moved.", {
        option: "fstrim_cloned_disks",
        serverDefault: false,
      }),
      freeze_on_backup: flag("Freezes the file systems for backups.", {
        option: "freeze-fs-on-backup",
        serverDefault: true,
      }),
    },
    { api: "agent" },
  ),
  hotplug: textSet("What may be added and removed while it runs. `[]` is nothing.", {
    api: "hotplug",
    codec: hotplugCodec,
    serverDefault: ["network", "disk", "usb"],
    oneOf: ["network", "disk", "usb", "cpu", "memory", "cloudinit"],
  }),
  smbios: object(
    "What the firmware says of the machine.",
    {
      uuid: text("The UUID. If omitted, one is made and then kept.", {
        option: "uuid",
        codec: caselessCodec,
        check: matching(/^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, "a UUID"),
      }),
      manufacturer: smbiosText("manufacturer", "manufacturer"),
      product: smbiosText("product", "product"),
      version: smbiosText("version", "version"),
      serial: smbiosText("serial number", "serial"),
      sku: smbiosText("SKU", "sku"),
      family: smbiosText("family", "family"),
    },
    { api: "smbios1" },
  ),
  acpi: flag("Offers ACPI, without which it cannot be asked to shut down.", { api: "acpi", serverDefault: true }),
  kvm: flag("Uses hardware virtualisation.", { api: "kvm", serverDefault: true }),
  allow_reboot: flag("Lets the guest reboot itself; otherwise a reboot stops it.", {
    api: "reboot",
    serverDefault: true,
  }),
  start_paused: flag("Freezes the processors at start, until they are resumed.", {
    api: "freeze",
    serverDefault: false,
  }),
  clock: object("The real-time clock.", {
    local_time: flag("Runs it in local time. By default, for Windows only.", { api: "localtime" }),
    start_date: word("Its time at start: `now`, or a date such as `2030-01-31T12:00:00`.", {
      api: "startdate",
      serverDefault: "now",
    }),
    drift_fix: flag("Makes up for lost timer ticks.", { api: "tdf", serverDefault: false }),
  }),
  migration: object("Limits on live migration.", {
    downtime: decimal("The longest pause, in seconds.", { api: "migrate_downtime", serverDefault: 0.1, min: 0 }),
    speed: integer("The speed limit in MB/s; 0 is none.", { api: "migrate_speed", serverDefault: 0, min: 0 }),
  }),
  qemu_args: word("Arguments added to QEMU's command line. Only `root@pam` can set them.", { api: "args" }),
} satisfies Attributes;

/** The config keys that have no attribute, and why. `extra_config` sets those that can be set at all. */
export const KEYS_WITHOUT_ATTRIBUTE: Readonly<Record<string, string>> = {
  autostart: "The server ignores it; `start_on_boot` is what people mean.",
  bootdisk: "Superseded by `boot_order`.",
  cdrom: "Another name for `ide2`; use `cdroms`.",
  lock: "The server's own mark of a running task.",
  parallel: "Experimental in Proxmox, and only for `root@pam`.",
  smp: "Superseded by `cpu.sockets`.",
  unused: "The server's list of detached disks; attach one with `volume`.",
  vmgenid: "The server changes it at each clone and rollback, so a fixed value would undo its purpose.",
};
