import { isShared, type Storage, storagesOn } from "../cluster/inventory.ts";
import { drivesOf, type Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { migrate } from "../ops/migrate.ts";
import { isSeedIso } from "../seed/seed.ts";
import { driveText } from "../wishes.ts";
import { writeConfig } from "./write.ts";

/**
 * Maps each local storage to another that its disks want, so that they are copied only once. One that holds a disk
 * which is to stay is not mapped, unless the target lacks it.
 */
function storageMap(
  desired: Desired,
  guest: Guest,
  local: (storage?: string) => boolean,
  there: readonly Storage[],
): string | undefined {
  const targets = new Map<string, Set<string>>();
  for (const [key, { storage, media }] of drivesOf(guest)) {
    if (storage === undefined || media === "cdrom" || !local(storage)) continue;
    const stays = media === "disk" && there.some(({ id }) => id === storage) ? storage : undefined;
    const wanted = driveText(desired.keys[key], "storage") ?? desired.diskStorage ?? stays;
    targets.set(storage, new Set([...(targets.get(storage) ?? []), ...(wanted ? [wanted] : [])]));
  }
  const pairs = [...targets].map(([from, to]) => [from, to.has(from) ? from : ([...to][0] ?? from)]);
  return pairs.some(([from, to]) => from !== to) ? pairs.map((pair) => pair.join(":")).join(",") : undefined;
}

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
  return migrate(api, guest, target, storageMap(desired, guest, local, await storagesOn(api, target)));
}
