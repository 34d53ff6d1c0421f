import type { Api } from "../../pve/api.ts";
import type { Fit } from "../cluster/fit.ts";
import { storagesOn } from "../cluster/inventory.ts";
import { list, type MissingObject } from "../cluster/need.ts";
import { snapshotNames } from "../cluster/volume-uses.ts";
import type { Notice } from "../diff/steps.ts";
import { drivesOf, type Guest, label } from "../guest.ts";
import type { CloneSource } from "../intent.ts";

/** The kinds of storage that have no copy-on-write. */
const NO_LINKS = ["lvm", "iscsi", "iscsidirect"];

/** Why Proxmox would not copy the source, whichever node the copy is for. */
export async function cloneLimits(api: Api, clone: CloneSource, original: Guest): Promise<Omit<Fit, "doubts">> {
  const { linked, snapshot, path } = clone;
  const refusals: Notice[] = [];
  const missing: MissingObject[] = [];
  const storages = linked ? await storagesOn(api, original.node) : [];
  for (const [key, drive] of drivesOf(original)) {
    const type = storages.find(({ id }) => id === drive.storage)?.type ?? "";
    if (drive.media !== "disk" || key === "tpmstate0" || !NO_LINKS.includes(type)) continue;
    const detail = `Its ${key} is on ${drive.storage}, and a storage of type ${type} has none. Make a full clone.`;
    refusals.push({ summary: `${label(original)} cannot have linked clones`, detail, path });
  }
  const names = snapshot === undefined ? undefined : await snapshotNames(api, original);
  if (snapshot !== undefined && names && !names.includes(snapshot)) {
    const summary = `${label(original)} has no snapshot ${JSON.stringify(snapshot)}`;
    missing.push({ id: snapshot, summary, detail: `Its snapshots are: ${list(names)}.`, path });
  }
  if (original.running && snapshot === undefined && (original.kind === "lxc" || "tpmstate0" in original.config)) {
    const what = original.kind === "lxc" ? "a running container" : "the TPM of a running VM";
    const detail = `Proxmox copies ${what} only from a snapshot. Stop it, or clone a snapshot.`;
    missing.push({ id: "", summary: `${label(original)} cannot be cloned while it runs`, detail, path });
  }
  return { refusals, missing };
}
