import type { DataSource } from "../../objects/connection.ts";
import type { Entry, Family } from "../../objects/family.ts";

/** The native guests, with a `proxmox_vm` data source that takes bpg's spelling too. */
export function withBpgSpelling(native: Family): Family {
  const widen = (entry: Entry<DataSource>): Entry<DataSource> => ({
    ...entry,
    load: async () => (await import("./vm-data-source.ts")).inBothSpellings(await entry.load()),
  });
  return {
    ...native,
    dataSources: native.dataSources?.map((each) => (each.name === "proxmox_vm" ? widen(each) : each)),
  };
}
