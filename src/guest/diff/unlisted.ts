import { bySlot } from "../../pve/formats/guest-config.ts";
import { factsOf, isDevice } from "../../pve/formats/keys.ts";
import { driveAt, type Guest, isForeign, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Ownership } from "../private-data.ts";
import { isSeed } from "../seed/seed.ts";
import { removeDrive } from "./drives.ts";
import { bootDisk } from "./kept-disks.ts";
import type { DiffInput, Draft } from "./steps.ts";

/** The devices that the configuration neither names nor named, less those that are never swept away. */
export function unlistedDevices(desired: Desired, guest: Guest, owned: Ownership): string[] {
  return Object.keys(guest.config)
    .filter((key) => isDevice(key) && !(key in desired.keys) && !(key in owned))
    .filter((key) => !factsOf(guest.kind, key).system)
    .filter((key) => {
      const drive = driveAt(guest, key);
      return !drive || !(drive.media === "cloudinit" || isSeed(drive) || isForeign(guest, drive));
    })
    .sort(bySlot);
}

export function diffUnlisted(input: DiffInput, draft: Draft): void {
  const { desired, guest, owned } = input;
  const { unlisted, paths } = desired;
  if (!unlisted) return;
  const going = unlistedDevices(desired, guest, owned)
    .filter((key) => key !== input.data.cloudInitSlot || driveAt(guest, key)?.volume !== "none")
    .filter((key) => unlisted === "all" || unlisted.includes(key));
  for (const key of going) {
    const drive = driveAt(guest, key);
    if (key === bootDisk(guest)) {
      const detail = `It is not in the configuration, and unlisted devices are to be removed. Declare it (\`${key} = {}\`) to keep it, or set it to null to detach it on purpose.`;
      draft.refuse(`${key} is the boot disk of ${label(guest)}`, detail, paths.unlisted);
    } else if (drive) removeDrive(input, draft, key, drive, false, paths.unlisted);
    else draft.detach.push(key);
  }
  if (going.length === 0) return;
  draft.unlisted.push(...going);
  const detail = `The configuration does not list ${going.join(", ")}. Declare those that should stay.`;
  draft.warn(`${going.join(", ")} will be removed from ${label(guest)}`, detail, paths.unlisted);
}
