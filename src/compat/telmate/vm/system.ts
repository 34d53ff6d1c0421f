import { matching } from "../../../objects/matching.ts";
import { parseOptions } from "../../../pve/formats/guest-config.ts";
import { hotplugFeatures } from "../../../pve/formats/vm-keys.ts";
import { hotplugCodec, machineCodec } from "../../../resources/guests/codecs.ts";
import { caselessCodec, splitList } from "../../../schema/codecs.ts";
import { optionsCodec, switchCodec, switchFault } from "../guest/codecs.ts";
import {
  amount,
  block,
  choice,
  count,
  type Field,
  type Fields,
  fraction,
  list,
  toggle,
  word,
} from "../guest/declare.ts";

const FLAGS = "aes amd_no_ssb amd_ssbd hv_evmcs hv_tlbflush ibpb md_clear pbpe1gb pcid spec_ctrl ssbd virt_ssbd";

function cpuFlag(name: string): Field {
  // Telmate misspells one of them.
  const flag = name.replaceAll("_", "-").replace("pbpe", "pdpe");
  const signs: Readonly<Record<string, string>> = { on: `+${flag}`, off: `-${flag}` };
  return choice(`\`on\` or \`off\`, for \`${flag}\`.`, Object.keys(signs), {
    api: "cpu",
    option: "flags",
    token: true,
    codec: {
      encode: (state) => signs[state.trim()] ?? "",
      decode: (held) => Object.keys(signs).find((state) => splitList(held).includes(signs[state] ?? "")) ?? "",
    },
  });
}

/** The host cores that an affinity names, however it groups them. */
function hostCores(affinity: string): string {
  const cores = splitList(affinity).flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: Math.min(last - first + 1, 8192) }, (_, step) => first + step);
  });
  return [...new Set(cores)].sort((a, b) => a - b).join();
}

const cpu = {
  cores: amount("Cores in each socket.", { api: "cores", default: 1, serverDefault: 1 }),
  sockets: amount("Sockets.", { api: "sockets", default: 1, serverDefault: 1 }),
  type: word("The model. Options may follow it, as in `host,hidden=1`.", {
    api: "cpu",
    option: "cputype",
    default: "host",
    serverDefault: "kvm64",
    same: (a, b) => optionsCodec.encode(a) === optionsCodec.encode(b),
    codec: { ...optionsCodec, normalize: (text) => parseOptions("qemu", "cpu", text).cputype ?? "" },
  }),
  numa: toggle("Shows the guest a NUMA topology.", { api: "numa", default: false }),
  vcores: amount("How many of the cores are plugged in; 0 is all.", { api: "vcpus", default: 0 }),
  limit: fraction("The most host CPU time that it gets, in cores; 0 is no limit.", {
    api: "cpulimit",
    default: 0,
    serverDefault: 0,
    max: 128,
  }),
  units: amount("Its weight against other guests; 0 leaves it to Proxmox.", {
    api: "cpuunits",
    default: 0,
    max: 262_144,
  }),
  affinity: word("The host cores that it runs on, such as `0,4-7`. Only `root@pam` can set it.", {
    api: "affinity",
    default: "",
    codec: { encode: (cores) => splitList(cores).join(), decode: (held) => held, normalize: hostCores },
    check: matching(/^[\d\s,-]+$/, 'a list of cores and ranges, such as "0,4-7"'),
  }),
  flags: block("Flags to add or take away.", Object.fromEntries(FLAGS.split(" ").map((name) => [name, cpuFlag(name)]))),
} satisfies Fields;

function beforeCpuBlock(name: keyof typeof cpu): Field {
  const { default: implied, ...field } = cpu[name];
  return { ...field, implied, alias: true, deprecated: `Use cpu { ${name} = … }.` };
}

const smbiosText = (what: string, option: string): Field =>
  word(`The ${what}.`, { option, codec: { encode: (value) => value, decode: (held) => held } });

export const systemFields: Fields = {
  cpu: block("Its processors.", cpu),
  cores: beforeCpuBlock("cores"),
  sockets: beforeCpuBlock("sockets"),
  cpu_type: beforeCpuBlock("type"),
  numa: beforeCpuBlock("numa"),
  vcpus: beforeCpuBlock("vcores"),
  memory: count("Its memory, in MiB.", { api: "memory", option: "current", default: 512, serverDefault: 512, min: 16 }),
  balloon: count("The MiB that it keeps when the host runs short; 0 turns ballooning off.", {
    api: "balloon",
    default: 0,
  }),
  agent: word("1 or true if it runs the QEMU guest agent.", {
    api: "agent",
    option: "enabled",
    default: "0",
    serverDefault: "0",
    codec: switchCodec(["1", "0"]),
    check: switchFault,
  }),
  bios: choice("`seabios`, or `ovmf` for UEFI.", ["seabios", "ovmf"], {
    api: "bios",
    default: "seabios",
    serverDefault: "seabios",
  }),
  machine: word("The emulated board, such as `q35`.", { api: "machine", codec: machineCodec, echoed: true }),
  qemu_os: word("The guest's system, such as `l26` or `win11`.", {
    api: "ostype",
    serverDefault: "other",
    echoed: true,
  }),
  scsihw: choice(
    "The SCSI controller.",
    ["lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi"],
    { api: "scsihw", default: "lsi", serverDefault: "lsi" },
  ),
  boot: word("The boot order, such as `order=scsi0;net0`. If omitted, Proxmox keeps it.", {
    api: "boot",
    computed: true,
    sticky: true,
    codec: {
      ...optionsCodec,
      encode: (order) => optionsCodec.encode(order.replace(/\s+/g, "").replace(/;$/, "")),
      normalize: (held) => JSON.stringify(Object.entries(parseOptions("qemu", "boot", held)).sort()),
    },
    check: matching(
      /^\s*(?:(?:legacy=)?[acdn]{1,4}|order=[\w;\s]*|,)+\s*$/,
      'a boot order, such as "order=scsi0;net0"',
    ),
  }),
  bootdisk: word("The disk to boot from, beside a `boot` of letters such as `c`.", {
    api: "bootdisk",
    check: matching(/^\s*(?:(?:ide|sata|scsi|virtio)\d+)?\s*$/, 'a slot, such as "scsi0"'),
    computed: true,
    sticky: true,
  }),
  hotplug: word("What may be added while it runs; `0` is nothing.", {
    api: "hotplug",
    default: "network,disk,usb",
    serverDefault: "network,disk,usb",
    codec: {
      encode: (features) => splitList(features).join(),
      decode: (held) => held,
      normalize: hotplugCodec.normalize,
    },
    check: (features) =>
      hotplugFeatures(splitList(features).join())
        .map(matching(/^(?:network|disk|usb|cpu|memory|cloudinit)$/, "network, disk, usb, cpu, memory or cloudinit"))
        .find(Boolean),
  }),
  kvm: toggle("Uses hardware virtualisation.", { api: "kvm", default: true, serverDefault: true }),
  tablet: toggle("Adds a USB tablet for the console's pointer.", { api: "tablet", default: true, serverDefault: true }),
  args: word("Arguments added to QEMU's command line. Only `root@pam` can set them.", { api: "args" }),
  smbios: list(
    "What the firmware says of the machine.",
    {
      uuid: word("The UUID. If omitted, one is made and then kept.", {
        option: "uuid",
        computed: true,
        sticky: true,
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
    { api: "smbios1", echoed: true },
  ),
};
