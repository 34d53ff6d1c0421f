/** Every key of a container's configuration. */
import { isIP } from "node:net";
import {
  checked,
  diskSize,
  dnsName,
  ipv4,
  ipv4Config,
  ipv6,
  ipv6Config,
  listOf,
  macAddress,
  startupOrder,
  tagList,
  volumeId,
} from "../../core/formats.ts";
import {
  decimal,
  flag,
  integer,
  numbered,
  oneOf,
  only,
  type Params,
  required,
  text,
  typed,
} from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import type { Settings } from "../../guests/config.ts";

const MAX_VOLUMES = 256;
const MOUNT_OPTION = "(discard|lazytime|noatime|nodev|noexec|nosuid)";
const ID_RANGE = "[ug]:\\d+:\\d+:[1-9]\\d*";

const mountPath = required(
  checked((value) => !/\/\.\.?(\/|$)|^\.\.\//.test(value), "%s contains illegal character sequences"),
);
const volumeOptions = {
  volume: mountPath,
  size: diskSize,
  acl: flag,
  mountoptions: text({ pattern: new RegExp(`${MOUNT_OPTION}(;${MOUNT_OPTION})*`) }),
  idmap: only(9, text({ pattern: new RegExp(`passthrough|${ID_RANGE}(;${ID_RANGE})*`) })),
  ro: flag,
  quota: flag,
  replicate: flag,
  shared: flag,
};
const byVolume = { defaultKey: "volume" };

export const rootfs = properties(volumeOptions, byVolume);
export const mountPoint = properties(
  { ...volumeOptions, mp: mountPath, backup: flag, keepattrs: only(9, flag) },
  byVolume,
);
export const unused = properties({ volume: required(volumeId) }, byVolume);

const interfaceName = text({ pattern: /[\w.-]+/ });
export const card = properties({
  name: required(interfaceName),
  type: oneOf("veth"),
  bridge: interfaceName,
  hwaddr: macAddress,
  mtu: integer(64, 65535),
  ip: ipv4Config,
  gw: ipv4,
  ip6: ipv6Config,
  gw6: ipv6,
  firewall: flag,
  tag: integer(1, 4094),
  trunks: text({ pattern: /\d+(;\d+)*/ }),
  rate: decimal(),
  link_down: flag,
  "host-managed": only(9, flag),
});

export const device = properties(
  {
    path: checked(
      (value) => value.startsWith("/dev/") && !/\/\.\.?(\/|$)/.test(value),
      "%s is not a valid device path",
    ),
    mode: text({ pattern: /0[0-7]{3}/ }),
    uid: integer(0),
    gid: integer(0),
    "deny-write": flag,
  },
  { defaultKey: "path" },
);

export const features = properties({
  mount: text({ pattern: /[\w; ]+/ }),
  nesting: flag,
  keyctl: flag,
  fuse: flag,
  mknod: flag,
  force_rw_sys: flag,
});

/** Proxmox knows the zones of `zone.tab`, which has places and no aliases such as `Etc/UTC` or `US/Eastern`. */
const PLACE = /^(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Europe|Indian|Pacific)\/[A-Z]/;

function isTimeZone(name: string): boolean {
  try {
    return (
      /^(host|UTC)$/.test(name) || (PLACE.test(name) && Boolean(new Intl.DateTimeFormat("en", { timeZone: name })))
    );
  } catch {
    return false;
  }
}

export const OS_TYPES = "debian devuan ubuntu centos fedora opensuse archlinux alpine gentoo nixos unmanaged";

export const configKeys: Params = {
  arch: oneOf("amd64 i386 arm64 armhf riscv32 riscv64"),
  cmode: oneOf("shell console tty"),
  console: flag,
  cores: integer(1, 8192),
  cpulimit: decimal(0, 8192),
  cpuunits: integer(0, 500_000),
  debug: flag,
  description: text({ maxLength: 8192 }),
  entrypoint: only(9, text({ pattern: /[\P{Cc}\t]+/u })),
  env: only(9, text({ pattern: /\w+=[\P{Cc}\t]*(\0\w+=[\P{Cc}\t]*)*/u })),
  features,
  hookscript: volumeId,
  hostname: { ...dnsName, maxLength: 255 },
  lock: oneOf("backup create destroyed disk fstrim migrate mounted rollback snapshot snapshot-delete"),
  memory: integer(16),
  nameserver: listOf(
    checked((value) => isIP(value) > 0 && /^(fe80:|[^%]*$)/.test(value), "value does not look like a valid IP address"),
  ),
  onboot: flag,
  ostype: oneOf(OS_TYPES),
  protection: flag,
  rootfs,
  searchdomain: listOf(dnsName),
  startup: startupOrder,
  swap: integer(0),
  tags: tagList,
  template: flag,
  timezone: checked(isTimeZone, "invalid time zone '%s'"),
  tty: integer(0, 6),
  unprivileged: flag,
  ...numbered("net", 32, card),
  ...numbered("mp", MAX_VOLUMES, mountPoint),
  ...numbered("unused", MAX_VOLUMES, unused),
  ...numbered("dev", MAX_VOLUMES, device),
};

export const isMount = (key: string): boolean => /^(rootfs|mp\d+)$/.test(key);
export const isCard = (key: string): boolean => /^net\d+$/.test(key);
export const isUnused = (key: string): boolean => /^unused\d+$/.test(key);

export const MOUNT_KEYS = ["rootfs", ...Object.keys(numbered("mp", MAX_VOLUMES, flag))];
export const UNUSED_KEYS = Object.keys(configKeys).filter(isUnused);

/** The configuration keys among a request's parameters. */
export function settingsIn(raw: Readonly<Settings>): Settings {
  return Object.fromEntries(Object.entries(raw).filter(([key]) => Object.hasOwn(configKeys, key)));
}

/** A stored value with its JSON type. Raw `lxc.*` lines are stored as JSON under `lxc`. */
export function presentValue(key: string, value: string): unknown {
  if (key === "lxc") return JSON.parse(value);
  return key === "snaptime" ? Number(value) : typed(configKeys[key], value);
}

export function present(settings: Settings): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, presentValue(key, value)]));
}
