import type { Api } from "../../pve/api.ts";
import type { Notice, Step } from "../diff/steps.ts";
import { driveAt, type Guest, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { readSnapshots, volumeUses } from "./volume-uses.ts";

/** The steps that Proxmox refuses because of the guest's snapshots. */
export async function snapshotRefusals(
  api: Api,
  guest: Guest,
  steps: readonly Step[],
  desired?: Desired,
): Promise<Notice[]> {
  const converts = steps.some(({ type }) => type === "template") && desired?.template.known;
  const freed = steps.flatMap((step) => {
    if (step.type === "move" && typeof step.storage === "string") return [{ key: step.key, verb: "moved" }];
    return step.type === "remove" && step.destroy ? step.keys.map((key) => ({ key, verb: "deleted" })) : [];
  });
  const snapshots = converts || freed.length > 0 ? await readSnapshots(api, guest) : [];
  if (snapshots.length === 0) return [];
  if (converts) {
    const detail = `Proxmox converts no guest that has snapshots. Delete them: ${snapshots.map(({ name }) => name).join(", ")}.`;
    return [{ summary: `${label(guest)} cannot become a template`, detail, path: desired?.paths.template }];
  }
  const uses = volumeUses(guest, snapshots);
  return freed.flatMap(({ key, verb }) => {
    const holders = uses.find(({ volume }) => volume === driveAt(guest, key)?.volume)?.snapshots ?? [];
    if (holders.length === 0) return [];
    const detail = `Proxmox frees no volume that a snapshot holds. Delete these snapshots first: ${holders.join(", ")}.`;
    return [{ summary: `${key} of ${label(guest)} cannot be ${verb}`, detail, path: desired?.keys[key]?.path }];
  });
}
