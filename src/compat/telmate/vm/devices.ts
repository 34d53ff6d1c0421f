import { type Guest, optionsOf } from "../../../guest/guest.ts";
import type { OptionsWish } from "../../../guest/wishes.ts";
import { matching } from "../../../objects/matching.ts";
import { macFault } from "../../../resources/guests/checks.ts";
import type { Codec } from "../../../schema/attributes.ts";
import { caselessCodec } from "../../../schema/codecs.ts";
import { numberIfKnown, type Path, type Value, type Values } from "../../../schema/values.ts";
import { lowerMacCodec } from "../guest/codecs.ts";
import { numberOf, slotsOf } from "../guest/common.ts";
import {
  amount,
  block,
  choice,
  count,
  type DeviceSpec,
  type Field,
  type Fields,
  fraction,
  list,
  slotBlocks,
  slotOn,
  toggle,
  unordered,
  word,
} from "../guest/declare.ts";
import type { Positional } from "../guest/slots.ts";

/** A device whose block gives its number as `id`. */
export const byId =
  (prefix: string, spec: Omit<DeviceSpec, "slot"> = {}) =>
  (item: Value): DeviceSpec => {
    const id = numberIfKnown(item, "id");
    return { ...spec, slot: id === undefined ? undefined : `${prefix}${id}` };
  };

const id = (max: number): Field => count("Its slot's number.", { required: true, max });

export const vlanCodec: Codec<number> = { encode: (tag) => (tag > 0 ? String(tag) : ""), decode: Number };

/** 2.9's word for a MAC address that follows from the VMID and the slot. */
export const REPEATABLE = "REPEATABLE";

const network = list(
  "Its network cards.",
  {
    id: count("Its slot's number. By default, its place in the list.", { max: 31 }),
    model: word("Its model, such as `virtio` or `e1000`.", {
      option: "model",
      required: true,
      codec: { ...caselessCodec, encode: (model) => model.trim().toLowerCase() },
    }),
    bridge: word("Its bridge, or `nat` for QEMU's own NAT.", {
      option: "bridge",
      default: "nat",
      codec: { encode: (bridge) => bridge.trim().replace(/^nat$/, ""), decode: (held) => held || "nat" },
    }),
    macaddr: word("Its MAC address. If omitted, one is made and then kept.", {
      option: "macaddr",
      computed: true,
      sticky: true,
      codec: lowerMacCodec,
      check: (mac) => (mac.toUpperCase() === REPEATABLE ? undefined : macFault(mac)),
    }),
    tag: count("Its VLAN; 0 or -1 is none.", { option: "tag", codec: vlanCodec, min: -1, max: 4094 }),
    firewall: toggle("Puts it behind the firewall.", { option: "firewall", default: false }),
    link_down: toggle("Disconnects it.", { option: "link_down", default: false }),
    mtu: amount("Its MTU; 1 takes the bridge's. VirtIO only.", { option: "mtu", max: 65520 }),
    queues: amount("The number of packet queues. VirtIO only.", { option: "queues", max: 64 }),
    rate: fraction("Its speed limit, in MB/s.", { option: "rate" }),
  },
  { maxItems: 32, device: byId("net") },
);

export const positionalCards: Positional = {
  list: "network",
  attribute: "id",
  bus: () => "net",
  marks: ["bridge", "tag"],
  companion: "ipconfig",
};

const pciId = (what: string, option: string): Field =>
  word(`The ${what} ID that the guest sees.`, {
    option,
    default: "",
    codec: {
      encode: (hex) =>
        hex
          .trim()
          .toLowerCase()
          .replace(/^(?:0x)?(?=.)/, "0x"),
      decode: (held) => held,
      normalize: (held) => held.toLowerCase(),
    },
    check: matching(/^(?:0x)?[0-9a-f]{4}$/i, "4 hex digits"),
  });

const pciOptions: Fields = {
  pcie: toggle("Attaches it as PCI Express.", { option: "pcie" }),
  primary_gpu: toggle("Makes it the primary graphics card.", { option: "x-vga", default: false }),
  rombar: toggle("Shows its ROM.", { option: "rombar", default: true, serverDefault: true }),
  mdev: word("The type of mediated device.", { option: "mdev", default: "" }),
  vendor_id: pciId("vendor", "vendor-id"),
  device_id: pciId("device", "device-id"),
  sub_vendor_id: pciId("subsystem vendor", "sub-vendor-id"),
  sub_device_id: pciId("subsystem device", "sub-device-id"),
};

const mappingId = word("A cluster-wide mapping.", { option: "mapping" });
const rawId = word("Its address on the host. Only `root@pam` can set it.", { option: "host" });
const required = (field: Field): Field => ({ ...field, required: true });
const inSlot = { device: (_: Value, path: Path): DeviceSpec => ({ slot: slotOn(path).replace(/^pci/, "hostpci") }) };

