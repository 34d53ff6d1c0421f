import { type Family, LONG_PREFIX, nativeName } from "../../objects/family.ts";
import type { GuestDialect } from "./dialect.ts";

const vm = async (): Promise<GuestDialect> => (await import("../vm/vm.ts")).vmDialect;
const container = async (): Promise<GuestDialect> => (await import("../container/container.ts")).containerDialect;
const resource = () => import("./resource.ts");
const dataSources = () => import("./native/data-sources.ts");

/** The native VM and container. */
export const guests: Family = {
  resources: [
    nativeName("vm", async () => (await resource()).guestResource(await vm()), {
      movesFrom: [`${LONG_PREFIX}vm`, `${LONG_PREFIX}vm2`],
    }),
    nativeName("container", async () => (await resource()).guestResource(await container()), {
      movesFrom: [`${LONG_PREFIX}container`],
    }),
  ],
  dataSources: [
    nativeName("vm", async () => (await dataSources()).guestDataSource(await vm())),
    nativeName("vms", async () => (await dataSources()).guestsDataSource("qemu", "vms")),
    nativeName("container", async () => (await dataSources()).guestDataSource(await container())),
    nativeName("containers", async () => (await dataSources()).guestsDataSource("lxc", "containers")),
  ],
  listResources: [
    nativeName("vm", async () => (await import("./native/list.ts")).guestList(await vm())),
    nativeName("container", async () => (await import("./native/list.ts")).guestList(await container())),
  ],
};
