/** The disks that outlast their line in the configuration. */
import { bootOrder, bySlot, type Drive, printOptions } from "../../pve/formats/guest-config.ts";
import { factsOf, isDrive } from "../../pve/formats/keys.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { isUnknown } from "../../schema/values.ts";
import { drivesOf, type Guest, isForeign, label } from "../guest.ts";
import {
  driveText,
  driveWish,
  hasOptions,
  type OptionsWish,
  type Wishes,
  wishedBootOrder,
  wishedText,
} from "../wishes.ts";
import type { DiffInput, Draft } from "./steps.ts";

/** The slots of a VM's disks, held or wished for, but for its EFI variables and TPM. */
export function ordinaryDisks(guest: Guest, wishes: Wishes = {}): string[] {
  const held = drivesOf(guest).flatMap(([key, drive]) => (drive.media === "disk" ? [key] : []));
  const wished = Object.entries(wishes).flatMap(([key, wish]) =>
    isDrive(key) && hasOptions(wish) && wish.media !== "cdrom" ? [key] : [],
  );
  return [...held, ...wished].filter((key) => !factsOf("qemu", key).system).sort(bySlot);
}

/**
 * The disk that the guest boots from once the wishes hold. Disks that are yet to be added count, so that the answer stays
 * the same all through an apply.
 */
export function bootDisk(guest: Guest, wishes: Wishes = {}): string | undefined {
  if (guest.kind === "lxc") return undefined;
  const disks = ordinaryDisks(guest, wishes);
  const order = wishedBootOrder(wishes) ?? bootOrder(guest.config);
  return order.length > 0 ? order.find((key) => disks.includes(key)) : disks[0];
}

/**
 * Whether a disk stays although its line is deleted: the line only adjusted what the source gave, or the guest boots
 * from it. A line that attached a volume takes it away again, and so does giving the slot to the cloud-init drive.
 */
export function outlastsLine({ desired, guest, owned, data }: DiffInput, key: string, drive: Drive): boolean {
  const moves = Object.values(desired.keys).some((wish) => driveText(wish, "volume") === drive.volume);
  if (drive.media !== "disk" || moves || isForeign(guest, drive) || owned[key]?.includes("volume")) return false;
  if (desired.cloudInit?.slot === key) return false;
  // Where the configuration is the whole truth, the next plan would take it for unlisted.
  if (desired.unlisted) return false;
  if (data.disks?.inherited?.includes(key)) return true;
  // While the order is unknown, the plan must announce that the disk may go.
  const { boot } = desired.keys;
  return (hasOptions(boot) || !isUnknown(boot?.value)) && key === bootDisk(guest, desired.keys);
}

export function warnOfStay({ guest, data }: DiffInput, draft: Draft, key: string, { volume }: Drive): void {
  const why = data.disks?.inherited?.includes(key) ? "came with the guest's source" : "is the boot disk";
  const detail = `${volume} ${why}, so deleting its line only gives up the options that the line set.`;
  const remedy =
    "To remove the disk, set its slot to null. bpg's and Telmate's forms cannot say that, so there detach it in Proxmox.";
  draft.warn(`${key} stays on ${label(guest)}`, `${detail} ${remedy}`);
}

/** The volume that left an empty slot, if the slot is to have it back. */
export function keptVolume({ guest, data, desired }: DiffInput, key: string, wish: OptionsWish): Drive | undefined {
  const { detached = {} } = data.disks ?? {};
  // The peers' forms hand out a container's slots themselves, so a mount point is known by its path.
  const path = wishedText(wish, "mp");
  const kept =
    path === undefined
      ? detached[key]
      : [detached[key], ...Object.values(detached)].find((each) => each?.path === path);
  if (!kept || wish.media === "cdrom" || driveWish(wish).volume?.value || factsOf(guest.kind, key).system)
    return undefined;
  const taken = Object.values(desired.keys).some((each) => driveText(each, "volume") === kept.volume);
  if (taken || data.disks?.borrowed?.includes(kept.volume)) return undefined;
  const [held] = drivesOf({ ...guest, config: { [key]: printOptions(guest.kind, key, { file: kept.volume }) } });
  return held && { ...held[1], bytes: kept.bytes };
}

/** Says that the slot gets its old data, or why it cannot. */
export function announceReturn(
  { guest }: DiffInput,
  draft: Draft,
  key: string,
  wish: OptionsWish,
  kept: Drive,
): boolean {
  const afresh = "For a new disk, use another slot, or first remove the unused disk in Proxmox.";
  const size = Number(driveText(wish, "size") ?? Number.POSITIVE_INFINITY);
  // Some storages round a size up.
  if (kept.bytes !== undefined && kept.bytes - size > 4 * 2 ** 20) {
    const detail = `${kept.volume} was detached from it, and cannot shrink to ${formatSize(size)}. To have it back, set the size to ${formatSize(kept.bytes)}. ${afresh}`;
    draft.refuse(`${key} of ${label(guest)} has a kept disk`, detail, wish.drive?.size?.path ?? wish.path);
    return false;
  }
  const image = driveWish(wish).image?.value ? ", and not the image's" : "";
  const detail = `${kept.volume} was detached from it, and comes back with its data${image}. ${afresh}`;
  draft.warn(`${key} of ${label(guest)} will be attached again`, detail, wish.path);
  return true;
}

/** Proxmox renames every volume of a guest that becomes a template, and makes it read-only. */
export function refuseAttachedInTemplate({ desired, data }: DiffInput, draft: Draft, drafted: Guest): void {
  const attaches = (key: string): boolean => {
    const volume = driveWish(desired.keys[key]).volume?.value;
    const drive = drivesOf(drafted).find(([slot]) => slot === key)?.[1];
    if (volume && !(typeof volume === "string" && volume.startsWith("/")))
      return drive?.owner !== drafted.vmId || data.disks?.borrowed?.includes(drive.volume) === true;
    return drive?.media === "disk" && isForeign(drafted, drive) && drafted.vmId !== 0;
  };
  const slots = Object.keys({ ...drafted.config, ...desired.keys }).filter(attaches);
  if (slots.length === 0) return;
  const detail = `Proxmox would rename the volume in ${slots.join(", ")} and make it read-only, though it is only attached. Take it out first.`;
  draft.refuse(`${label(drafted)} cannot become a template`, detail, desired.paths.template);
}
