/** The devices that every node pretends to have, and the mappings by which guests refer to them. */
import { errorText, fail } from "../core/errors.ts";
import { nodeName } from "../core/formats.ts";
import { integer, required, text } from "../core/params.ts";
import { type Options, properties } from "../core/properties.ts";
import { type Section, SectionFile } from "../core/section-file.ts";
import { type Cluster, slice } from "./cluster.ts";

export type MappingKind = "dir" | "pci" | "usb";

function pciDevice(id: string, kind: string, ids: string, iommugroup: number, vendor: string, name: string) {
  const [vendorId, device, subsystemVendor, subsystemDevice] = ids.split(/[: ]/).map((hex) => `0x${hex}`);
  return {
    ...{ id, class: `0x${kind}`, vendor: vendorId, device, iommugroup, vendor_name: vendor, device_name: name },
    ...{ subsystem_vendor: subsystemVendor, subsystem_device: subsystemDevice, subsystem_vendor_name: vendor },
  };
}

export const PCI_DEVICES: readonly (ReturnType<typeof pciDevice> & { mdev?: 1 })[] = [
  pciDevice("0000:00:00.0", "060000", "8086:3e30 8086:7270", 0, "Intel Corporation", "Host Bridge"),
  {
    ...pciDevice("0000:00:02.0", "030000", "8086:3e92 8086:2212", 1, "Intel Corporation", "UHD Graphics 630"),
    mdev: 1,
  },
  pciDevice("0000:01:00.0", "030000", "10de:2204 10de:1454", 2, "NVIDIA Corporation", "GA102 [GeForce RTX 3090]"),
  pciDevice("0000:01:00.1", "040300", "10de:1aef 10de:1454", 2, "NVIDIA Corporation", "GA102 Audio Controller"),
  pciDevice("0000:02:00.0", "020000", "8086:1533 8086:0001", 3, "Intel Corporation", "I210 Gigabit Network Connection"),
];

export const USB_DEVICES = [
  { busnum: 1, devnum: 2, port: 0, level: 1, usbpath: "1", class: 0, speed: "12", vendid: "1050", prodid: "0407" },
  { busnum: 1, devnum: 3, port: 1, level: 1, usbpath: "2", class: 0, speed: "480", vendid: "0781", prodid: "5581" },
];

const node = required(nodeName);
const deviceId = text({ pattern: /[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}/ });
const description = text({ maxLength: 4096 });
const PCI_ADDRESS = "[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(?:.[a-f0-9])?";

function checkDirectory(path: string): void {
  if (/^\/[^;,=()]+/.test(path)) return;
  fail("Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()");
}

/** The format of one entry of a mapping's `map`. */
export const MAP_ENTRIES = {
  dir: properties({ node, path: required(text({ format: checkDirectory })) }),
  pci: properties({
    node,
    description,
    id: required(deviceId),
    "subsystem-id": deviceId,
    iommugroup: integer(),
    path: required(text({ pattern: new RegExp(`(?:${PCI_ADDRESS};)*${PCI_ADDRESS}`) })),
  }),
  usb: properties({ node, description, id: required(deviceId), path: text({ pattern: /\d+-\d+(\.\d+)*/ }) }),
};

export const mappings = slice(
  (): Record<MappingKind, SectionFile> => ({ dir: new SectionFile(), pci: new SectionFile(), usb: new SectionFile() }),
);

export function mapEntries(kind: MappingKind, { map = [] }: Section): Options[] {
  return [map].flat().map((entry) => MAP_ENTRIES[kind].parse(String(entry)));
}

/** A mapping's entries for one node. Undefined if there is no such mapping. */
export function mappingOnNode(cluster: Cluster, kind: MappingKind, id: string, name: string): Options[] | undefined {
  const mapping = mappings(cluster)[kind].get(id);
  return mapping && mapEntries(kind, mapping).filter((entry) => entry.node === name);
}

function assertPci(id: string, entry: Options, mapping: Section): void {
  for (const [index, given] of (entry.path ?? "").split(";").entries()) {
    const path = given.includes(".") ? given : `${given}.0`;
    const found = PCI_DEVICES.find((device) => device.id === path) ?? fail(`pci device '${path}' not found`);
    const configured: Options = { ...entry, mdev: String(mapping.mdev ?? 0) };
    const expected = {
      id: `${found.vendor}:${found.device}`,
      ...(index === 0 && { iommugroup: found.iommugroup }),
      mdev: found.mdev ?? 0,
      "subsystem-id": `${found.subsystem_vendor}:${found.subsystem_device}`,
    };
    for (const [key, value] of Object.entries(expected)) {
      const real = String(value).replaceAll("0x", "");
      const held = configured[key] ?? fail(`missing expected property '${key}' for device '${path}'`);
      if (real !== held) fail(`'${key}' does not match for '${id}' (${real} != ${held})`);
    }
  }
}

function assertUsb(id: string, entry: Options): void {
  const devices = USB_DEVICES.map((each) => ({
    id: `${each.vendid}:${each.prodid}`,
    path: `${each.busnum}-${each.usbpath}`,
  }));
  const by = entry.path ? "path" : "id";
  const found = devices.find((device) => device[by] === entry[by]) ?? fail(`usb device '${entry[by]}' not found`);
  if (found.id !== entry.id) fail(`'id' does not match for '${id}' (${found.id} != ${entry.id})`);
}

/** Fails unless an entry fits the node's hardware. Every directory exists, except Debian's `/nonexistent`. */
export function assertEntryFits(kind: MappingKind, id: string, entry: Options, mapping: Section): void {
  if (kind === "pci") assertPci(id, entry, mapping);
  else if (kind === "usb") assertUsb(id, entry);
  else if (/^\/nonexistent(\/|$)/.test(entry.path ?? "")) fail(`Path ${entry.path} does not exist`);
}

const AT_START = {
  dir: { missing: "Directory ID %s does not exist.", invalid: "directory mapping invalid" },
  pci: {
    missing: "PCI device mapping not found for '%s'",
    invalid: "PCI device mapping invalid (hardware probably changed)",
  },
  usb: { missing: "USB device mapping not found for '%s'", invalid: "USB Mapping invalid (hardware probably changed)" },
};

/** Fails unless a VM on that node can start with the mapping. */
export function assertMappingUsable(cluster: Cluster, kind: MappingKind, id: string, name: string): void {
  const missing = AT_START[kind].missing.replace("%s", id);
  const mapping = mappings(cluster)[kind].get(id) ?? fail(missing);
  const entries = mappingOnNode(cluster, kind, id, name) ?? [];
  if (entries.length === 0) fail(kind === "dir" ? `No directory mapping for node ${name}.` : missing);
  if (kind === "usb" && entries.length > 1) fail("More than one USB mapping per host not supported");
  try {
    for (const entry of entries) assertEntryFits(kind, id, entry, mapping);
  } catch (error) {
    fail(`${AT_START[kind].invalid}: ${errorText(error).trimEnd()}`);
  }
}

const HOST_DEVICES =
  /^\/dev\/(null|zero|full|u?random|fuse|kvm|kfd|kmsg|ppp|net\/tun|sd[a-h]\d*|(tty|nvme|loop|video|nvidia|apex|hidraw|vhost).*|(dri|bus|serial|disk|mapper|zvol|snd|input|vfio)\/.+)$/;

/** Whether a simulated node has this device file. It has the usual ones. */
export const isHostDevice = (path: string): boolean => HOST_DEVICES.test(path);
