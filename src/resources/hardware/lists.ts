import { column, idOutput, listDataSource } from "../../objects/index.ts";
import { apiPath } from "../../pve/api.ts";
import { field, flag, integer, object, text, textList, textSet, types } from "../../schema/attributes.ts";
import { isList, type KnownValues, textAt } from "../../schema/values.ts";
import { nodeName } from "../node/fields.ts";

const output = { output: true } as const;

const check = {
  mapping_id: text("The mapping's name.", output),
  severity: text("`warning` or `error`.", output),
  message: text("What is wrong.", output),
};

export const mappings = listDataSource({
  description: "Lists the hardware mappings of one type, and can check them against a node.",
  path: ({ type }) => apiPath`/cluster/mapping/${type}`,
  item: { attributes: { id: text("The mapping's name.") } },
  sortBy: "id",
  attributes: {
    id: idOutput,
    type: text("Which mappings to list.", { required: true, oneOf: ["dir", "pci", "usb"] }),
    check_node: text("The node whose hardware they are checked against."),
    ids: textSet("The mappings' names.", output),
    checks: field(types.list(types.object(check)), "What the check found. Null if it found nothing.", output),
  },
  params: ({ check_node }) => ({ "check-node": check_node || undefined }),
  result(items, _, rows) {
    const checks = rows.flatMap(({ id = null, checks: found, errors }) => {
      // USB mappings have another name for them.
      const all = found ?? errors;
      return (isList(all) ? all : []).map((each) => ({
        mapping_id: id,
        severity: textAt(each, "severity") ?? null,
        message: textAt(each, "message")?.trimEnd() ?? null,
      }));
    });
    return { id: "hardware_mappings", ids: column(items, "id"), checks: checks.length > 0 ? checks : null };
  },
});

const label = (description: string) => text(description, { ...output, serverDefault: "" });

const pciDevice = {
  id: label("Its address, as `0000:01:00.0`."),
  class: label("Its class, as `0x030000`."),
  vendor: label("The vendor ID, as `0x8086`."),
  vendor_name: label("The vendor's name."),
  device: label("The device ID."),
  device_name: label("The device's name."),
  subsystem_vendor: label("The subsystem's vendor ID."),
  subsystem_vendor_name: label("That vendor's name."),
  subsystem_device: label("The subsystem's device ID."),
  subsystem_device_name: label("That device's name."),
  iommu_group: integer("Its IOMMU group, or -1 if it has none.", { ...output, api: "iommugroup", serverDefault: -1 }),
  mdev: flag("Whether it provides mediated devices.", { ...output, serverDefault: false }),
};

function begins(device: KnownValues, name: string, prefix: string | null | undefined): boolean {
  const hex = (digits: string): string => digits.toLowerCase().replace(/^0x/, "");
  return hex(textAt(device, name) ?? "").startsWith(hex(prefix ?? ""));
}

export const pciDevices = listDataSource({
  description: "Lists a node's PCI devices.",
  path: "/nodes/{node_name}/hardware/pci",
  item: { attributes: pciDevice },
  sortBy: "id",
  attributes: {
    node_name: nodeName,
    pci_class_blacklist: textList(
      "Classes to leave out. By default `05`, `06` and `0b`: memory, bridges and processors.",
    ),
    filters: object("Narrows the list. Each value is a prefix, with or without `0x`.", {
      id: text("Of the address."),
      class: text("Of the class."),
      vendor_id: text("Of the vendor ID."),
      device_id: text("Of the device ID."),
    }),
    devices: field(types.list(types.object(pciDevice)), "The devices, sorted by address.", output),
  },
  params: ({ pci_class_blacklist }) => ({ "pci-class-blacklist": pci_class_blacklist?.join(";") }),
  result(devices, { filters }) {
    const prefixes = { id: filters?.id, class: filters?.class, vendor: filters?.vendor_id, device: filters?.device_id };
    return {
      devices: devices.filter((each) => Object.entries(prefixes).every(([name, prefix]) => begins(each, name, prefix))),
    };
  },
});
