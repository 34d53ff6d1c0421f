import type { Family, Resource } from "../../objects/connection.ts";
import { bothNames, longName } from "../../objects/names.ts";
import type { GuestDialect } from "../../resources/guests/dialect.ts";

const dataSources = () => import("./data-sources.ts");

async function resourceOf(dialect: GuestDialect): Promise<Resource> {
  return (await import("../../resources/guests/resource.ts")).guestResource(dialect);
}

/** bpg's guests. */
export const bpgGuests: Family = {
  resources: {
    ...longName("vm", async () => resourceOf((await import("./vm/vm.ts")).bpgVm)),
    ...longName("container", async () => resourceOf((await import("./container/container.ts")).bpgContainer)),
    ...bothNames("cloned_vm", async () => resourceOf((await import("./experimental/cloned-vm.ts")).clonedVm)),
    ...longName("vm2", async () => resourceOf((await import("./experimental/vm2.ts")).vm2)),
  },
  dataSources: {
    ...longName("vm2", async () => (await import("./experimental/vm2.ts")).vm2DataSource),
    ...longName("vm", async () => (await dataSources()).guestDataSource("qemu")),
    ...longName("vms", async () => (await dataSources()).guestsDataSource("qemu", "vms")),
    ...longName("container", async () => (await dataSources()).guestDataSource("lxc")),
    ...longName("containers", async () => (await dataSources()).guestsDataSource("lxc", "containers")),
  },
};
