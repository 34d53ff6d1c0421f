import {
  bootOrder,
  family,
  type GuestKind,
  isDrive,
  parseDrive,
  parseOptions,
} from "../../pve/formats/guest-config.ts";
import { splitList } from "../../schema/codecs.ts";
import type { Guest } from "../guest.ts";
import { isCloudInitKey } from "./cloud-init.ts";

const COMMON = ["description", "tags", "onboot", "startup", "protection", "hookscript", "cpulimit", "cpuunits"];
const ALWAYS_LIVE = {
  qemu: [...COMMON, "name", "shares", "migrate_downtime", "migrate_speed", "vmstatestorage"],
  lxc: [...COMMON, "hostname", "cores", "memory", "swap"],
};

/** Whether a change of the key can never be left pending. */
export function isAlwaysLive(kind: GuestKind, key: string): boolean {
  return ALWAYS_LIVE[kind].includes(key) || (kind === "qemu" && isCloudInitKey(key));
}

const COLD_DISK_OPTIONS = ["aio", "cache", "discard", "iothread", "queues", "ssd", "ro", "vendor", "product"];
const REPLUGGED_NIC_OPTIONS = ["model", "macaddr", "queues", "mtu"];

/**
 * Whether a running guest is expected to take a change at once. It serves the plan's announcement only:
 * apply asks the server what is pending. `unknown` names the sub-options that are not known yet; none if it is all.
 */
export function isLive(guest: Guest, key: string, next: string | undefined, unknown?: readonly string[]): boolean {
  const { kind, config, pending } = guest;
  const before = key in pending ? (pending[key] ?? undefined) : config[key];
  if (isAlwaysLive(kind, key) || (next === before && !unknown)) return true;
  if (kind === "lxc") return family(key) === "net" || (["mp", "dev"].includes(family(key)) && before === undefined);

  const features = hotplugFeatures("hotplug" in pending ? (pending.hotplug ?? undefined) : config.hotplug);
  const [old, now] = [parseOptions(kind, key, before), parseOptions(kind, key, next)];
  const changed = Object.keys({ ...old, ...now }).filter((name) => old[name] !== now[name]);
  changed.push(...(unknown ?? []));
  const opaque = unknown?.length === 0;
  if (opaque && (isDrive(key) || ["balloon", "hotplug"].includes(key))) return false;
  const edited = before !== undefined && next !== undefined && !opaque;
  if (isDrive(key)) {
    if (edited && parseDrive(kind, key, before).media !== "disk") return true;
    if (edited && old.file === now.file) return !changed.some((name) => COLD_DISK_OPTIONS.includes(name));
    return features.includes("disk") && ["scsi", "virtio"].includes(family(key)) && !isUnplugRefused(guest, key);
  }
  switch (family(key)) {
    case "net":
      return features.includes("network") || (edited && !changed.some((name) => REPLUGGED_NIC_OPTIONS.includes(name)));
    case "usb":
      return features.includes("usb") && /^(?:l26|win(?:8|1\d))$/.test(config.ostype ?? "");
    case "tablet":
      return features.includes("usb");
    case "vcpus":
      return features.includes("cpu");
    case "memory":
      return features.includes("memory");
    case "balloon":
      return (before === "0") === (next === "0");
    case "agent":
      return edited && changed.every((name) => name === "fstrim_cloned_disks");
    case "hotplug":
      return ["cpu", "memory"].every((name) => features.includes(name) === hotplugFeatures(next).includes(name));
    default:
      return false;
  }
}

/** The server does not leave the removal of a boot disk pending: it fails the call. */
export function isUnplugRefused(guest: Guest, key: string): boolean {
  const text = guest.config[key];
  if (guest.kind !== "qemu" || text === undefined || !["scsi", "virtio"].includes(family(key))) return false;
  const boot = "boot" in guest.pending ? (guest.pending.boot ?? "") : (guest.config.boot ?? "");
  return bootOrder({ ...guest.config, boot }).includes(key);
}

export function hotplugFeatures(text: string | undefined): string[] {
  if (text === "0") return [];
  return text === undefined || text === "1" ? ["network", "disk", "usb"] : splitList(text);
}
