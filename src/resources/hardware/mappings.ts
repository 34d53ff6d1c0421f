import { mappingUse } from "../../objects/in-use.ts";
import { defineObject, idOutput, objectDataSource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Attributes, type Codec, field, flag, integer, text, types } from "../../schema/attributes.ts";
import { isList, textIfKnown } from "../../schema/values.ts";
import { checkConfigId, checkNodeName } from "../node/fields.ts";

/** A note with percent escapes, as bpg writes it, for what the server's file cannot hold. */
function escapedCodec(unsafe: RegExp): Codec<string> {
  const percent = (run: string): string => Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&");
  return {
    encode: (note) => note.replace(unsafe, percent).replace(/^ +| +$/g, percent),
    decode(stored) {
      try {
        return decodeURIComponent(stored);
      } catch {
        // Someone else wrote a plain percent sign.
        return stored;
      }
    },
  };
}

/** The server compares IDs with the kernel's, which are in lower case, and wants the PCI domain. */
function respelled(spell: (text: string) => string): Codec<string> {
  return { encode: spell, decode: (stored) => stored, normalize: spell };
}

const deviceId = {
  codec: respelled((id) => id.toLowerCase().replaceAll("0x", "")),
  check: matching(/^(0x)?[\da-f]{4}:(0x)?[\da-f]{4}$/i, 'a vendor and a device in hex, such as "8086:1533"'),
};

const PCI_ADDRESS = /([\da-f]{4,}:)?[\da-f]{2}:[\da-f]{2}(\.[\da-f])?/.source;

const node = text("The node.", { required: true, check: checkNodeName });

const device = {
  node,
  id: text("The vendor and device IDs, as `8086:1533`.", { ...deviceId, required: true }),
  comment: text("A note on this device.", { option: "description", codec: escapedCodec(/([^ -~]|[%,=])+/g) }),
};

function mappingOf<A extends Attributes>(kind: "dir" | "pci" | "usb", what: string, entry: A) {
  return {
    endpoint: {
      collection: `/cluster/mapping/${kind}`,
      path: `/cluster/mapping/${kind}/{name}`,
      id: "{name}",
      resend: ["map"],
      usedAs: ({ name }: { readonly name: string }) => mappingUse(kind, name),
    },
    attributes: {
      id: idOutput,
      name: text("The name by which guests refer to it.", {
        api: "id",
        required: true,
        replace: true,
        check: checkConfigId,
        names: `${kind}Mapping`,
      }),
      comment: text("A note on the mapping.", { api: "description", codec: escapedCodec(/([^ -~]|%)+/g) }),
      map: field(types.set(types.object(entry)), what, {
        required: true,
        check: (entries) => (entries.length > 0 ? undefined : "It needs at least one entry."),
      }),
    },
  };
}

const directory = mappingOf("dir", "The directory on each node.", {
  node,
  path: text("Its absolute path.", {
    required: true,
    check: matching(/^\/[^;,=()\n]+$/, "an absolute path without any of ;,=()"),
  }),
});

export const directoryMapping = defineObject({
  ...directory.endpoint,
  noun: "directory mapping",
  description: "A name for a directory on each node, which VMs can share through virtiofs.",
  importExample: "media",
  since: "8.4",
  attributes: directory.attributes,
  validate({ map }, report) {
    const nodes = (isList(map) ? map : []).flatMap((entry) => textIfKnown(entry, "node") ?? []);
    const twice = nodes.find((name, index) => nodes.indexOf(name) < index);
    if (twice) report.error("Invalid map", `It has two directories on ${twice}. Keep one for each node.`, ["map"]);
  },
});

const pci = mappingOf("pci", "The devices on each node.", {
  ...device,
  path: text("Its address, as `0000:01:00.0`; without the function, all functions. Separate alternatives with `;`.", {
    required: true,
    codec: respelled((path) => path.toLowerCase().replace(/(?<=^|;)(?=[\da-f]{2}:)/g, "0000:")),
    check: matching(new RegExp(`^${PCI_ADDRESS}(;${PCI_ADDRESS})*$`, "i"), 'a PCI address such as "0000:01:00.0"'),
  }),
  iommu_group: integer("Its IOMMU group. A VM starts only if this matches the device.", {
    option: "iommugroup",
    min: 0,
  }),
  subsystem_id: text("Its subsystem's vendor and device IDs. A VM starts only if these match the device.", {
    ...deviceId,
    option: "subsystem-id",
  }),
});

export const pciMapping = defineObject({
  ...pci.endpoint,
  noun: "PCI mapping",
  description: "A name for PCI devices on each node, which VMs can be given without root's password.",
  importExample: "gpu",
  attributes: {
    ...pci.attributes,
    mediated_devices: flag("Whether the devices provide mediated devices.", { api: "mdev", default: false }),
  },
});

const usb = mappingOf("usb", "The device on each node.", {
  ...device,
  path: text("The port, as `1-8.2`, to map whatever is plugged in there.", {
    check: matching(/^\d+-\d+(\.\d+)*$/, 'a bus and a port, such as "1-8.2"'),
  }),
});

export const usbMapping = defineObject({
  ...usb.endpoint,
  noun: "USB mapping",
  description: "A name for a USB device on each node, which VMs can be given without root's password.",
  importExample: "dongle",
  attributes: usb.attributes,
});

export const directoryMappingDataSource = objectDataSource(directoryMapping, {
  description: "Reads one directory mapping.",
});
export const pciMappingDataSource = objectDataSource(pciMapping, { description: "Reads one PCI mapping." });
export const usbMappingDataSource = objectDataSource(usbMapping, { description: "Reads one USB mapping." });
