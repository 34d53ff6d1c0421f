import type { Drive } from "../../pve/formats/guest-config.ts";
import { factsOf, keyPrefix } from "../../pve/formats/keys.ts";
import { formatSize, UNITS } from "../../pve/formats/size.ts";
import { mayBe } from "../../schema/planned.ts";
import { isKnown, isUnknown, type Path, UNKNOWN, type Unknown } from "../../schema/values.ts";
import { driveAt, drivesOf, isForeign, label, optionsOf } from "../guest.ts";
import { type DriveWish, driveText, driveWish, hasOptions, type OptionsWish, satisfied, type Wish } from "../wishes.ts";
import { carriesCloudInit } from "./cloud-init.ts";
import { announceReturn, keptVolume, outlastsLine, warnOfStay } from "./kept-disks.ts";
import { checkLimits } from "./limits.ts";
import { isComplete, mergeOptions, removableOptions } from "./settings.ts";
import type { DiffInput, Draft } from "./steps.ts";

/** LVM rounds a volume up to its 4 MiB extent, and ZFS and RBD to less. */
export function holdsSize(wanted: number, actual: number): boolean {
  const extent = 4 * UNITS.M;
  return actual >= wanted && actual <= Math.ceil(wanted / extent) * extent;
}

/** What Proxmox gives a container that names no root disk. */
export const DEFAULT_ROOT_GIB = 4;

/** Diffs one drive slot. `wish` is undefined for one that we own and that is no longer mentioned. */
export function diffDrive(input: DiffInput, draft: Draft, key: string, wish: Wish | undefined): void {
  const drive = driveAt(input.guest, key);
  if (hasOptions(wish)) {
    const kept = drive ? undefined : keptVolume(input, key, wish);
    if (kept) attachAgain(input, draft, key, wish, kept);
    else if (!drive) {
      warnOfLoss(input, draft, key, wish);
      add(input, draft, key, wish);
    } else if (mustMakeWay(input, key, wish, drive)) replace(input, draft, key, wish, drive);
    else adjust(input, draft, key, wish, drive);
  } else if (isUnknown(wish?.value)) mayChange(input, draft, key, wish.path);
  else if (drive && !wish && key !== "rootfs" && outlastsLine(input, key, drive)) {
    warnOfStay(input, draft, key, drive);
    adjust(input, draft, key, { options: {} }, drive);
  } else if (drive && key !== "rootfs" && (wish || !carriesCloudInit(input, key, drive))) {
    removeDrive(input, draft, key, drive, deletesOnRemoval(input, key, drive), wish?.path);
  }
}

/** Notes the worst that can follow for a slot of which nothing is known yet. */
export function mayChange(input: DiffInput, draft: Draft, key: string, path?: Path): void {
  const drive = driveAt(input.guest, key);
  draft.write(key, UNKNOWN);
  if (drive?.media !== "disk") return;
  draft.volumes.push({ type: "move", key, storage: UNKNOWN });
  draft.needsStop(`changing ${key}`, false);
  if (key === "rootfs" || input.fresh || draft.removals.some(({ slot }) => slot === key)) return;
  draft.removals.push({ slot: key, drive, destroy: deletesOnRemoval(input, key, drive), certain: false, path });
}

function deletesOnRemoval(input: DiffInput, key: string, drive: Drive): boolean {
  return mayBe(input.policy.onDiskRemoval, "delete") && mayDestroy(input, key, drive);
}

/** It is attached before anything else, so that it can then be moved and grown like any other. */
function attachAgain(input: DiffInput, draft: Draft, key: string, wish: OptionsWish, kept: Drive): void {
  if (!announceReturn(input, draft, key, wish, kept)) return;
  const size: OptionsWish["whenNew"] = kept.bytes ? { size: formatSize(kept.bytes) } : {};
  add(input, draft, key, { ...wish, whenNew: { ...wish.whenNew, ...size }, drive: { volume: { value: kept.volume } } });
  const text = draft.set[key];
  if (text !== undefined) draft.early.push({ type: "write", set: { [key]: text } });
  relocate(input, draft, key, wish, kept);
  resize(input, draft, key, wish, kept);
}

/** A disk that someone took out comes back without its data, if it is not known which volume it was. */
function warnOfLoss({ guest, owned, fresh, data }: DiffInput, draft: Draft, key: string, wish: OptionsWish): void {
  if (fresh || !(owned[key] || data.disks?.detached?.[key]) || wish.media === "cdrom" || wish.drive?.volume?.value)
    return;
  const unused = Object.keys(guest.config).filter((each) => keyPrefix(each) === "unused");
  const kept = unused.map((each) => guest.config[each]).join(", ");
  const remedy = kept && ` If its data is on an unused disk (${kept}), attach that to ${key} again before you apply.`;
  draft.warn(`${key} of ${label(guest)} will be a new disk`, `The slot is empty on the server.${remedy}`, wish.path);
}

