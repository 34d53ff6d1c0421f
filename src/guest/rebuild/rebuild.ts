/** Which disks a rebuild renews, and what speaks against it. It is pure. */

import { factsOf } from "../../pve/formats/keys.ts";
import { isUnknown, type Path } from "../../schema/values.ts";
import { bootDisk } from "../diff/kept-disks.ts";
import type { DiffInput, Draft } from "../diff/steps.ts";
import { isDisplaced } from "../drain/record.ts";
import { driveAt, type Guest, isTemplate, label, noun } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { isAdopting, type PrivateData } from "../private-data.ts";
import { driveWish, hasOptions, wishedText } from "../wishes.ts";
import { oldDisks } from "./marks.ts";

/** An edit of what a guest was made from, which the configuration asks to have rebuilt. */
export interface SourceEdit {
  /** Its template or archive is another, or what goes with the archive is. */
  readonly source: boolean;
  /** The slots whose image is another. */
  readonly images: readonly string[];
  /** False if that depends on an input which is not known yet. */
  readonly certain: boolean;
  readonly path: Path;
}

export interface Rebuild {
  /** The slots whose disks lose their contents. */
  readonly slots: readonly string[];
  /** Missing if the disks from before an unfinished rebuild return, because the edit was undone. */
  readonly edit?: SourceEdit;
}

/** `kept` is an edit that is only to be recorded. */
export function rebuildOf(
  desired: Desired,
  guest: Guest,
  data: PrivateData,
  edit: SourceEdit | "kept" | undefined,
): Rebuild | undefined {
  if (edit === "kept") return undefined;
  if (edit) {
    const slots = new Set([...(edit.source ? slotsFromSource(desired, guest, data) : []), ...edit.images]);
    return { slots: [...slots], edit };
  }
  const slots = isAdopting(data) ? [] : oldDisks(guest).map(({ slot }) => slot);
  return slots.length > 0 ? { slots } : undefined;
}

/**
 * Where nothing says which disks came from a template, as after an import or a restore, only the boot disk is taken to.
 * EFI variables and a TPM stay.
 */
function slotsFromSource({ keys }: Desired, guest: Guest, data: PrivateData): string[] {
  if (guest.kind === "lxc") return ["rootfs"];
  const inherited = (data.restored ? undefined : data.disks?.inherited) ?? [bootDisk(guest) ?? ""];
  return inherited.filter((slot) => {
    const [drive, wish] = [driveAt(guest, slot), keys[slot]];
    const { volume, image } = driveWish(wish);
    const otherwise = volume?.value || image?.value || (wish && !hasOptions(wish));
    return drive?.media === "disk" && drive.owner === guest.vmId && !factsOf("qemu", slot).system && !otherwise;
  });
}

/** Has the guest stop for its rebuild, or refuses that. */
export function diffRebuild({ desired, guest }: DiffInput, draft: Draft): void {
  const { rebuild, keys, nodes } = desired;
  if (!rebuild) return;
  const { slots, edit } = rebuild;
  const certain = edit?.certain ?? true;
  draft.needsStop(rebuildReason(rebuild), certain);
  const refuse = (detail: string, path: Path | undefined = edit?.path): void => {
    if (certain) draft.refuse(`${label(guest)} cannot be rebuilt`, detail, path);
    else draft.warn(`${label(guest)} cannot be rebuilt, should its source change`, detail, path);
  };
  const replace = `Write replace_on_source_change = true in place of rebuild_on_source_change, for a new ${noun(guest.kind)}.`;
  if (isTemplate(guest)) refuse(`It is a template, whose disks cannot change. ${replace}`);
  else if (slots.length === 0) refuse(`None of its disks came from a source. ${replace}`);
  else if (guest.config.protection === "1" || wishedText(keys.protection) === "1")
    refuse("It is protected. Set protection to false and apply, and then change the source.", ["protection"]);
  else if (nodes && !isUnknown(nodes) && !nodes.includes(guest.node) && !isDisplaced(nodes, guest))
    refuse("It is also to move to another node. Apply one of the two changes first.", desired.paths.nodes);
}

export function rebuildReason({ slots }: Rebuild): string {
  return `rebuilding ${slots.join(", ")}`;
}
