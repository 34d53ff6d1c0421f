import type { Drive } from "../../pve/formats/guest-config.ts";
import { isCloudInitKey } from "../../pve/formats/keys.ts";
import { isUnknown } from "../../schema/values.ts";
import { driveAt, drivesOf, label } from "../guest.ts";
import type { CloudInit } from "../intent.ts";
import { isSeed, seedFileName } from "../seed/seed.ts";
import { type DiffInput, type Draft, draftedGuest } from "./steps.ts";

/** Whether a drive is left to {@link diffCloudInit}, even in a slot that is ours and that the configuration does not name. */
export function carriesCloudInit({ desired, data }: DiffInput, key: string, { media, volume }: Drive): boolean {
  const ourSlot = key === data.cloudInitSlot && !(key in desired.keys);
  return media === "cloudinit" || (ourSlot && (isSeed(volume) || volume === "none"));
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
  // An inherited drive that we took out on its way to another slot.
  if (slot === undefined) return data.cloudInitSlot && !(data.cloudInitSlot in desired.keys) ? {} : undefined;
  const drive = driveAt(guest, slot);
  const ourSeed = slot === data.cloudInitSlot && drive?.media === "cdrom";
  // An inherited drive returns when our ISO goes, and makes way for a device that wants its slot.
  const wish = desired.keys[slot];
  return ourSeed || (drive?.media === "cloudinit" && wish && "options" in wish) ? {} : undefined;
}

/** Gives a VM exactly one `cidata` volume, since cloud-init reads only one. Runs after the slots that the user named. */
export function diffCloudInit(input: DiffInput, draft: Draft): void {
  const { desired, guest, data } = input;
  const volumes = drivesOf(guest).filter(([key, drive]) => isSeed(drive.volume) || carriesCloudInit(input, key, drive));
  const wanted = wantedVolume(input, volumes[0]?.[0]);
  if (wanted === undefined || keepsImportedSeed(input, draft, wanted, volumes[0]?.[1].volume)) return;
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
  draft.addsCloudInit = volumes.length === 0 && data.cloudInitSlot === undefined;
  if (wanted.seed) diffSeed(input, draft, slot, wanted);
  else
    diffProxmoxDrive(
      input,
      draft,
      slot,
      wanted,
      volumes[0]?.[1].media === "cloudinit" ? volumes[0][1].storage : undefined,
    );
}

/** An import cannot read the inline data back, so a seed stays until the settings that it carries change. */
function keepsImportedSeed({ data, fresh }: DiffInput, draft: Draft, wanted: CloudInit | null, volume = ""): boolean {
  if (!isSeed(volume) || fresh || data.cloudInitSlot !== undefined || !wanted || wanted.seed) return false;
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

function diffSeed(input: DiffInput, draft: Draft, slot: string, { seed }: CloudInit): void {
  const { guest, data } = input;
  const drive = driveAt(guest, slot);
  if (drive?.media === "cloudinit") draft.early.push(eject(slot));
  // The seed carries the name, the cards and the settings as they will be.
  const told = (key: string): boolean => isCloudInitKey(key) || /^(?:name|smbios1|net\d+)$/.test(key);
  const open = !seed || seed.unknown || draft.writes("cipassword") || Object.keys(draft.unknown).some(told);
  const current = !open && drive?.volume.endsWith(`/${seedFileName(draftedGuest(guest, draft), seed, data)}`);
  const placed = !seed?.storage || seed.storage === drive?.storage;
  if (!current || !placed) draft.late.push({ type: "seed", key: slot });
}

/** Empties a drive. A running VM frees its cloud-init volume only when the medium becomes `none`. */
export function eject(slot: string): Draft["early"][number] {
  return { type: "write", set: { [slot]: "none,media=cdrom" }, keepBoot: true };
}
