/** What a plan says of a rebuild. */
import type { DiffInput, Notice } from "../../guest/diff/steps.ts";
import type { Effect } from "../../guest/effects.ts";
import { driveAt, drivesOf, type Guest, label } from "../../guest/guest.ts";
import { isPlanned, type Job } from "../../guest/job.ts";
import { isUnfinished, oldDisks, spareDisks } from "../../guest/rebuild/marks.ts";
import { planScratch } from "../../guest/rebuild/scratch.ts";
import { MissingSource } from "../../guest/sources/source.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { laterOrNever, reportCandidates, warn } from "./checks-on-server.ts";
import type { Forecast } from "./dialect.ts";

function named(guest: Guest, slot: string): string {
  const { volume, bytes } = driveAt(guest, slot) ?? {};
  return `${slot} (${volume}${bytes ? `, ${formatSize(bytes)}` : ""})`;
}

export function wordRebuild({ desired, guest, policy }: DiffInput, { certain }: Effect): Notice {
  const { slots = [], edit } = desired.rebuild ?? {};
  const lost = `The contents of ${slots.map((slot) => named(guest, slot)).join(", ")} ${certain ? "will" : "would"} be lost.`;
  const old = oldDisks(guest).map(({ volume }) => volume);
  if (!edit) {
    const detail = `An unfinished rebuild gave it disks from another source, and ${old.join(", ")} will return. ${lost}`;
    return { summary: `${label(guest)} will get its old disks back`, detail };
  }
  const kept = drivesOf(guest).flatMap(([slot, { media }]) =>
    media === "disk" && !slots.includes(slot) ? [slot] : [],
  );
  // The template can change between the plan and its apply, so the plan names all that it may renew.
  const fromTemplate = slots.filter((slot) => !edit.images.includes(slot));
  const sentences = [
    lost,
    fromTemplate.length > 1 && `Of ${fromTemplate.join(", ")}, one that the new template lacks stays as it is.`,
    old.length > 0 && `So will those of ${old.join(", ")}, which an unfinished rebuild took out.`,
    kept.length > 0 && `The data on ${kept.join(", ")} stays.`,
    policy.lastBackup?.storage && "It is backed up first, while it is off.",
    "It keeps its VMID and MAC addresses, and gets new SSH host keys.",
  ];
  const detail = sentences.filter(Boolean).join(" ");
  return { summary: `${label(guest)} ${certain ? "will" : "may"} be rebuilt`, detail, path: edit.path };
}

/** Whether an earlier rebuild has left something that only an update can clear away. */
export function needsClearing({ guest, policy }: Pick<DiffInput, "guest" | "policy">): boolean {
  return policy.group !== undefined && isUnfinished(guest);
}

export function leftoverNotices(input: DiffInput): Notice[] {
  if (!needsClearing(input)) return [];
  const spare = spareDisks(input.guest).map(({ volume }) => volume);
  const old = input.desired.rebuild ? [] : oldDisks(input.guest).map(({ key }) => key);
  const sentences = [
    `Its scratch guest is destroyed, if it has one${spare.length > 0 ? `, and so are ${spare.join(", ")}` : ""}.`,
    ...(old.length > 0 ? [`The disks from before it stay, as ${old.join(", ")}.`] : []),
  ];
  return [
    { summary: `What a rebuild of ${label(input.guest)} left will be cleared away`, detail: sentences.join(" ") },
  ];
}

/** Asks whether the new disks can be made. */
export async function checkRebuild(job: Job, { intent, guest }: Forecast): Promise<void> {
  try {
    reportCandidates(job, (await planScratch(job, intent, guest))?.candidates ?? []);
  } catch (error) {
    if (!(error instanceof MissingSource)) throw error;
    if (!isPlanned(job.run, error.id)) warn(job.report, [laterOrNever(error)]);
  }
}
