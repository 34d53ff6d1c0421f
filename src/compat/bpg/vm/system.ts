import { flag, integer, text, textList } from "../../../guest/declare.ts";
import { matching } from "../../../objects/matching.ts";
import { nameFault } from "../../../resources/guests/checks.ts";
import { bootOrderCodec } from "../../../resources/guests/codecs.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attribute, Attributes } from "../../../schema/attributes.ts";
import { caselessCodec, listCodec } from "../../../schema/codecs.ts";
import { durationFault } from "../../../schema/duration.ts";
import { fixed, leaf, single } from "../blocks/declare.ts";
import {
  hotplugTextCodec,
  machineTextCodec,
  offIsNone,
  sharedMemoryCodec,
  unlessEmpty,
  usually,
  zeroIsNone,
} from "../codecs.ts";
import { cpuShares, waitedFamilies } from "../common.ts";

const smbiosText = (what: string, option: string): Attribute =>
  text(`The ${what} that the guest sees.`, { option, default: "" });

export const system: Attributes = {
  name: word("Its name, which cloud-init makes the host name.", {
    api: "name",
    default: "",
    check: unlessEmpty(nameFault),
  }),
  acpi: flag("Whether it has ACPI.", { api: "acpi", ...usually(true) }),
  bios: text("Its firmware; `ovmf` is UEFI.", { api: "bios", ...usually("seabios"), oneOf: ["seabios", "ovmf"] }),
  boot_order: textList("The devices that it boots from, in order. Removing it keeps the order.", {
    api: "boot",
    computed: true,
    codec: bootOrderCodec,
  }),
  hotplug: leaf(
    text("What can be added while it runs, such as `network,disk,usb`; `0` for nothing.", {
      api: "hotplug",
      computed: true,
      serverDefault: "network,disk,usb",
      codec: hotplugTextCodec,
      check: matching(
        /^(?:[01]?|(?:\s*(?:network|disk|cpu|memory|usb|cloudinit)\s*(?:,|$))+)$/i,
        'a list of network, disk, cpu, memory, usb and cloudinit with "," between them, nor "0" or "1"',
      ),
    }),
    { nullWhenAbsent: true },
  ),
  keyboard_layout: word("The console's keyboard layout.", { api: "keyboard", ...usually("en-us") }),
  kvm_arguments: word("Further arguments for QEMU. Only root@pam may set them.", { api: "args", default: "" }),
  machine: text("Its chipset, such as `q35`.", {
    api: "machine",
    default: "",
    serverDefault: "pc",
    codec: machineTextCodec,
  }),
  scsi_hardware: text("Its SCSI controller.", {
    api: "scsihw",
    default: "virtio-scsi-pci",
    serverDefault: "lsi",
    oneOf: ["lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi"],
  }),
  tablet_device: flag("Adds a USB tablet, so that the console's pointer follows the mouse.", {
    api: "tablet",
    ...usually(true),
  }),
  agent: single(
    "The QEMU guest agent.",
    { ...fixed("agent"), implied: "created" },
    {
      enabled: flag("Whether the guest runs it.", { option: "enabled", ...usually(false) }),
      trim: flag("Trims the guest's file systems after a disk is moved.", {
        option: "fstrim_cloned_disks",
        ...usually(false),
      }),
      type: text("The channel that it uses.", { option: "type", ...usually("virtio"), oneOf: ["virtio", "isa"] }),
      timeout: text("How long to wait for an address after a start. A refresh never waits.", {
        default: "15m",
        api: false,
        check: (timeout) => (/^0+[a-z]*$/.test(timeout) ? undefined : durationFault(timeout)),
      }),
      wait_for_ip: single(
        "The addresses to wait for; any by default.",
        {},
        {
          ...waitedFamilies,
          disabled: flag("Neither waits for addresses nor reads them.", { default: false, api: false }),
        },
      ),
    },
  ),
  cpu: single(
    "Its processors.",
    { ...fixed("cpu"), implied: "created" },
    {
      cores: integer("Cores in each socket.", { api: "cores", ...usually(1), min: 1 }),
      sockets: integer("Sockets.", { api: "sockets", ...usually(1), min: 1 }),
      type: word("The model that the guest sees, such as `host`.", { option: "cputype", ...usually("qemu64") }),
      flags: textList("Features to add or hide, such as `+aes`.", {
        option: "flags",
        codec: listCodec(";", "unordered"),
      }),
      hotplugged: integer("How many are plugged in; 0 for all.", { api: "vcpus", default: 0, min: 0, ...zeroIsNone }),
      numa: flag("Gives the guest a NUMA layout.", { api: "numa", ...usually(false) }),
      affinity: word("The host's processors that it may use, such as `0-3,8`. Only root@pam may set it.", {
        api: "affinity",
        default: "",
        check: unlessEmpty(matching(/^\d[\d,-]*$/, 'numbers or ranges with "," between them')),
      }),
      architecture: text("Its architecture; the host's by default. Only root@pam may set it.", {
        api: "arch",
        default: "",
        serverDefault: "x86_64",
        oneOf: ["", "x86_64", "aarch64"],
      }),
      ...cpuShares,
    },
  ),
  memory: single(
    "Its memory.",
    { ...fixed("memory"), implied: "created" },
    {
      dedicated: integer("How much it has, in MiB.", { option: "current", ...usually(512), min: 16 }),
      floating: integer("The least that ballooning leaves it, in MiB; 0 turns ballooning off.", {
        api: "balloon",
        ...usually(0),
        min: 0,
      }),
      shared: integer("Memory shared with the host, in MiB. Only root@pam may set it.", {
        api: "ivshmem",
        default: 0,
        min: 0,
        codec: sharedMemoryCodec,
      }),
      hugepages: text("The size of huge pages in MiB, or `any`. Only root@pam may set it.", {
        api: "hugepages",
        default: "",
        oneOf: ["", "2", "1024", "any"],
      }),
      keep_hugepages: flag("Keeps the huge pages when it stops.", {
        api: "keephugepages",
        default: false,
        ...offIsNone,
      }),
    },
  ),
  operating_system: single(
    "The system inside.",
    { implied: "created" },
    {
      type: word("Its kind, such as `l26` or `win11`.", { api: "ostype", ...usually("other") }),
    },
  ),
  smbios: single(
    "What its firmware says of the machine.",
    { ...fixed("smbios1"), implied: "created" },
    {
      family: smbiosText("family", "family"),
      manufacturer: smbiosText("manufacturer", "manufacturer"),
      product: smbiosText("product name", "product"),
      serial: smbiosText("serial number", "serial"),
      sku: smbiosText("SKU", "sku"),
      version: smbiosText("version", "version"),
      uuid: text("Its UUID; a random one by default.", {
        option: "uuid",
        computed: true,
        codec: caselessCodec,
        check: unlessEmpty(matching(/^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, "a UUID")),
      }),
    },
  ),
};
