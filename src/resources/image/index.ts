import type { Family } from "../../objects/connection.ts";

export const image: Family = {
  resources: { proxmox_image: async () => (await import("./image.ts")).image },
};
