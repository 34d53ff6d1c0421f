import { mayBe, surely } from "../schema/planned.ts";
import type { Candidate } from "./assess.ts";
import type { Difference, DiffInput, Notice } from "./diff/steps.ts";
import type { Guest } from "./guest.ts";
import { driveAt, label } from "./guest.ts";
import type { Ownership } from "./private-data.ts";

export const CLOUD_INIT_DATA = "its cloud-init data";

/** The pending changes that are ours. Those that someone else left are no reason for us to restart a guest, nor is a seed. */
export function pendingOfOurs(guest: Guest, owned: Ownership): string[] {
  return Object.keys(guest.pending).filter((key) => key in owned && driveAt(guest, key)?.media !== "seed");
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

/** What the restart policy says against a change. */
export function policyRefusals(input: DiffInput, difference: Candidate["difference"]): Notice[] {
  const { desired, policy, guest } = input;
  const needed = surely(policy.restart, "fail") ? restartReasons(input, difference) : difference.offline;
  const reasons = needed.filter((reason) => !difference.uncertain.includes(reason));
  const decided = desired.power.known && desired.template.known && !mayBe(policy.restart, "if_needed");
  if (!decided || !keepsRunning(input) || reasons.length === 0) return [];
  const detail = `A restart is needed for: ${reasons.join(", ")}. Allow restarts, or stop the guest first.`;
  return [
    { summary: `${label(guest)} would have to restart, and that is not allowed`, detail, path: policy.restartPath },
  ];
}
