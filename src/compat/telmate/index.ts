import type { Family } from "../../resources/connection.ts";

export const telmate: Family = {
  resources: {
    proxmox_pool: async () => (await import("./pool.ts")).pool,
  },
};
