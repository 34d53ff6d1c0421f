import { flag, integer, text } from "../../../guest/declare.ts";
import { matching } from "../../../objects/matching.ts";
import { slotNames } from "../../../pve/formats/keys.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute, Attributes } from "../../../schema/attributes.ts";
import { fixed, indexed, keysOf, leaf, named, packed, section, single } from "../blocks/declare.ts";
import { cardLayout } from "../cards.ts";
import { lowerCaseCodec, offIsNone, unlessEmpty, usually, zeroIsNone } from "../codecs.ts";
import { card } from "../common.ts";

const off = (description: string, option: string): Attribute => flag(description, { option, serverDefault: false });
const rangesFault = matching(
  /^\d+(?:-\d+)?(?:;\d+(?:-\d+)?)*$/,
  'numbers or ranges with ";" between them, such as "0-3;6"',
);

export const devices: Attributes = {
  network_device: section(
    "A network card; the first is `net0`. A clone that declares none keeps its template's, and `network_device = []` removes them.",
    { ...indexed("net"), ...cardLayout("macaddr"), shown: true, exclusive: slotNames("qemu", "net") },
    {
      ...card("macaddr"),
      model: word("The hardware that it imitates.", { option: "model", default: "virtio" }),
      disconnected: flag("Takes its link down.", { option: "link_down", ...offIsNone }),
      queues: integer("Its number of packet queues; 0 for the default.", {
        option: "queues",
        default: 0,
        min: 0,
        max: 64,
        ...zeroIsNone,
      }),
      trunks: word("The VLANs that pass through it, such as `10;20`.", {
        option: "trunks",
        check: unlessEmpty(rangesFault),
      }),
      enabled: flag("False leaves its slot empty.", {
        default: true,
        deprecated:
          "True does nothing, and false leaves the slot empty. Remove it; to remove a card, delete its block.",
      }),
    },
    { syntax: "plain", computed: true, maxItems: 32 },
  ),
  serial_device: section(
    "A serial port.",
    { ...packed("serial"), device: {}, exclusive: slotNames("qemu", "serial") },
    {
      device: word("`socket`, or a device of the host.", {
        option: "device",
        default: "socket",
        check: matching(/^(?:socket$|\/dev\/)/, '"socket" or a path under /dev/'),
      }),
    },
    { maxItems: 4 },
  ),
  hostpci: section(
    "A PCI device of the host.",
    { ...named("device", (guest) => keysOf(guest, "hostpci")), device: {} },
    {
      device: text("Its slot.", {
        required: true,
        check: matching(/^hostpci(?:1[0-5]|\d)$/, "a slot from hostpci0 to hostpci15"),
      }),
      id: word("Its address on the host. Only root@pam may set it.", { option: "host" }),
      mapping: word("The resource mapping that names it.", { option: "mapping" }),
      mdev: word("The type of mediated device to make of it.", { option: "mdev" }),
      pcie: off("Attaches it to PCI Express, on a q35 machine.", "pcie"),
      rom_file: word("A ROM file under /usr/share/kvm/.", { option: "romfile" }),
      rombar: flag("Shows its ROM to the guest.", { option: "rombar", default: false, serverDefault: true }),
      xvga: off("Makes it the primary display.", "x-vga"),
    },
    { maxItems: 16 },
  ),
  usb: section(
    "A USB device of the host.",
    { ...packed("usb"), device: {} },
    {
      host: word("Its ID or port on the host, or `spice`.", { option: "host" }),
      mapping: word("The resource mapping that names it.", { option: "mapping" }),
      usb3: off("Attaches it to a USB 3 controller.", "usb3"),
    },
    { check: (all) => (Array.isArray(all) && all.length > 14 ? "A VM takes at most 14 USB devices." : undefined) },
  ),
  virtiofs: section(
    "A directory of the host.",
    { ...packed("virtiofs"), device: {} },
    {
      mapping: word("The directory mapping that names it.", { option: "dirid", required: true }),
      cache: text("Its cache mode.", {
        option: "cache",
        ...usually("auto"),
        oneOf: ["auto", "always", "metadata", "never"],
      }),
      direct_io: flag("Passes direct I/O through.", { option: "direct-io", ...usually(false) }),
      expose_acl: flag("Passes POSIX ACLs through.", { option: "expose-acl", ...usually(false) }),
      expose_xattr: leaf(
        flag("Passes extended attributes through, as `expose_acl` always does.", {
          option: "expose-xattr",
          ...usually(false),
        }),
        { when: (share) => share.expose_acl !== true },
      ),
    },
    { maxItems: 8, since: "8.4" },
  ),
  numa: section(
    "A NUMA node.",
    { ...named("device", (guest) => keysOf(guest, "numa")), device: {} },
    {
      device: text("Its slot.", { required: true, check: matching(/^numa[0-7]$/, "a slot from numa0 to numa7") }),
      cpus: word("Its processors, such as `0-3`.", { option: "cpus", required: true, check: rangesFault }),
      memory: integer("Its memory in MiB.", { option: "memory", required: true, min: 1 }),
      hostnodes: word("The host's NUMA nodes that back it.", { option: "hostnodes", check: unlessEmpty(rangesFault) }),
      policy: text("How memory is taken from them.", {
        option: "policy",
        default: "preferred",
        codec: lowerCaseCodec,
        check: matching(/^(?:preferred|bind|interleave)$/i, '"preferred", "bind" or "interleave"'),
      }),
    },
  ),
  audio_device: single(
    "A sound card.",
    { ...fixed("audio0"), device: { enabled: true } },
    {
      enabled: flag("Whether the VM has it.", { default: true }),
      device: text("The hardware that it imitates.", {
        option: "device",
        default: "intel-hda",
        oneOf: ["AC97", "ich9-intel-hda", "intel-hda"],
      }),
      driver: text("Where the sound goes.", { option: "driver", ...usually("spice"), oneOf: ["spice", "none"] }),
    },
  ),
  rng: section(
    "A source of random numbers.",
    { ...fixed("rng0"), device: {}, refine: (wish) => ({ ...wish, initial: { max_bytes: "1024", period: "1000" } }) },
    {
      source: text("The host's device.", {
        option: "source",
        required: true,
        oneOf: ["/dev/urandom", "/dev/random", "/dev/hwrng"],
      }),
      max_bytes: integer("How many bytes the guest may draw in a period.", {
        option: "max_bytes",
        computed: true,
        serverDefault: 1024,
        min: 0,
      }),
      period: integer("The period, in milliseconds.", {
        option: "period",
        computed: true,
        serverDefault: 1000,
        min: 0,
      }),
    },
    { check: (all) => (Array.isArray(all) && all.length > 1 ? "A VM has only one. Keep one block." : undefined) },
  ),
  watchdog: single(
    "A hardware watchdog.",
    { ...fixed("watchdog"), device: { enabled: true } },
    {
      enabled: flag("Whether the VM has it.", { default: false }),
      model: text("The hardware that it imitates.", {
        option: "model",
        ...usually("i6300esb"),
        codec: lowerCaseCodec,
        check: matching(/^(?:i6300esb|ib700)$/i, '"i6300esb" or "ib700"'),
      }),
      action: text("What happens when the guest stops feeding it.", {
        option: "action",
        ...usually("none"),
        codec: lowerCaseCodec,
        check: matching(
          /^(?:debug|none|pause|poweroff|reset|shutdown)$/i,
          "one of debug, none, pause, poweroff, reset and shutdown",
        ),
      }),
    },
  ),
  amd_sev: single(
    "Memory encryption on AMD processors. Only root@pam may set it.",
    { ...fixed("amd-sev"), device: {} },
    {
      type: text("Which kind.", { option: "type", default: "std", oneOf: ["std", "es", "snp"] }),
      allow_smt: flag("Allows simultaneous multithreading.", { option: "allow-smt", ...usually(true) }),
      kernel_hashes: flag("Adds the kernel's hashes to the measured firmware.", {
        option: "kernel-hashes",
        ...usually(false),
      }),
      no_debug: flag("Forbids debugging the guest.", { option: "no-debug", ...usually(false) }),
      no_key_sharing: flag("Forbids sharing keys with other guests.", { option: "no-key-sharing", ...usually(false) }),
    },
  ),
  vga: single(
    "The display.",
    { ...fixed("vga"), shown: true },
    {
      type: word("The hardware that it imitates, or a serial port such as `serial0`.", {
        option: "type",
        ...usually("std"),
      }),
      memory: integer("Its memory in MiB.", { option: "memory", ...usually(16), min: 4, max: 512 }),
      clipboard: text("`vnc` shares the clipboard through the console.", {
        option: "clipboard",
        default: "",
        oneOf: ["", "vnc"],
      }),
      enabled: flag("Does nothing.", { deprecated: 'It does nothing. For no display write type = "none".' }),
    },
  ),
};
