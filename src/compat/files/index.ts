import { bothNames, type Family, longName, shortName, telmateName } from "../../objects/family.ts";

export const peerFiles: Family = {
  resources: [
    longName("file", async () => (await import("./file.ts")).file),
    bothNames("download_file", async () => (await import("./download-file.ts")).downloadFile),
    bothNames("oci_image", async () => (await import("./oci-image.ts")).ociImage),
    telmateName("storage_iso", async () => (await import("./storage-iso.ts")).storageIso),
    telmateName("cloud_init_disk", async () => (await import("./cloud-init-disk.ts")).cloudInitDisk),
  ],
  dataSources: [
    bothNames("file", async () => (await import("./data-sources.ts")).fileData),
    shortName("files", async () => (await import("./data-sources.ts")).filesData),
  ],
};
