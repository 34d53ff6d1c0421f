import type { Family } from "../../objects/connection.ts";
import type { GuestDialect } from "./dialect.ts";

const vm = async (): Promise<GuestDialect> => (await import("../vm/vm.ts")).vmDialect;
const container = async (): Promise<GuestDialect> => (await import("../container/container.ts")).containerDialect;
const resource = () => import("./resource.ts");
const dataSources = () => import("./native/data-sources.ts");

/** The native VM and container. */
export const guests: Family = {
  resources: {
    proxmox_vm: async () => (await resource()).guestResource(await vm()),
    proxmox_container: async () => (await resource()).guestResource(await container()),
  },
  dataSources: {
    proxmox_vm: async () => (await dataSources()).guestDataSource(await vm()),
    proxmox_vms: async () => (await dataSources()).guestsDataSource("qemu", "vms"),
    proxmox_container: async () => (await dataSources()).guestDataSource(await container()),
    proxmox_containers: async () => (await dataSources()).guestsDataSource("lxc", "containers"),
  },
};
