/** The steps of a rebuild: copy while the guest runs, swap while it is off, and put back or clear away. */
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import { printOptions } from "../../pve/formats/guest-config.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { diagnose } from "../../schema/diagnostics.ts";
import { reread } from "../cluster/observe.ts";
import { driveAt, type Guest, label, optionsOf } from "../guest.ts";
import { identityOf } from "../identity.ts";
import type { Desired, Policy } from "../intent.ts";
import type { Job } from "../job.ts";
import { settle } from "../ops/settle.ts";
import {
  handoverKey,
  isUnfinished,
  type Mark,
  marksOf,
  oldDisks,
  oldMark,
  spareDisks,
  spareMark,
  tagsWith,
  type UnusedDisk,
} from "./marks.ts";
import { ARCHIVE_KEYS, type Create, handOver, makeScratch, removeScratch, type Scratch } from "./scratch.ts";

/** A volume that is to go into a slot. */
interface Incoming {
  readonly slot: string;
  readonly volume: string;
  readonly bytes?: number;
}

/** Disks that the guest holds as unused, and the settings that go with them. */
export interface Copies {
  readonly disks: readonly Incoming[];
  readonly settings: Readonly<Record<string, string>>;
}

/** Makes the new disks, and gives them to the guest as unused ones. It may run meanwhile, and sees nothing of them. */
export async function makeCopies(
  job: Job,
  create: Create,
  plan: Scratch,
  { keys }: Desired,
  found: Guest,
): Promise<{ guest: Guest; copies: Copies }> {
  const { api } = job;
  const { policy } = plan.intent;
  const cleared = await removeLeftovers(job, policy, found);
  const marked = await settle(api, cleared, (now) => ({
    tags: tagsWith(now, [...marksOf(now).filter(hasFields), []]),
  }));
  api.caller.progress(`Making the new ${plan.slots.join(", ")} of ${label(marked)}`);
  const scratch = await makeScratch(job, create, plan, marked);
  const guest = await handOver(job, scratch, marked, plan.slots);
  await removeScratch(job, policy, guest);
  const disks = plan.slots.map((slot, index) => ({
    slot,
    volume: guest.config[handoverKey(index)] ?? "",
    bytes: driveAt(scratch, slot)?.bytes,
  }));
  const follows = ([key]: [string, string]): boolean =>
    guest.kind === "lxc" && ARCHIVE_KEYS.includes(key) && !(key in keys);
  return { guest, copies: { disks, settings: Object.fromEntries(Object.entries(scratch.config).filter(follows)) } };
}

const hasFields = (mark: Mark): boolean => mark.length > 0;

/** Puts volumes into their slots in one write. The slots keep their options, and what they held becomes unused. */
async function exchange(
  job: Job,
  found: Guest,
  { disks, settings }: Copies,
  marks: (now: Guest) => Mark[],
): Promise<Guest> {
  const guest = await settle(job.api, found, (now) => {
    if (disks.every(({ slot, volume }) => driveAt(now, slot)?.volume === volume)) return {};
    const set = { ...settings };
    for (const { slot, volume, bytes } of disks) {
      const { size: _size, format: _format, ...options } = optionsOf(now, slot);
      set[slot] = printOptions(now.kind, slot, { ...options, file: volume, ...(bytes && { size: formatSize(bytes) }) });
      // Proxmox forgets a root disk that is overwritten.
      if (slot === "rootfs") set[firstUnusedKey(now)] = driveAt(now, slot)?.volume ?? "";
    }
    return { set, tags: tagsWith(now, marks(now)) };
  });
  job.identity.current = identityOf(guest, job.identity.current);
  return guest;
}

function firstUnusedKey({ config }: Guest): string {
  let index = 0;
  while (`unused${index}` in config) index++;
  return `unused${index}`;
}

/** After an unfinished rebuild the slot holds a copy, and the disk from before that remains the one to return to. */
export function swapIn(job: Job, guest: Guest, copies: Copies): Promise<Guest> {
  job.api.caller.progress(`Giving ${label(guest)} its new disks`);
  return exchange(job, guest, copies, (now) => {
    const old = oldDisks(now);
    const displaced = copies.disks.flatMap(({ slot, volume }) => [
      old.some((disk) => disk.slot === slot) ? spareMark(driveAt(now, slot)?.volume ?? "") : oldMark(now, slot),
      spareMark(volume),
    ]);
    return [...old.map(({ mark }) => mark), ...displaced];
  });
}

/** Gives a stopped guest the disks that it had before its rebuild, if that has taken any out. */
export async function putBack(job: Job, guest: Guest): Promise<Guest> {
  const disks = oldDisks(guest);
  if (disks.length === 0) return guest;
  job.api.caller.progress(`Putting the old disks of ${label(guest)} back`);
  const ostype = disks.find(({ osType }) => osType)?.osType;
  return exchange(job, guest, { disks, settings: ostype ? { ostype } : {} }, (now) => [
    ...spareDisks(now).map(({ volume }) => spareMark(volume)),
    ...disks.map(({ slot }) => spareMark(driveAt(now, slot)?.volume ?? "")),
  ]);
}

/** Ends the way back. The old disks are then deleted with the other leftovers, or stay as unused disks. */
export function closeRebuild(job: Job, guest: Guest, old: "delete" | "keep"): Promise<Guest> {
  if (!isUnfinished(guest)) return Promise.resolve(guest);
  return settle(job.api, guest, (now) => {
    const going = [...spareDisks(now), ...(old === "delete" ? oldDisks(now) : [])];
    return { tags: tagsWith(now, [[], ...going.map(({ volume }) => spareMark(volume))]) };
  });
}

/** Removes the scratch guest and the spare disks. Only the marks of old disks that can still go back remain. */
async function removeLeftovers(job: Job, policy: Policy, found: Guest): Promise<Guest> {
  if (!isUnfinished(found)) return found;
  await removeScratch(job, policy, found);
  let guest = await reread(job.api, found);
  for (const disk of spareDisks(guest)) guest = await deleteDisk(job, guest, disk);
  return settle(job.api, guest, (now) => ({
    tags: tagsWith(
      now,
      oldDisks(now).map(({ mark }) => mark),
    ),
  }));
}

async function deleteDisk({ api, report }: Job, guest: Guest, { key, volume }: UnusedDisk): Promise<Guest> {
  api.caller.progress(`Deleting ${volume} of ${label(guest)}`);
  try {
    return await settle(api, guest, ({ config }) => (config[key]?.startsWith(volume) ? { unset: [key] } : {}));
  } catch (error) {
    if (!hasCode(error, "failed", "conflict", "invalid") || !hasCause(error, "volumeInUse")) throw error;
    const detail = `A snapshot holds ${volume}, so it stays as ${key}. Delete it once the snapshot is gone.`;
    report.warn(`An old disk of ${label(guest)} was not deleted`, detail);
    return reread(api, guest);
  }
}

/** It runs even after a failure or Ctrl-C, and never fails: the next apply removes what stays. */
export async function clearLeftovers(job: Job, policy: Policy, found: Guest): Promise<Guest> {
  const api = job.api.caller.signal.aborted ? job.api.aftermath() : job.api.within(policy.timeoutMilliseconds);
  try {
    return await removeLeftovers({ ...job, api }, policy, await reread(api, found));
  } catch (error) {
    const { summary, detail } = diagnose(error);
    const remedy = `The next apply removes them.\n${summary}\n${detail}`.trim();
    job.report.warn(`The rebuild of ${label(found)} has left disks or a scratch guest behind`, remedy);
    return found;
  }
}
