import { type Family, nativeName } from "../../objects/family.ts";

const guestFile = nativeName("guest_file", async () => (await import("./guest-file.ts")).guestFile);

export const operations: Family = {
  actions: [
    nativeName("guest_power", async () => (await import("./power.ts")).powerAction),
    nativeName("guest_snapshot", async () => (await import("./snapshot.ts")).snapshotAction),
    nativeName("guest_backup", async () => (await import("./backup.ts")).backupAction),
    nativeName("guest_exec", async () => (await import("./exec.ts")).execAction),
    nativeName("node_drain", async () => (await import("./drain.ts")).drainAction),
  ],
  dataSources: [guestFile],
  ephemeralResources: [guestFile],
};