const pci: Fields = {
  pci: list(
    "The host's PCI devices, as a list.",
    { id: id(15), mapping_id: mappingId, raw_id: rawId, ...pciOptions },
    { maxItems: 16, device: byId("hostpci") },
  ),
  pcis: block(
    "The host's PCI devices, by slot.",
    slotBlocks(
      "pci",
      15,
      block("What the slot holds: one of these.", {
        mapping: block("A mapped device.", { mapping_id: required(mappingId), ...pciOptions }, inSlot),
        raw: block("A device by its address.", { raw_id: required(rawId), ...pciOptions }, inSlot),
      }),
    ),
  ),
  hostpci: list(
    "The host's PCI devices, as in 2.9. Each takes the slot of its place in the list.",
    {
      host: required(rawId),
      pcie: count("1 attaches it as PCI Express.", { option: "pcie", serverDefault: 0, max: 1 }),
      rombar: count("1 shows its ROM. Off if omitted.", { option: "rombar", serverDefault: 1, implied: 0, max: 1 }),
    },
    { maxItems: 16, deprecated: "Use pci.", device: (_, path) => ({ slot: `hostpci${path.at(-1)}` }) },
  ),
};

const usbHost = (description: string, shape: RegExp, example: string): Field =>
  word(`${description} Only \`root@pam\` can set it.`, {
    option: "host",
    codec: { encode: (host) => host.trim(), decode: (held) => (shape.test(held) ? held : "") },
    check: matching(shape, example),
  });

const usbDevice = usbHost("Its vendor and product.", /^(?:0x)?\w{4}:(?:0x)?\w{4}$/, 'a device ID, such as "046d:c52b"');
const usbPort = usbHost("Its bus and port.", /^\d+-\d+(?:\.\d+)*$/, 'a port, such as "1-4"');
const usb3 = toggle("Uses a USB 3 controller.", { option: "usb3", default: false });

/** A USB block that names no device is a SPICE port. */
function orSpice(wish: OptionsWish): OptionsWish {
  const { host, mapping } = wish.options;
  return host?.value || mapping?.value ? wish : { ...wish, options: { ...wish.options, host: { value: "spice" } } };
}

const usbSlot = { device: (_: Value, path: Path): DeviceSpec => ({ slot: slotOn(path), refine: orSpice }) };

const usb: Fields = {
  usb: list(
    "The host's USB devices, as a list. One that names none is a SPICE port.",
    {
      id: id(4),
      device_id: usbDevice,
      port_id: usbPort,
      mapping_id: mappingId,
      host: word("A device ID or a port.", { option: "host", alias: true, deprecated: "Use device_id or port_id." }),
      usb3,
    },
    { maxItems: 5, device: byId("usb", { refine: orSpice }) },
  ),
  usbs: block(
    "The host's USB devices, by slot.",
    slotBlocks(
      "usb",
      5,
      block("What the slot holds: one of these.", {
        device: block("A device, on whichever port.", { device_id: required(usbDevice), usb3 }, usbSlot),
        mapping: block("A mapped device.", { mapping_id: required(mappingId), usb3 }, usbSlot),
        port: block("Whatever is on a port.", { port_id: required(usbPort), usb3 }, usbSlot),
        spice: block("A port for SPICE clients.", { usb3 }, usbSlot),
      }),
    ),
  ),
};

export const deviceFields: Fields = {
  network,
  ...pci,
  ...usb,
  serial: unordered(
    list(
      "Its serial ports.",
      {
        id: id(3),
        type: word("`socket`, or a host device, which only `root@pam` can set.", {
          option: "device",
          default: "socket",
          check: matching(/^(?:socket|\/dev\/.+)$/, '"socket" or a path under /dev'),
        }),
      },
      { device: byId("serial", { initial: { device: "socket" } }) },
    ),
  ),
  vga: unordered(
    list(
      "Its graphics card.",
      {
        type: word("Its kind, such as `virtio` or `serial0`.", {
          option: "type",
          default: "std",
          serverDefault: "std",
        }),
        memory: amount("Its memory, in MiB.", { option: "memory", max: 512 }),
      },
      { api: "vga" },
    ),
  ),
  rng: block(
    "A source of random numbers.",
    {
      source: choice("The host's source.", ["/dev/urandom", "/dev/random", "/dev/hwrng"], {
        option: "source",
        default: "/dev/urandom",
      }),
      limit: count("The bytes that it gives in each period; 0 is no limit.", {
        option: "max_bytes",
        default: 1024,
        serverDefault: 1024,
      }),
      period: amount("That period, in milliseconds.", { option: "period" }),
    },
    { device: () => ({ slot: "rng0", initial: { source: "/dev/urandom" } }) },
  ),
};

export function outlineDevices(guest: Guest): Values {
  const ids = (prefix: string, slots = 32): Values[] =>
    slotsOf(guest, prefix)
      .map((slot) => ({ id: numberOf(slot) }))
      .filter((each) => each.id < slots);
  return {
    network: ids("net"),
    pci: ids("hostpci"),
    usb: ids("usb", 5),
    serial: ids("serial"),
    vga: Object.keys(optionsOf(guest, "vga")).length > 0 ? [{}] : [],
    rng: "rng0" in guest.config ? [{}] : [],
  };
}
