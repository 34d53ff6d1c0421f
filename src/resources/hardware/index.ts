import { bothNames, type Family, shortName } from "../../objects/family.ts";

export const hardware: Family = {
  resources: [
    bothNames("hardware_mapping_dir", async () => (await import("./mappings.ts")).directoryMapping),
    bothNames("hardware_mapping_pci", async () => (await import("./mappings.ts")).pciMapping),
    bothNames("hardware_mapping_usb", async () => (await import("./mappings.ts")).usbMapping),
  ],
  dataSources: [
    bothNames("hardware_mapping_dir", async () => (await import("./mappings.ts")).directoryMappingDataSource),
    bothNames("hardware_mapping_pci", async () => (await import("./mappings.ts")).pciMappingDataSource),
    bothNames("hardware_mapping_usb", async () => (await import("./mappings.ts")).usbMappingDataSource),
    bothNames("hardware_mappings", async () => (await import("./lists.ts")).mappings),
    shortName("hardware_pci", async () => (await import("./lists.ts")).pciDevices),
  ],
};