/** Only the guest's own volumes are ever freed, and none that is wanted in another slot. */
function mayDestroy({ desired, guest, owned }: DiffInput, key: string, drive: Drive): boolean {
  const wantedElsewhere = Object.values(desired.keys).some((wish) => driveText(wish, "volume") === drive.volume);
  return drive.owner === guest.vmId && !owned[key]?.includes("volume") && !wantedElsewhere;
}

/** Whether a disk that is to be deleted may yet be spared, by the policy or by a slot that turns out to want it. */
function mayBeSpared({ desired: { keys, open = [] }, policy: { onDiskRemoval } }: DiffInput): boolean {
  const namesVolume = (wish: Wish): boolean => isUnknown(driveWish(wish).volume?.value);
  return !onDiskRemoval.known || open.length > 0 || Object.values(keys).some(namesVolume);
}

export function removeDrive(
  input: DiffInput,
  draft: Draft,
  key: string,
  drive: Drive,
  destroy: boolean,
  path?: OptionsWish["path"],
): void {
  (destroy && drive.media === "disk" ? draft.destroy : draft.detach).push(key);
  if (drive.media !== "disk" || input.fresh) return;
  draft.removals.push({ slot: key, drive, destroy, certain: !(destroy && mayBeSpared(input)), path });
}

/** Whether what is in the slot cannot become what is wanted. */
function mustMakeWay({ guest, owned }: DiffInput, key: string, wish: OptionsWish, drive: Drive): boolean {
  if (drive.media !== (wish.media ?? "disk")) return true;
  const { volume, storage, size, image } = driveWish(wish);
  if (volume?.value) return !isUnknown(volume.value) && volume.value !== drive.volume;
  const allocates = storage?.value || size?.value || image?.value;
  if (allocates && owned[key]?.includes("volume") && drive.owner !== guest.vmId) return true;
  const options = optionsOf(guest, key);
  return (factsOf("qemu", key).builtIn ?? []).some((name) => {
    const setting = wish.options[name];
    return setting && !isUnknown(setting.value) && !satisfied(setting, options[name]);
  });
}

/** Whether an input that is not known yet could call for another volume in the slot. */
function mayMakeWay(key: string, wish: OptionsWish): boolean {
  const builtIn = (factsOf("qemu", key).builtIn ?? []).map((name) => wish.options[name]);
  return [wish.drive?.volume, ...builtIn].some((setting) => isUnknown(setting?.value));
}

function replace(input: DiffInput, draft: Draft, key: string, wish: OptionsWish, drive: Drive): void {
  const { guest, owned, fresh } = input;
  if (key === "rootfs" || (drive.media === "disk" && wish.media === "cdrom" && !owned[key])) {
    const detail = `${key} of ${label(guest)} holds the disk ${drive.volume}. Use another slot, or remove that disk first.`;
    draft.refuse(`${key} is taken`, detail, wish.path);
    return;
  }
  removeDrive(input, draft, key, drive, fresh && !input.desired.restored && mayDestroy(input, key, drive), wish.path);
  // A slot whose removal is pending cannot be given another kind of medium, nor another TPM.
  const sameKind = drive.media === (wish.media ?? "disk") && keyPrefix(key) !== "tpmstate";
  if (!sameKind) draft.needsStop(`replacing ${key}`);
  add(input, draft, key, wish);
}

function add(input: DiffInput, draft: Draft, key: string, wish: OptionsWish): void {
  const { guest, defaultStorage } = input;
  const wished = (field: keyof DriveWish): string | Unknown | undefined => wish.drive?.[field]?.value ?? undefined;
  const options: Record<string, string | Unknown> = { ...wish.whenNew, ...mergeOptions({}, wish, [], true) };
  if (!isComplete(draft, key, wish, options)) return;
  checkLimits(draft, key, wish, options);
  const [volume, image, size, format] = [wished("volume"), wished("image"), wished("size"), wished("format")];
  if (wish.media === "cdrom") Object.assign(options, { file: options.file ?? "none", media: "cdrom" });
  else if (volume) {
    options.file = volume;
    // The server measures a volume that is attached to a VM, and not one that is attached to a container.
    if (guest.kind === "lxc" && typeof size === "string") options.size ??= formatSize(Number(size));
  } else {
    const sized = image !== undefined || size !== undefined || factsOf(guest.kind, key).system;
    if (!sized) {
      const detail = `${label(guest)} has no disk in ${key} to take over. Give a size, an image or an existing volume.`;
      draft.refuse(`The new disk ${key} needs a size`, detail, wish.path);
      return;
    }
    const storage = wished("storage") ?? defaultStorage;
    const bytes = size ?? (key === "rootfs" ? String(DEFAULT_ROOT_GIB * UNITS.G) : undefined);
    options.file = isUnknown(storage) ? storage : `${storage}:${image ? 0 : gibibytes(bytes)}`;
    if (image) options["import-from"] = image;
    if (format) options.format = format;
  }
  draft.writeOptions(guest.kind, key, options);
}

