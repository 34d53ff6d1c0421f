import { AT_START, COMMON_KEYS, DRIVE, type KeyChange, type KeyFacts, LIVE, ROOT_AT_START } from "./key-facts.ts";

export function hotplugFeatures(text: string | undefined): string[] {
  if (text === "0") return [];
  return text === undefined || text === "1" ? ["network", "disk", "usb"] : text.split(/[,;\s]+/).filter(Boolean);
}

function withHotplug(feature: string): (change: KeyChange) => boolean {
  return ({ config }) => hotplugFeatures(config.hotplug).includes(feature);
}

const COLD_DISK_OPTIONS = ["aio", "cache", "discard", "iothread", "queues", "ssd", "ro", "vendor", "product"];

/** Every bus takes a new medium, and most of a disk's options. Only some take or give up a whole drive. */
function isDriveLive(plugs: boolean): (change: KeyChange) => boolean {
  return (change) => {
    const { before, after, unknown } = change;
    if (unknown) return false;
    if (before && after && (before.media === "cdrom" || before.file?.includes("cloudinit"))) return true;
    if (before && after && !change.changes("file")) return !change.changes(...COLD_DISK_OPTIONS);
    return plugs && withHotplug("disk")(change);
  };
}

function hostPath({ after }: KeyChange): string | false {
  const named = [after?.file, after?.["import-from"]].some((volume) => volume?.startsWith("/"));
  return named && "Use a volume on a storage instead of a host path";
}

function bus(plugs: boolean, busOptions: readonly string[]): KeyFacts {
  return {
    ...DRIVE,
    live: isDriveLive(plugs),
    rootOnly: hostPath,
    busOptions,
    hostBound: ({ file }) => file === "cdrom",
  };
}

function isCardLive(change: KeyChange): boolean {
  const replugged = change.changes("model", "macaddr", "queues", "mtu");
  return withHotplug("network")(change) || Boolean(change.before?.bridge && change.after?.bridge && !replugged);
}

/** It takes a guest system and a machine type that have a USB 3 controller. */
function isUsbLive(change: KeyChange): boolean {
  const { ostype = "", machine = "" } = change.config;
  const old = /-(?:[0-6]\.\d+|7\.0)\b/.test(machine);
  return withHotplug("usb")(change) && /^(?:l26|win(?:8|1\d))$/.test(ostype) && !old;
}

function isAgentLive({ before, after, changesOnly }: KeyChange): boolean {
  return Boolean(before && after) && changesOnly("fstrim_cloned_disks") && before?.enabled !== "0";
}

const MAPPING = "Use a resource mapping instead, which any user can be granted";
const CLOUD_INIT = { ...LIVE, cloudInit: true } as const;
const HOST_DEVICE = { device: true, main: "host" } as const;

