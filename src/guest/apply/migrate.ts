import { isShared, storagesOn } from "../cluster/inventory.ts";
import { routeOf, storageMap } from "../cluster/route.ts";
import { readSnapshots, volumeUses } from "../cluster/volume-uses.ts";
import { driveAt, drivesOf, type Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { migrate, moveDisk } from "../ops/migrate.ts";
import { isSeedIso } from "../seed/seed.ts";
import { writeConfig } from "./write.ts";

/** Migrates a guest, and has its local volumes copied straight to the storages that they are wanted on. */
export async function moveToNode(job: Job, desired: Desired, from: Guest, target: string): Promise<Guest> {
  const { api } = job;
  const storages = await storagesOn(api, from.node);
  const local = (id?: string): boolean => !isShared(storages, id);
  let guest = from;
  for (const [key, drive] of drivesOf(from)) {
    // A local ISO blocks a migration. The differ makes a seed disk on the other side.
    if (!isSeedIso(drive.volume) || !local(drive.storage)) continue;
    job.remember({ cloudInitSlot: key });
    guest = await writeConfig(job, guest, { set: { [key]: "none,media=cdrom" }, keepBoot: true });
  }
  const volumes = volumeUses(guest, await readSnapshots(api, guest));
  const route = await routeOf(api, { guest, volumes, target, desired });
  for (const { key, via } of route.detours) guest = await moveDisk(api, guest, key, via);
  guest = await migrate(api, guest, target, storageMap(route));
  for (const { key, to } of route.detours) {
    if (driveAt(guest, key)?.storage !== to) guest = await moveDisk(api, guest, key, to);
  }
  return guest;
}
