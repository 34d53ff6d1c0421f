import type { Family } from "../../objects/connection.ts";

export const volume: Family = {
  resources: { proxmox_volume: async () => (await import("./volume.ts")).volume },
};