/** A `#` stands for the number of a slot. */
export const VM_KEYS = {
  ...COMMON_KEYS,
  acpi: AT_START,
  affinity: ROOT_AT_START,
  agent: {
    live: isAgentLive,
    rootOnly: false,
    main: "enabled",
    required: { enabled: "0" },
    // The oldest name is the one that both 8 and 9 accept.
    aliases: { "freeze-fs": "freeze-fs-on-backup", "guest-fsfreeze": "freeze-fs-on-backup" },
  },
  "allow-ksm": AT_START,
  "amd-sev": { ...ROOT_AT_START, device: true, main: "type", needs: { oneOf: ["type"], words: "a type" } },
  arch: ROOT_AT_START,
  args: { ...ROOT_AT_START, freeText: true },
  "audio#": { ...AT_START, slots: 1, device: true },
  autostart: AT_START,
  balloon: {
    live: ({ config, next, unknown }) => !unknown && (config.balloon === "0") === (next === "0"),
    rootOnly: false,
  },
  bios: AT_START,
  boot: { ...AT_START, main: "legacy" },
  bootdisk: AT_START,
  cicustom: CLOUD_INIT,
  cipassword: CLOUD_INIT,
  citype: CLOUD_INIT,
  ciupgrade: CLOUD_INIT,
  ciuser: CLOUD_INIT,
  cores: AT_START,
  cpu: { ...AT_START, main: "cputype", required: { cputype: "kvm64" } },
  "efidisk#": {
    ...DRIVE,
    live: false,
    rootOnly: hostPath,
    slots: 1,
    system: true,
    kept: ["file", "efitype", "pre-enrolled-keys", "ms-cert"],
    builtIn: ["efitype", "pre-enrolled-keys"],
  },
  freeze: AT_START,
  "hostpci#": {
    ...HOST_DEVICE,
    live: false,
    rootOnly: ({ before, after }) => [before, after].some((side) => side?.host || side?.romfile) && MAPPING,
    slots: 16,
    hostBound: true,
    needs: { oneOf: ["host", "mapping"], words: "a host address or a mapping" },
  },
  hotplug: {
    live: ({ config, next, unknown }) => !unknown && !/cpu|memory/.test(`${config.hotplug} ${next}`),
    rootOnly: false,
  },
  hugepages: ROOT_AT_START,
  "ide#": { ...bus(false, ["ssd", "wwn", "model"]), slots: 4 },
  "intel-tdx": { ...ROOT_AT_START, device: true, main: "type" },
  "ipconfig#": { ...CLOUD_INIT, slots: 32 },
  ivshmem: { ...ROOT_AT_START, device: true, hostBound: true, needs: { oneOf: ["size"], words: "a size" } },
  keephugepages: ROOT_AT_START,
  keyboard: AT_START,
  kvm: AT_START,
  localtime: AT_START,
  machine: { ...AT_START, main: "type" },
  memory: { live: withHotplug("memory"), rootOnly: false, main: "current" },
  migrate_downtime: LIVE,
  migrate_speed: LIVE,
  name: LIVE,
  nameserver: CLOUD_INIT,
  // With no bridge, a card would fall back to user-mode NAT.
  "net#": { live: isCardLive, rootOnly: false, slots: 32, device: true, main: "model", kept: ["macaddr", "bridge"] },
  numa: AT_START,
  "numa#": { ...AT_START, slots: 8, device: true, needs: { oneOf: ["cpus"], words: "its CPUs" } },
  ostype: AT_START,
  "parallel#": {
    ...ROOT_AT_START,
    slots: 3,
    device: true,
    hostBound: true,
    main: "device",
    needs: { oneOf: ["device"], words: "a host device" },
  },
  reboot: AT_START,
  "rng#": { ...AT_START, slots: 1, device: true, main: "source" },
  "sata#": { ...bus(false, ["ssd", "wwn"]), slots: 6 },
  "scsi#": { ...bus(true, ["iothread", "ro", "ssd", "wwn", "queues", "scsiblock", "vendor", "product"]), slots: 31 },
  scsihw: AT_START,
  searchdomain: CLOUD_INIT,
  "serial#": {
    live: false,
    rootOnly: ({ before, after }) => [before, after].some((side) => side?.device?.startsWith("/")) && "Use a socket",
    hostBound: ({ device }) => device !== "socket",
    slots: 4,
    device: true,
    main: "device",
  },
  shares: LIVE,
  smbios1: { ...AT_START, identifies: true, kept: ["uuid"] },
  smp: AT_START,
  sockets: AT_START,
  spice_enhancements: ROOT_AT_START,
  sshkeys: { ...CLOUD_INIT, freeText: true },
  startdate: AT_START,
  tablet: { live: withHotplug("usb"), rootOnly: false },
  tdf: AT_START,
  "tpmstate#": {
    ...DRIVE,
    live: false,
    rootOnly: hostPath,
    slots: 1,
    system: true,
    kept: ["file", "version"],
    builtIn: ["version"],
  },
  "usb#": {
    ...HOST_DEVICE,
    live: isUsbLive,
    rootOnly: ({ before, after }) => [before, after].some((side) => side?.host && side.host !== "spice") && MAPPING,
    slots: 14,
    hostBound: ({ host }) => host !== "spice",
    needs: { oneOf: ["host", "mapping"], words: "a host device or a mapping" },
  },
  vcpus: { live: withHotplug("cpu"), rootOnly: false },
  vga: { ...AT_START, main: "type" },
  "virtio#": { ...bus(true, ["iothread", "ro"]), slots: 16 },
  "virtiofs#": {
    ...AT_START,
    slots: 10,
    device: true,
    main: "dirid",
    hostBound: true,
    needs: { oneOf: ["dirid"], words: "a directory mapping" },
  },
  vmgenid: { ...ROOT_AT_START, permanent: true, identifies: true },
  vmstatestorage: LIVE,
  watchdog: { ...AT_START, device: true, main: "model" },
} as const satisfies Record<string, KeyFacts>;
