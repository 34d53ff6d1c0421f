import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { isShared, type Storage, storagesOn } from "../cluster/inventory.ts";
import { observe, readStatus, reread } from "../cluster/observe.ts";
import { drivesOf, type Guest, guestPath, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { isSeed } from "../seed/seed.ts";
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

/** Moves a guest with its local volumes; live if it is a running VM. */
export async function migrate(job: Job, desired: Desired, from: Guest, target: string): Promise<Guest> {
  const { api } = job;
  const storages = await storagesOn(api, from.node);
  const local = (id?: string): boolean => !isShared(storages, id);
  let guest = from;
  for (const [key, drive] of drivesOf(from)) {
    // A local ISO blocks a migration. The differ inserts a new seed on the other side.
    if (!isSeed(drive.volume) || !local(drive.storage)) continue;
    job.remember({ cloudInitSlot: key });
    guest = await writeConfig(job, guest, { set: { [key]: "none,media=cdrom" }, keepBoot: true });
  }
  const map = storageMap(desired, guest, local, await storagesOn(api, target));
  const live = guest.running ? { online: true, "with-local-disks": true } : {};
  const params = guest.kind === "qemu" ? { target, targetstorage: map, ...live } : { target, "target-storage": map };
  api.caller.progress(`Migrating ${label(guest)} from ${guest.node} to ${target}`);
  await api.task("POST", guestPath(guest, "/migrate"), params);
  return guest.ha ? arrival(job, guest, target) : reread(api, { ...guest, node: target });
}

/** An HA guest's task only queues the request. */
async function arrival({ api }: Job, guest: Guest, target: string): Promise<Guest> {
  const there = { ...guest, node: target };
  try {
    await api.until(`the HA manager to move ${label(guest)} to ${target}`, async () => {
      const status = await unless(readStatus(api, there), "absent");
      return (status && status.running === guest.running) || undefined;
    });
  } catch (error) {
    if (!hasCode(error, "timeout")) throw error;
    const now = await observe(api.aftermath(), guest, "change");
    const detail = `It is on ${now?.node}. An HA rule or group may keep it there; see the HA manager's log.`;
    throw new PveError("timeout", `The HA manager did not move ${label(guest)} to ${target}\n${detail}`);
  }
  return reread(api, there);
}
