import type { Family, Resource } from "../../objects/connection.ts";
import type { GuestDialect } from "../../resources/guests/dialect.ts";

const guest = async (dialect: GuestDialect): Promise<Resource> =>
  (await import("../../resources/guests/resource.ts")).guestResource(dialect);

export const telmate: Family = {
  resources: {
    proxmox_vm_qemu: async () => guest((await import("./vm/vm.ts")).vmDialect),
    proxmox_lxc: async () => guest((await import("./lxc/lxc.ts")).lxcDialect),
    proxmox_lxc_guest: async () => guest((await import("./lxc/guest.ts")).lxcGuestDialect),
    proxmox_lxc_disk: async () => (await import("./lxc/disk.ts")).lxcDisk,
    proxmox_pool: async () => (await import("./pool.ts")).pool,
  },
  dataSources: {
    proxmox_ha_groups: async () => (await import("./ha-groups.ts")).haGroups,
  },
};
