import type { Family } from "../../objects/connection.ts";

/** The native guests, with a `proxmox_vm` data source that takes bpg's spelling too. */
export function withBpgSpelling(native: Family): Family {
  const load = native.dataSources?.proxmox_vm;
  if (!load) throw new TypeError("The family has no proxmox_vm data source.");
  const proxmox_vm = async () => (await import("./vm-data-source.ts")).inBothSpellings(await load());
  return { ...native, dataSources: { ...native.dataSources, proxmox_vm } };
}
