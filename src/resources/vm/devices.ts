import { flag, integer, object, text } from "../../guest/declare.ts";
import { matching } from "../../objects/matching.ts";
import { slotNames } from "../../pve/formats/keys.ts";
import type { Attributes } from "../../schema/attributes.ts";
import { caselessCodec } from "../../schema/codecs.ts";
import { macFault } from "../guests/checks.ts";
import { macCodec } from "../guests/codecs.ts";
import { addressOptions, cardOptions } from "../guests/native/attributes.ts";
import { device, devices, memorySize, word } from "../guests/native/declare.ts";

const pciId = (what: string, option: string): Attributes[string] =>
  text(`The ${what} ID that the guest sees.`, {
    option,
    codec: caselessCodec,
    check: matching(/^0x[0-9a-f]{4}$/i, "0x and 4 hex digits"),
  });

export const deviceAttributes = {
  networks: devices(
    "Network cards by slot. Addresses reach the guest through cloud-init.",
    { slots: slotNames("qemu", "net"), initial: () => ({ model: "virtio", bridge: "vmbr0" }) },
    {
      ...cardOptions,
      model: word("The card's model, such as `e1000`. The default is `virtio`.", {
        option: "model",
        serverDefault: "virtio",
      }),
      mac: text("Its MAC address. If omitted, one is made and then kept.", {
        option: "macaddr",
        codec: macCodec,
        check: macFault,
      }),
      mtu: integer("Its MTU; 1 takes the bridge's. VirtIO only.", { option: "mtu", min: 1, max: 65520 }),
      queues: integer("The number of packet queues. VirtIO only.", { option: "queues", min: 0, max: 64 }),
      ...addressOptions(["dhcp"], "ipconfig#"),
    },
  ),
  pci_devices: devices(
    "The host's PCI devices, passed through.",
    { slots: slotNames("qemu", "hostpci") },
    {
      mapping: word("A cluster-wide PCI mapping.", {
        option: "mapping",
        conflicts: ["host"],
        refersTo: ["{pciMapping}"],
      }),
      host: word("A raw address such as `0000:01:00.0`, or several with `;`. Only `root@pam` can set it.", {
        option: "host",
      }),
      pcie: flag("Attaches it as PCI Express, which needs a `q35` machine.", { option: "pcie", serverDefault: false }),
      primary_gpu: flag("Makes it the guest's primary graphics card.", { option: "x-vga", serverDefault: false }),
      rom_bar: flag("Shows its ROM in the guest's memory map.", { option: "rombar", serverDefault: true }),
      rom_file: word("A ROM file under `/usr/share/kvm` to use in place of its own.", { option: "romfile" }),
      mdev: word("The type of mediated device to create.", { option: "mdev" }),
      legacy_igd: flag("Passes Intel graphics through in legacy mode.", { option: "legacy-igd", serverDefault: false }),
      driver: text("`keep` leaves the host's driver bound to it.", {
        option: "driver",
        serverDefault: "vfio",
        oneOf: ["vfio", "keep"],
        since: "9.0",
      }),
      vendor_id: pciId("vendor", "vendor-id"),
      device_id: pciId("device", "device-id"),
      sub_vendor_id: pciId("subsystem vendor", "sub-vendor-id"),
      sub_device_id: pciId("subsystem device", "sub-device-id"),
    },
  ),
  usb_devices: devices(
    "The host's USB devices, passed through.",
    { slots: slotNames("qemu", "usb") },
    {
      mapping: word("A cluster-wide USB mapping.", {
        option: "mapping",
        conflicts: ["host"],
        refersTo: ["{usbMapping}"],
      }),
      host: word("`spice`, or a raw `vendor:product` or `bus-port`, which only `root@pam` can set.", {
        option: "host",
      }),
      usb3: flag("Uses a USB 3 controller, on older machine types.", { option: "usb3", serverDefault: false }),
    },
  ),
  serial_ports: devices(
    "Serial ports.",
    { slots: slotNames("qemu", "serial"), initial: () => ({ device: "socket" }) },
    {
      device: word("`socket`, the default, or a host device, which only `root@pam` can set.", {
        option: "device",
        serverDefault: "socket",
        check: matching(/^(?:socket|\/dev\/.+)$/, '"socket" or a path under /dev'),
      }),
    },
  ),
  virtiofs: devices(
    "Directories of the host, shared with the guest.",
    { slots: slotNames("qemu", "virtiofs") },
    {
      mapping: word("A cluster-wide directory mapping, whose name is also the mount tag.", {
        option: "dirid",
        since: "8.4",
        refersTo: ["{dirMapping}"],
      }),
      cache: text("What the guest may cache.", {
        option: "cache",
        serverDefault: "auto",
        oneOf: ["auto", "always", "metadata", "never"],
      }),
      direct_io: flag("Honours the guest's requests for direct I/O.", { option: "direct-io", serverDefault: false }),
      expose_acl: flag("Shows POSIX ACLs to the guest.", { option: "expose-acl", serverDefault: false }),
      expose_xattr: flag("Shows extended attributes to the guest.", { option: "expose-xattr", serverDefault: false }),
    },
  ),
  display: object(
    "The graphics card.",
    {
      type: word("Its kind, such as `virtio`, `qxl`, `serial0` or `none`.", { option: "type", serverDefault: "std" }),
      memory: memorySize("Its memory.", 4, { option: "memory" }),
      clipboard: text("`vnc` shares the clipboard over VNC.", { option: "clipboard", oneOf: ["vnc"] }),
    },
    { api: "vga" },
  ),
  spice: object(
    "Extras for SPICE displays. Only `root@pam` can set them.",
    {
      folder_sharing: flag("Lets the client share a folder.", { option: "foldersharing", serverDefault: false }),
      video_streaming: text("Which moving areas are sent as video.", {
        option: "videostreaming",
        serverDefault: "off",
        oneOf: ["off", "all", "filter"],
      }),
    },
    { api: "spice_enhancements" },
  ),
  tablet: flag("Adds a USB tablet, so that the console's pointer follows the mouse exactly.", {
    api: "tablet",
    serverDefault: true,
  }),
  keyboard: word("The keyboard layout for VNC, such as `de`.", { api: "keyboard" }),
  audio: device(
    "A sound card.",
    { slots: ["audio0"], initial: () => ({ device: "ich9-intel-hda" }) },
    {
      model: word("Its model, such as `AC97`. The default is `ich9-intel-hda`.", {
        option: "device",
        serverDefault: "ich9-intel-hda",
      }),
      driver: text("Where the sound goes.", { option: "driver", serverDefault: "spice", oneOf: ["spice", "none"] }),
    },
  ),
  rng: device(
    "A source of random numbers.",
    { slots: ["rng0"], initial: () => ({ source: "/dev/urandom" }) },
    {
      source: text("The host's source.", {
        option: "source",
        serverDefault: "/dev/urandom",
        oneOf: ["/dev/urandom", "/dev/random", "/dev/hwrng"],
      }),
      max_bytes: integer("The bytes that the guest may take in each period; 0 is no limit.", {
        option: "max_bytes",
        serverDefault: 1024,
        min: 0,
      }),
      period: integer("That period, in milliseconds.", { option: "period", serverDefault: 1000, min: 1 }),
    },
  ),
  watchdog: device(
    "A watchdog, which acts when the guest stops feeding it.",
    { slots: ["watchdog"], initial: () => ({ model: "i6300esb" }) },
    {
      model: word("Its model, `i6300esb` or `ib700`.", { option: "model", serverDefault: "i6300esb" }),
      action: text("What it does.", {
        option: "action",
        oneOf: ["reset", "shutdown", "poweroff", "pause", "debug", "none"],
      }),
    },
  ),
  shared_memory: device(
    "Memory shared with the host or other VMs. Only `root@pam` can set it.",
    { slots: ["ivshmem"] },
    {
      size: memorySize("Its size.", 1, { option: "size" }),
      name: word("Its name on the host. By default, the VMID.", { option: "name" }),
    },
  ),
} satisfies Attributes;
