import type { Resource } from "../../objects/connection.ts";
import { type Family, telmateName } from "../../objects/family.ts";
import type { GuestDialect } from "../../resources/guests/dialect.ts";

const guest = async (dialect: GuestDialect): Promise<Resource> =>
  (await import("../../resources/guests/resource.ts")).guestResource(dialect);

export const telmate: Family = {
  resources: [
    telmateName("vm_qemu", async () => guest((await import("./vm/vm.ts")).vmDialect)),
    telmateName("lxc", async () => guest((await import("./lxc/lxc.ts")).lxcDialect)),
    telmateName("lxc_guest", async () => guest((await import("./lxc/guest.ts")).lxcGuestDialect)),
    telmateName("lxc_disk", async () => (await import("./lxc/disk.ts")).lxcDisk),
    telmateName("pool", async () => (await import("./pool.ts")).pool),
  ],
  dataSources: [telmateName("ha_groups", async () => (await import("./ha-groups.ts")).haGroups)],
};
