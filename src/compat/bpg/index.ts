import type { Resource } from "../../objects/connection.ts";
import { bothNames, type Family, longName } from "../../objects/family.ts";
import type { GuestDialect } from "../../resources/guests/dialect.ts";

const dataSources = () => import("./data-sources.ts");

async function resourceOf(dialect: GuestDialect): Promise<Resource> {
  return (await import("../../resources/guests/resource.ts")).guestResource(dialect);
}

/** A native type has the same stem. */
const NAMESAKE = { bridgeNamesOnly: true };

/** bpg's guests. */
export const bpgGuests: Family = {
  resources: [
    longName("vm", async () => resourceOf((await import("./vm/vm.ts")).bpgVm), NAMESAKE),
    longName("container", async () => resourceOf((await import("./container/container.ts")).bpgContainer), NAMESAKE),
    bothNames("cloned_vm", async () => resourceOf((await import("./experimental/cloned-vm.ts")).clonedVm)),
    longName("vm2", async () => resourceOf((await import("./experimental/vm2.ts")).vm2)),
  ],
  dataSources: [
    longName("vm2", async () => (await import("./experimental/vm2.ts")).vm2DataSource),
    longName("vm", async () => (await dataSources()).guestDataSource("qemu"), NAMESAKE),
    longName("vms", async () => (await dataSources()).guestsDataSource("qemu", "vms"), NAMESAKE),
    longName("container", async () => (await dataSources()).guestDataSource("lxc"), NAMESAKE),
    longName("containers", async () => (await dataSources()).guestsDataSource("lxc", "containers"), NAMESAKE),
  ],
};
