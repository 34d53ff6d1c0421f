import { driveAt } from "../guest/guest.ts";
import { hasOptions } from "../guest/wishes.ts";
import { bootOrder } from "../pve/formats/guest-config.ts";
import { isDrive } from "../pve/formats/keys.ts";
import type { Forecast } from "../resources/guests/dialect.ts";

/** The server takes what is removed out of the boot order, and appends a new CD-ROM drive. It adds no disk or card. */
export function mayChangeBootOrder({ guest, difference, intent }: Forecast): boolean {
  const order = bootOrder(guest.config);
  const isNewCdrom = (key: string): boolean => {
    const wish = intent.desired.keys[key];
    if (!isDrive(key) || wish === undefined) return false;
    return (hasOptions(wish) ? wish.media : undefined) !== "disk" && driveAt(guest, key)?.media !== "cdrom";
  };
  const removed = difference.steps.flatMap((step) =>
    step.type === "remove" ? step.keys : step.type === "write" ? (step.unset ?? []) : [],
  );
  return (
    "boot" in guest.pending ||
    [...removed, ...difference.uncertain].some((key) => order.includes(key)) ||
    difference.keys.some(isNewCdrom)
  );
}
