/** Writes and removes the note that `../note.ts` describes. */
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import { isDevice } from "../../pve/formats/keys.ts";
import { diagnose } from "../../schema/diagnostics.ts";
import { readConfig } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import type { Job } from "../job.ts";
import { addedDevices, describedWith } from "../note.ts";
import { mergeOwnership } from "../private-data.ts";

interface Change {
  readonly set: Readonly<Record<string, string>>;
  readonly unset: readonly string[];
}

/** The same write, which keeps the guest's note and adds to it the devices that it adds. */
export function keepingNote(job: Job, guest: Guest, change: Change): Change {
  const { set, unset } = change;
  const isNew = (key: string): boolean =>
    isDevice(key) && !(key in guest.config) && !/cloudinit|serial=(?:cidata|config2)-/.test(set[key] ?? "");
  const added = job.notesDevices ? Object.keys(set).filter(isNew) : [];
  const rewrites = "description" in set || unset.includes("description");
  if (added.length === 0 && !(guest.note && rewrites)) return change;
  const note = { ...guest.note, added: [...new Set([...addedDevices(guest.note), ...added])].join(";") || undefined };
  const description = describedWith(rewrites ? set.description : guest.config.description, note, guest.vmId);
  if (description === undefined) return change;
  return { set: { ...set, description }, unset: unset.filter((key) => key !== "description") };
}

/** A note takes a privilege that the work itself may not need, and the work then goes on without it. */
export function mayNotNote(error: unknown): boolean {
  return hasCode(error, "forbidden") && hasCause(error, "lacksConfigOptions");
}

/** Takes over the devices that an update added before it was killed. */
export function claimNoted(job: Job, guest: Guest): void {
  const { owned } = job.privateData();
  const added = addedDevices(guest.note).filter((key) => key in guest.config);
  if (added.length === 0) return;
  const claims = added.map((key) => [key, []]);
  job.remember({ owned: mergeOwnership(owned ?? {}, Object.fromEntries(claims)) });
}

/** It runs even if interrupted, and never fails: the next update removes a note that stays. */
export async function clearNote(job: Job, guest: Guest): Promise<Guest> {
  if (!guest.note) return guest;
  const api = job.api.aftermath();
  try {
    const { config, note } = await readConfig(api, guest);
    const params = config.description === undefined ? { delete: "description" } : { description: config.description };
    if (note && note.creating === guest.note.creating)
      await api.write("PUT", guestPath(guest, "/config"), params, { idempotent: true });
    return { ...guest, note: undefined };
  } catch (error) {
    if (mayNotNote(error)) job.remember({ noteStays: true });
    const { summary, detail } = diagnose(error);
    job.report.warn(`Drover's note stays in the description of ${label(guest)}`, `${summary}\n${detail}`.trim());
    return guest;
  }
}
