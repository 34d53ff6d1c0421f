import { decimal, flag, integer, type KeyOptions, object, text, textSet } from "../../../guest/declare.ts";
import type { DeviceAttribute, DeviceSpec } from "../../../guest/fields.ts";
import { matching } from "../../../objects/matching.ts";
import { slotNames } from "../../../pve/formats/keys.ts";
import { nameFault, tagsFault, volumeFault } from "../../../resources/guests/checks.ts";
import { descriptionCodec, tagsCodec } from "../../../resources/guests/codecs.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import { type Attribute, type Attributes, field, types } from "../../../schema/attributes.ts";
import { listCodec } from "../../../schema/codecs.ts";
import { durationFault } from "../../../schema/duration.ts";

/* What bpg's two experimental VMs spell alike. */

function withDevice(device: DeviceSpec, attribute: Attribute): DeviceAttribute {
  return { ...attribute, device };
}

export function bySlot(description: string, device: DeviceSpec, attributes: Attributes): DeviceAttribute {
  const checkKey = (key: string): string | undefined =>
    device.slots.some((each) => each === key)
      ? undefined
      : `${JSON.stringify(key)} is not a slot for it. Use one such as ${device.slots[0]}.`;
  return withDevice(device, field(types.map(types.object(attributes)), description, { checkKey }));
}

export function cdroms(file: KeyOptions<string>): Attribute {
  return bySlot(
    "Its CD-ROM drives, by slot.",
    { slots: slotNames("qemu", "ide", "sata", "scsi"), media: "cdrom" },
    {
      file_id: word("The ISO image in it, `none` for an empty drive, or `cdrom` for the host's own.", {
        option: "file",
        check: volumeFault("local:iso/debian.iso", ["none", "cdrom"]),
        ...file,
      }),
    },
  );
}

export function tags(options?: KeyOptions<readonly string[]>): Attribute {
  return textSet("Its tags.", { api: "tags", codec: tagsCodec, check: tagsFault, ...options });
}

export const settings: Attributes = {
  name: word("Its name.", { api: "name", check: nameFault }),
  description: text("Notes shown in the web interface, in Markdown.", { api: "description", codec: descriptionCodec }),
  cpu: object("Its processors.", {
    cores: integer("Cores in each socket.", { api: "cores", serverDefault: 1, min: 1 }),
    sockets: integer("Sockets.", { api: "sockets", serverDefault: 1, min: 1 }),
    vcpus: integer("How many are plugged in.", { api: "vcpus", min: 1 }),
    type: word("The model that the guest sees.", { api: "cpu", option: "cputype", serverDefault: "kvm64" }),
    flags: textSet("Features to add or hide, such as `+aes`.", {
      api: "cpu",
      option: "flags",
      codec: listCodec(";", "unordered"),
    }),
    limit: decimal("How many processors' time it may use.", { api: "cpulimit", serverDefault: 0, min: 0 }),
    units: integer("Its weight against other guests.", { api: "cpuunits", min: 1 }),
    numa: flag("Gives the guest a NUMA layout.", { api: "numa", serverDefault: false }),
    affinity: word("The host's processors that it may use. Only root@pam may set it.", {
      api: "affinity",
      check: matching(/^\d[\d,-]*$/, 'numbers or ranges with "," between them'),
    }),
    architecture: text("Its architecture. Only root@pam may set it.", { api: "arch", oneOf: ["aarch64", "x86_64"] }),
  }),
  rng: withDevice(
    { slots: ["rng0"], initial: () => ({ source: "/dev/urandom" }) },
    object("A source of random numbers.", {
      source: text("The host's device.", { option: "source", oneOf: ["/dev/urandom", "/dev/random", "/dev/hwrng"] }),
      max_bytes: integer("How many bytes the guest may draw in a period.", {
        option: "max_bytes",
        serverDefault: 1024,
        min: 0,
      }),
      period: integer("The period, in milliseconds.", { option: "period", serverDefault: 1000, min: 0 }),
    }),
  ),
  vga: object(
    "The display.",
    {
      type: word("The hardware that it imitates, or a serial port.", { option: "type", serverDefault: "std" }),
      memory: integer("Its memory in MiB.", { option: "memory", min: 4, max: 512 }),
      clipboard: text("`vnc` shares the clipboard through the console.", { option: "clipboard", oneOf: ["vnc"] }),
    },
    { api: "vga" },
  ),
};

export function timeout(what: string): Attribute {
  return text(`How long ${what} may take, such as \`30m\`.`, { check: durationFault });
}

export function conduct(deletesUnreferenced: boolean): Attributes {
  return {
    id: integer("Its VMID; a free one by default. Changing it replaces the VM.", {
      computed: true,
      replace: true,
      min: 100,
      max: 999_999_999,
    }),
    node_name: text("The node that it is created on. Changing it migrates the VM.", { required: true }),
    stop_on_destroy: flag("Stops it at once when it is destroyed, with no shutdown.", { default: false }),
    purge_on_destroy: flag("Takes it out of backup jobs, replication and HA when it is destroyed.", { default: true }),
    delete_unreferenced_disks_on_destroy: flag("Deletes every volume that carries its VMID when it is destroyed.", {
      default: deletesUnreferenced,
    }),
    timeouts: object("Deadlines.", {
      create: timeout("creating it"),
      update: timeout("an update"),
      delete: timeout("destroying it"),
      read: text("Does nothing: a refresh never waits.", { check: durationFault }),
    }),
  };
}
