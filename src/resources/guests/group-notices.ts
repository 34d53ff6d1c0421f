/** What a plan says of a member of a group. */
import type { Notice } from "../../guest/diff/steps.ts";
import { membershipIn, membersOf } from "../../guest/group/membership.ts";
import { memberLabel } from "../../guest/group/survey.ts";
import { isUnready } from "../../guest/group/unready.ts";
import { type Guest, label } from "../../guest/guest.ts";
import { type Intent, nameKey, type Policy } from "../../guest/intent.ts";
import type { Job, Run } from "../../guest/job.ts";
import { tagsOf } from "../../guest/tags.ts";
import { wishedText } from "../../guest/wishes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { textIfKnown } from "../../schema/values.ts";
import type { Forecast } from "./dialect.ts";

/** What follows the reason of a restart or a rebuild. */
export function rollWords({ group, rollBack }: Policy): string {
  if (!group) return "";
  const { name, maxUnavailable, minReadyMilliseconds } = group;
  const stays = minReadyMilliseconds > 0 ? ` and stay well for ${minReadyMilliseconds / 1000} s` : "";
  const failure = rollBack ? "is rolled back, and stops the roll" : "stops the roll";
  return ` This will roll through group ${name}, ${maxUnavailable} at a time: each member must come back${stays} before another goes down. One that fails ${failure}.`;
}

/** Whether the guest's last turn did not end with its being well, which only an update can find out. */
export function needsCheck(guest: Guest, { group }: Policy): boolean {
  return group !== undefined && isUnready(guest);
}

export function checkNotices({ guest, intent, boots, running }: Forecast): Notice[] {
  if (!needsCheck(guest, intent.policy) || boots || running === false) return [];
  const detail =
    "It has not been seen well since its last turn in a roll, and counts as down until it passes its wait.";
  return [{ summary: `${label(guest)} will be checked`, detail, path: ["group"] }];
}

export function warnOfReplacedMember({ prior, replace }: Change, guest: Guest | undefined, report: Reporter): void {
  const group = textIfKnown(prior, "group", "name");
  if (!group || !guest || replace.length === 0) return;
  report.warn(
    `The replacement of ${label(guest)} will not roll`,
    `The engine replaces the members of group ${group} all at once, whatever max_unavailable says. To roll a new source through the group, write rebuild_on_source_change = true in place of replace_on_source_change.`,
    ["group"],
  );
}

/** The new members that a run has planned, by group. The engines plan some twice, so they go by their names. */
const plannedBy = new WeakMap<Run, Map<string, Set<string | symbol>>>();

/** It is no refusal, since the run may destroy or move members first. `nodes` are those that could take the guest. */
export async function warnOfCrowdedGroup(job: Job, intent: Intent, nodes: readonly string[]): Promise<void> {
  const { kind, desired, creation, policy } = intent;
  if (policy.group?.spread !== "require" || nodes.length === 0 || job.run.joining.size > 0) return;
  const { name: group } = policy.group;
  const groups = plannedBy.get(job.run) ?? new Map<string, Set<string | symbol>>();
  const key = `${group} ${nodes.join()}`;
  const planned = groups.get(key) ?? new Set();
  plannedBy.set(job.run, groups.set(key, planned));
  planned.add(wishedText(desired.keys[nameKey(kind)]) ?? creation.vmId?.toString() ?? Symbol("nameless"));
  const staying = (await membersOf(job.api, group, "shared")).filter(
    ({ vmId, name = "" }) => !planned.has(name) && !planned.has(String(vmId)) && !job.run.vmIds.has(vmId),
  );
  if (planned.size <= nodes.filter((node) => !staying.some((member) => member.node === node)).length) return;
  job.report.warn(
    `Group ${group} has more members than nodes for them`,
    `With spread = "require" each needs a node of its own, and this one can go to ${nodes.join(", ")}. Unless this run frees one first, it is not created. Allow more nodes, or write spread = "prefer".`,
    ["group", "spread"],
  );
}

/** Joining a group moves no guest, so one that shares its node goes on doing so. */
export async function warnOfSharedNode(job: Job, { guest, intent, changes }: Forecast): Promise<void> {
  const { group } = intent.policy;
  const held = membershipIn(tagsOf(guest));
  const joins = held?.name !== group?.name || held?.spread !== "require";
  if (group?.spread !== "require" || !joins || changes.node !== undefined) return;
  const members = await membersOf(job.api, group.name, "shared");
  const rival = members.find(({ vmId, node }) => vmId !== guest.vmId && node === guest.node);
  if (!rival) return;
  const mover = intent.desired.parts.haSpread
    ? "On Proxmox 9 the HA manager will move one of them."
    : "Move one of them.";
  job.report.warn(
    `${label(guest)} shares ${guest.node} with ${memberLabel(rival)}`,
    `Drover keeps members apart when it creates or moves them, and moves none for that alone. ${mover}`,
    ["group", "spread"],
  );
}
