import type { Family } from "../connection.ts";

export const image: Family = {
  resources: { proxmox_image: async () => (await import("./image.ts")).image },
};
