import { surely } from "../schema/planned.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import type { Guest } from "./guest.ts";
import type { Ownership } from "./private-data.ts";

export const CLOUD_INIT_DATA = "its cloud-init data";

/** The pending changes that are ours. Those that someone else left are no reason for us to restart a guest. */
export function pendingOfOurs(guest: Guest, owned: Ownership): string[] {
  return Object.keys(guest.pending).filter((key) => key in owned);
}

/** Whether the guest runs now and may go on running, so that a change may call for a restart. */
export function keepsRunning({ desired, guest }: Pick<DiffInput, "desired" | "guest">): boolean {
  return guest.running && !surely(desired.power, "stopped") && !surely(desired.template, true);
}

/** Why a restart is expected, in words for the plan. None if the guest will not be running throughout. */
export function restartReasons(input: DiffInput, difference: Difference): string[] {
  const { desired, guest, owned } = input;
  if (!keepsRunning(input)) return [];
  const waiting = pendingOfOurs(guest, owned).filter((key) => !difference.keys.includes(key));
  const stale = difference.cloudInit || input.data.owed?.includes("restart");
  const cloudInit = stale && desired.cloudInit?.restart ? [CLOUD_INIT_DATA] : [];
  return [...new Set([...difference.offline, ...difference.restart, ...waiting, ...cloudInit])];
}