/** The server rounds up to a KiB and takes no exponent, so the fraction is spelled out exactly. */
function gibibytes(bytes: string | Unknown | undefined): string {
  if (bytes === undefined || isUnknown(bytes)) return "1";
  const amount = Math.ceil(Number(bytes) / UNITS.K) / UNITS.M;
  return amount.toFixed(20).replace(/\.?0+$/, "");
}

function adjust(input: DiffInput, draft: Draft, key: string, wish: OptionsWish, drive: Drive): void {
  const { guest, spellOut } = input;
  // A rebuild makes the new disk on the wanted storage, and of the wanted size.
  const isRenewed = input.desired.rebuild?.edit?.certain && input.desired.rebuild.slots.includes(key);
  if (drive.media === "disk" && drive.storage !== undefined && !isRenewed) {
    relocate(input, draft, key, wish, drive);
    resize(input, draft, key, wish, drive);
  }
  const merged = mergeOptions(optionsOf(guest, key), wish, removableOptions(input, key), spellOut);
  if (mayMakeWay(key, wish) && drive.media === "disk") mayChange(input, draft, key, wish.path);
  if (!merged || !isComplete(draft, key, wish, merged)) return;
  checkLimits(draft, key, wish, merged);
  const { size, ...unsized } = merged;
  draft.writeOptions(guest.kind, key, drive.media === "cdrom" ? unsized : merged);
  if (drive.media === "cdrom") draft.keepBoot = true;
}

/** Moves the guest's own disks that name no storage to the one that is asked for all of them. */
export function diffDiskStorage({ desired: { diskStorage, keys }, guest }: DiffInput, draft: Draft): void {
  if (diskStorage === undefined) return;
  for (const [key, { media, owner, storage }] of drivesOf(guest)) {
    const stays = ![...draft.detach, ...draft.destroy].includes(key);
    const moves = draft.volumes.some((step) => step.type === "move" && step.key === key);
    if (media !== "disk" || owner !== guest.vmId || !stays || moves || driveWish(keys[key]).storage?.value) continue;
    if (storage !== diskStorage) draft.volumes.unshift({ type: "move", key, storage: diskStorage });
  }
}

/** Whether the volume is a file, whose name tells its format, as against a block device. */
export function hasFormats({ volume, format }: Drive): boolean {
  return volume.endsWith(`.${format}`);
}

function relocate({ desired, guest }: DiffInput, draft: Draft, key: string, wish: OptionsWish, drive: Drive): void {
  const { storage, format } = driveWish(wish);
  const differs = (setting: typeof storage, actual?: string): boolean =>
    !!setting?.value && !satisfied(setting, actual);
  const converts = differs(format, drive.format) && (!wish.formatIfPossible || hasFormats(drive));
  if (!differs(storage, drive.storage) && !converts) return;
  const certain = isKnown([storage?.value ?? null, format?.value ?? null]);
  if (isForeign(guest, drive)) {
    if (!certain) return;
    const detail = `${drive.volume} belongs to VMID ${drive.owner}. Moving it would make it this guest's, to be destroyed with it. Remove the storage and format from ${key}.`;
    draft.refuse(`${key} cannot be moved`, detail, storage?.path ?? wish.path);
    return;
  }
  const target = storage?.value ?? desired.diskStorage ?? drive.storage ?? "";
  draft.volumes.push({ type: "move", key, storage: target, format: driveText(wish, "format") });
  if (!certain) draft.uncertain.push(key);
  if (guest.kind === "lxc" || keyPrefix(key) === "tpmstate") draft.needsStop(`moving ${key}`, certain);
}

function resize({ guest, fresh }: DiffInput, draft: Draft, key: string, wish: OptionsWish, drive: Drive): void {
  const size = driveText(wish, "size");
  if (size === undefined || drive.bytes === undefined || holdsSize(Number(size), drive.bytes)) return;
  if (satisfied({ value: size, ...wish.drive?.size }, String(drive.bytes))) return;
  const moves = draft.volumes.some((step) => step.type === "move" && step.key === key);
  if (Number(size) > drive.bytes && drive.format === "vmdk" && !moves && !fresh) {
    const remedy = "Proxmox cannot resize a vmdk image. Convert it first, by setting its format to qcow2 or raw.";
    return void draft.refuse(`${key} cannot grow`, remedy, wish.drive?.size?.path ?? wish.path);
  }
  if (Number(size) > drive.bytes) return void draft.volumes.push({ type: "resize", key, bytes: Number(size) });
  const [has, wants] = [formatSize(drive.bytes), formatSize(Number(size))];
  const holder = fresh ? `The source of ${key}` : `${key} of ${label(guest)}`;
  const detail = `${holder} is ${has}, and the configuration asks for ${wants}. Proxmox cannot shrink a disk. Set the size to ${has} or more.`;
  draft.refuse(`${key} cannot shrink from ${has} to ${wants}`, detail, wish.drive?.size?.path ?? wish.path);
}
