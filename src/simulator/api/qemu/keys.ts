/** Every key of a VM's configuration. */
import { fail } from "../../core/errors.ts";
import {
  address,
  bridgeId,
  checked,
  configId,
  dnsName,
  ipv4,
  ipv4Config,
  ipv6,
  ipv6Config,
  listOf,
  macAddress,
  startupOrder,
  storageId,
  tagList,
  urlEncoded,
  volumeId,
} from "../../core/formats.ts";
import {
  decimal,
  flag,
  integer,
  numbered,
  oneOf,
  only,
  type Param,
  type Params,
  required,
  text,
  typed,
} from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { splitList, truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import { cpu } from "./cpu.ts";
import { driveKeys, isDrive, unusedKeys } from "./drives.ts";

const UUID = "[a-fA-F0-9]{8}(-[a-fA-F0-9]{4}){3}-[a-fA-F0-9]{12}";
const PCI_ID = "([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\\.[a-f0-9])?";
const MODELS =
  "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3";
export const MASK = "**********";

const ranges = text({ pattern: /\d+(-\d+)?(;\d+(-\d+)?)*/ });
const each = (names: string, param: Param): Params => Object.fromEntries(names.split(" ").map((name) => [name, param]));

export const card = properties(
  {
    model: required(oneOf(MODELS)),
    macaddr: macAddress,
    bridge: bridgeId,
    firewall: flag,
    link_down: flag,
    mtu: integer(1, 65520),
    queues: integer(0, 64),
    rate: decimal(0),
    tag: integer(1, 4094),
    trunks: ranges,
  },
  { defaultKey: "model", pair: { key: "model", value: "macaddr", names: MODELS.split(" ") } },
);

export const agent = properties(
  {
    enabled: required(flag),
    "freeze-fs": only(9, flag),
    "freeze-fs-on-backup": flag,
    "guest-fsfreeze": only(9, flag),
    fstrim_cloned_disks: flag,
    type: oneOf("virtio isa"),
  },
  { defaultKey: "enabled" },
);

export const machine = properties(
  {
    type: text({
      maxLength: 40,
      pattern: /pc|q35|pc(-i440fx|-q35)?-\d+(\.\d+)+(\+pve\d+)?(\.pxe)?|virt(-\d+(\.\d+)+)?(\+pve\d+)?/,
    }),
    viommu: oneOf("intel virtio"),
    "aw-bits": only(9, decimal(32, 64)),
    ...each("enable-s3 enable-s4", flag),
  },
  { defaultKey: "type" },
);

export const memory = properties({ current: required(integer(16)) }, { defaultKey: "current" });
export const ipconfig = properties({
  ip: ipv4Config,
  gw: { ...ipv4, requires: "ip" },
  ip6: ipv6Config,
  gw6: { ...ipv6, requires: "ip6" },
});
export const cicustom = properties(each("meta network user vendor", volumeId));
export const numaNode = properties({
  cpus: required(ranges),
  hostnodes: ranges,
  memory: decimal(),
  policy: oneOf("preferred bind interleave"),
});

export const smbios = properties({
  uuid: text({ pattern: new RegExp(UUID) }),
  ...each("version serial manufacturer product sku family", text({ pattern: /[A-Za-z0-9+/]+={0,2}/ })),
  base64: flag,
});

export const vga = properties(
  {
    type: oneOf("cirrus qxl qxl2 qxl3 qxl4 none serial0 serial1 serial2 serial3 std virtio virtio-gl vmware"),
    memory: integer(4, 512),
    clipboard: oneOf("vnc"),
  },
  { defaultKey: "type" },
);

export const usb = properties(
  { host: text({ pattern: /(0x)?[\da-f]{4}:(0x)?[\da-f]{4}|\d+-\d+(\.\d+)*|spice/i }), mapping: configId, usb3: flag },
  { defaultKey: "host" },
);

export const hostpci = properties(
  {
    host: text({ pattern: new RegExp(`${PCI_ID}(;${PCI_ID})*`) }),
    mapping: configId,
    romfile: text({ pattern: /[^,;]+/ }),
    mdev: text({ pattern: /[^/.:]+/ }),
    driver: only(9, oneOf("vfio keep")),
    ...each("rombar pcie x-vga legacy-igd", flag),
    ...each("vendor-id device-id sub-vendor-id sub-device-id", text({ pattern: /0x[0-9a-fA-F]{4}/ })),
  },
  { defaultKey: "host" },
);

export const rng = properties(
  { source: required(oneOf("/dev/urandom /dev/random /dev/hwrng")), max_bytes: integer(), period: integer() },
  { defaultKey: "source" },
);

export const virtiofs = properties(
  {
    dirid: required(configId),
    cache: oneOf("auto always metadata never"),
    ...each("direct-io expose-acl expose-xattr", flag),
  },
  { defaultKey: "dirid" },
);

const isBootable = (key: string): boolean =>
  /^(ide|sata|scsi|virtio|net|usb|hostpci)\d+$/.test(key) && Object.hasOwn(configKeys, key);
const boot = properties(
  { legacy: text({ pattern: /[acdn]{1,4}/ }), order: listOf(checked(isBootable, "invalid boot device '%s'")) },
  { defaultKey: "legacy" },
);

export function hotplugFeatures(value = "1"): string[] {
  const features = value === "0" ? [] : splitList(value === "1" ? "network,disk,usb" : value);
  const unknown = features.find((feature) => !/^(network|disk|cpu|memory|usb|cloudinit)$/.test(feature));
  return unknown === undefined ? features : fail(`invalid hotplug feature '${unknown}'`);
}

function isCpuSet(value: string): boolean {
  return value.split(",").every((part) => {
    const [, first, last = first] = /^\s*(\d+)(?:-(\d+))?\s*$/.exec(part) ?? [];
    return value === "" || Number(last) >= Number(first);
  });
}

export const cloudInitKeys: Params = {
  cicustom,
  cipassword: text(),
  citype: oneOf("configdrive2 nocloud opennebula"),
  ciupgrade: flag,
  ciuser: text(),
  nameserver: listOf(address),
  searchdomain: text(),
  sshkeys: urlEncoded,
  ...numbered("ipconfig", 32, ipconfig),
};

export const configKeys: Params = {
  ...each("acpi autostart freeze keephugepages kvm localtime numa onboot protection reboot tablet tdf template", flag),
  ...each("cores smp sockets vcpus", integer(1)),
  affinity: checked(isCpuSet, "unable to parse cpuset option"),
  agent,
  "allow-ksm": only(9, flag),
  "amd-sev": properties(
    { type: required(oneOf("std es snp")), ...each("no-debug no-key-sharing allow-smt kernel-hashes", flag) },
    { defaultKey: "type" },
  ),
  arch: oneOf("x86_64 aarch64"),
  args: text(),
  audio0: properties({ device: required(oneOf("ich9-intel-hda intel-hda AC97")), driver: oneOf("spice none") }),
  balloon: integer(0),
  bios: oneOf("seabios ovmf"),
  boot,
  bootdisk: text({
    format: checked(isDrive, "invalid boot disk '%s'").format,
    pattern: /(ide|sata|scsi|virtio)\d+/,
  }),
  cdrom: text({ format: driveKeys.ide2?.format }),
  cpu,
  cpulimit: decimal(0, 128),
  cpuunits: integer(1, 262_144),
  description: text({ maxLength: 8192 }),
  hookscript: volumeId,
  hotplug: text({ format: (value) => void hotplugFeatures(value) }),
  hugepages: oneOf("any 2 1024"),
  "intel-tdx": only(
    9,
    properties(
      { type: required(oneOf("tdx")), attestation: required(flag), "vsock-cid": integer(2), "vsock-port": integer(0) },
      { defaultKey: "type" },
    ),
  ),
  ivshmem: properties({ size: required(integer(1)), name: text({ pattern: /[a-zA-Z0-9-]+/ }) }),
  keyboard: oneOf("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
  lock: oneOf("backup clone create migrate rollback snapshot snapshot-delete suspending suspended"),
  machine,
  memory,
  migrate_downtime: decimal(0),
  migrate_speed: integer(0),
  name: dnsName,
  ostype: oneOf("other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris"),
  rng0: rng,
  scsihw: oneOf("lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi"),
  shares: integer(0, 50_000),
  smbios1: { ...smbios, maxLength: 512 },
  spice_enhancements: properties({ foldersharing: flag, videostreaming: oneOf("off all filter") }),
  startdate: text({ pattern: /now|\d{4}-\d{1,2}-\d{1,2}(T\d{1,2}:\d{1,2}:\d{1,2})?/ }),
  startup: startupOrder,
  tags: tagList,
  vga,
  vmgenid: text({ pattern: new RegExp(`${UUID}|[01]`) }),
  vmstatestorage: storageId,
  watchdog: properties(
    { model: oneOf("i6300esb ib700"), action: oneOf("reset shutdown poweroff pause debug none") },
    { defaultKey: "model" },
  ),
  ...cloudInitKeys,
  ...driveKeys,
  ...unusedKeys,
  ...numbered("net", 32, card),
  ...numbered("numa", 8, numaNode),
  ...numbered("usb", 14, usb),
  ...numbered("hostpci", 16, hostpci),
  ...numbered("virtiofs", 10, virtiofs),
  ...numbered("serial", 4, text({ pattern: /\/dev\/[^,]+|socket/ })),
  ...numbered("parallel", 3, text({ pattern: /\/dev\/parport\d+|\/dev\/usb\/lp\d+/ })),
};

/** Keys that only the server writes, though a request may delete them. */
export const INTERNAL_KEYS = /^(meta|parent|snaptime|vmstate|runningmachine|runningcpu|running-nets-host-mtu)$/;

export const isCard = (key: string): boolean => /^net\d+$/.test(key);
export const isWindows = (ostype: string | undefined): boolean => ostype?.startsWith("w") === true;
export const hasAgent = (settings: Readonly<Settings>): boolean => truthy(agent.parse(settings.agent).enabled);
export const hasVirtiofs = (settings: Readonly<Settings>): boolean =>
  Object.keys(settings).some((key) => /^virtiofs\d/.test(key));
export const memoryMiB = (value: string | undefined): number => Number(memory.parse(value).current ?? 512);
export const maxCpus = ({ sockets, cores }: Readonly<Settings>): number => Number(sockets ?? 1) * Number(cores ?? 1);

export function cardKeys(settings: Readonly<Settings>): string[] {
  return Object.keys(settings)
    .filter(isCard)
    .sort((a, b) => Number(a.slice(3)) - Number(b.slice(3)));
}

/** The configuration keys among a request's parameters, with `cdrom` as `ide2`. */
export function settingsIn(raw: Readonly<Settings>): Settings {
  const { cdrom, ...settings } = Object.fromEntries(
    Object.entries(raw).filter(([key]) => Object.hasOwn(configKeys, key)),
  );
  if (cdrom) settings.ide2 = cdrom.includes("media=") ? cdrom : `${cdrom},media=cdrom`;
  if (settings.cpuunits) settings.cpuunits = String(Math.min(Number(settings.cpuunits), 10_000));
  return settings;
}

/** A value as it reads back from the file. */
export function stored(key: string, value: string): string {
  if (key === "description") return value === "0" ? "" : value.trimEnd();
  const refuse = (problem: string): never => fail(`unable to parse value of '${key}' - ${problem}`);
  if (/[\r\n]/.test(value)) refuse("property contains a line feed");
  const { type, format } = configKeys[key] ?? {};
  if ((type === "integer" || type === "number") && !/^\d+(\.\d+)?$/.test(value))
    refuse(`type check ('${type}') failed - got '${value}'`);
  if (type === "integer") return String(Number(value));
  return (format ? value : value.replace(/^"(.*)"$/, "$1")).trim() || " ";
}

/** A stored value with its JSON type. */
export function presentValue(key: string, value: string): unknown {
  if (key === "cipassword") return MASK;
  return key === "snaptime" ? Number(value) : typed(configKeys[key], value);
}

export function present(settings: Settings): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, presentValue(key, value)]));
}
