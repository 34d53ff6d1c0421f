import type { Drive } from "../../pve/formats/guest-config.ts";
import { isCloudInitKey } from "../../pve/formats/keys.ts";
import { isUnknown } from "../../schema/values.ts";
import { driveAt, drivesOf, label } from "../guest.ts";
import type { CloudInit } from "../intent.ts";
import { isSeed, isSeedIso, seedsOf } from "../seed/seed.ts";
import { diffSeed } from "./seed.ts";
import { type DiffInput, type Draft, eject } from "./steps.ts";

/** Whether a drive is left to {@link diffCloudInit}, even in a slot that is ours and that the configuration does not name. */
export function carriesCloudInit({ desired, data }: DiffInput, key: string, { media, volume }: Drive): boolean {
  const ourSlot = key === data.cloudInitSlot && !(key in desired.keys);
  return media === "cloudinit" || media === "seed" || (ourSlot && (isSeedIso(volume) || volume === "none"));
}

const PC_SLOTS = ["ide2", "ide0", "ide3", "ide1", "sata5", "sata4", "sata3", "sata2", "sata1", "sata0"];
const SCSI_SLOTS = Array.from({ length: 30 }, (_, index) => `scsi${index + 1}`);

function freeSlot({ desired, guest }: DiffInput, draft: Draft): string | undefined {
  const arch = draft.set.arch ?? guest.config.arch;
  const slots = arch === "aarch64" ? SCSI_SLOTS : [...PC_SLOTS, ...SCSI_SLOTS];
  return slots.find((slot) => !(slot in guest.config || slot in guest.pending || slot in desired.keys));
}

/** What the guest's one cloud-init volume should be, given that it has `slot`. Undefined leaves everything alone. */
function wantedVolume({ desired, guest, data }: DiffInput, slot: string | undefined): CloudInit | null | undefined {
  if (desired.cloudInit !== undefined) return desired.cloudInit;
  if (desired.open?.some(({ onlyDrives }) => !onlyDrives)) return undefined;
  if (data.addedCloudInit) return null;
  // Ours is a seed, or an inherited drive that we took out on its way to another slot.
  if (slot === undefined) return data.cloudInitSlot && !(data.cloudInitSlot in desired.keys) ? {} : undefined;
  const drive = driveAt(guest, slot);
  const ourSeed = slot === data.cloudInitSlot && drive?.media === "cdrom";
  // An inherited drive returns when our seed goes, and makes way for a device that wants its slot.
  const wish = desired.keys[slot];
  return ourSeed || (drive?.media === "cloudinit" && wish && "options" in wish) ? {} : undefined;
}

/** Gives a VM exactly one `cidata` volume, since cloud-init reads only one. Runs after the slots that the user named. */
export function diffCloudInit(input: DiffInput, draft: Draft): void {
  const { desired, guest, data } = input;
  const volumes = drivesOf(guest).filter(
    ([key, drive]) => drive.media !== "seed" && (isSeed(drive) || carriesCloudInit(input, key, drive)),
  );
  const wanted = wantedVolume(input, volumes[0]?.[0]);
  if (wanted === undefined || keepsImportedSeed(input, draft, wanted)) return;
  if (wanted?.seed) return void diffSeed(input, draft, wanted, wanted.seed, volumes);
  const seeds = seedsOf(guest).flatMap(([key]) => (key in desired.keys ? [] : [key]));
  (input.fresh ? draft.destroy : draft.detach).push(...seeds);
  const kept = wanted && volumes.find(([key]) => !(key in desired.keys) && key === (wanted.slot ?? key));
  for (const [key] of volumes) {
    if (key !== kept?.[0] && !(key in desired.keys)) draft.detach.push(key);
  }
  if (wanted === null) return;
  const slot = kept ? kept[0] : (wanted.slot ?? freeSlot(input, draft));
  if (slot === undefined || (!kept && !isVacant(input, draft, slot))) {
    const detail = `${slot ?? "Every slot"} of ${label(guest)} holds another drive. Name a free slot for it, or remove that drive.`;
    draft.refuse("There is no room for the cloud-init drive", detail, wanted.path);
    return;
  }
  if (!kept && volumes.length > 0) draft.needsStop("moving the cloud-init drive");
  else if (!kept && driveAt(guest, slot)?.media === "disk") draft.needsStop(`replacing ${slot}`);
  draft.cloudInitSlot = slot;
  draft.addsCloudInit = volumes.length + seedsOf(guest).length === 0 && data.cloudInitSlot === undefined;
  const former = volumes[0]?.[1];
  diffProxmoxDrive(input, draft, slot, wanted, former?.media === "cloudinit" ? former.storage : undefined);
}

/** An import cannot read the inline data back, so a seed stays until the settings that it carries change. */
function keepsImportedSeed({ guest, data, fresh }: DiffInput, draft: Draft, wanted: CloudInit | null): boolean {
  const seeded = drivesOf(guest).some(([, drive]) => isSeed(drive));
  if (!seeded || fresh || data.cloudInitSlot !== undefined || !wanted || wanted.seed) return false;
  return ![...Object.keys({ ...draft.set, ...draft.unknown }), ...draft.unset].some(isCloudInitKey);
}

function isVacant({ desired, guest }: DiffInput, draft: Draft, slot: string): boolean {
  const wish = desired.keys[slot];
  if (wish && "options" in wish) return false;
  return !(slot in guest.config) || draft.detach.includes(slot) || draft.destroy.includes(slot);
}

function diffProxmoxDrive(
  input: DiffInput,
  draft: Draft,
  slot: string,
  wanted: CloudInit,
  formerStorage?: string,
): void {
  const drive = driveAt(input.guest, slot);
  if (drive?.media === "cloudinit" && !draft.detach.includes(slot)) {
    const { storage = drive.storage, format = drive.format } = wanted;
    if (storage === drive.storage && format === drive.format) return;
    draft.early.push(eject(slot));
  }
  const storage = wanted.storage ?? formerStorage ?? input.defaultStorage;
  // The server refuses a format beside `media=cdrom`, and adds that itself.
  const kind: Record<string, string> = wanted.format ? { format: wanted.format } : { media: "cdrom" };
  draft.writeOptions("qemu", slot, { file: isUnknown(storage) ? storage : `${storage}:cloudinit`, ...kind });
}
