import { type DrainOutcome, drain } from "../../guest/drain/drain.ts";
import { type DrainPlan, type Move, planDrain } from "../../guest/drain/plan.ts";
import { label } from "../../guest/guest.ts";
import { jobWithoutState } from "../../guest/job.ts";
import { apiOf, type Connection, defineAction } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { flag, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { parseDuration } from "../../schema/duration.ts";
import { isKnown, textIfKnown } from "../../schema/values.ts";
import { timeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

const MANNERS = { live: "live", restart: "with a restart", stopped: "while stopped" } as const;

const indented = (lines: readonly string[]): string[] =>
  lines.flatMap((line) => line.split("\n")).map((line) => `  ${line}`);

function describeMove({ guest, target, manner, widens, warnings }: Move): string[] {
  const what = guest.node === target ? `is started on ${target}` : `goes to ${target}, ${MANNERS[manner]}`;
  const rule = widens ? [`Until the drain is undone, its HA placement ${widens} names ${target} too.`] : [];
  return [`${label(guest)} ${what}`, ...indented([...rule, ...warnings])];
}

/** Where each guest will go, and which cannot move and why. */
export function describePlan({ node, undo, batches, stuck }: DrainPlan): string {
  const lines = [
    ...batches.flat().flatMap(describeMove),
    ...stuck.flatMap(({ guest, reasons }) => [`${label(guest)} cannot move:`, ...indented(reasons)]),
  ];
  return lines.join("\n") || (undo ? `No guest is to return to ${node}.` : `${node} has no guest to move.`);
}

/** The API has no call for it. */
export function maintenanceCommand({ node, undo }: DrainPlan): string {
  return `ha-manager crm-command node-maintenance ${undo ? "disable" : "enable"} ${node}`;
}

export function maintenanceAdvice(plan: DrainPlan): string {
  const aim = plan.undo
    ? `If ${plan.node} is in HA maintenance mode, end that`
    : `To keep the HA manager's guests off ${plan.node}, put it into maintenance mode`;
  return `${aim} in a shell on any node:\n  ${maintenanceCommand(plan)}`;
}

/** Undefined if the node is empty or, for an undo, if all are back. */
export function shortfall({ node, undo }: DrainPlan, { left }: DrainOutcome): Problem | undefined {
  if (left.length === 0) return undefined;
  const lines = left.flatMap(({ guest, reasons }) => [`${guest}:`, ...indented(reasons)]);
  const way = undo
    ? `${node} counts as drained until these are back. To leave one where it is, remove its drover.drained tag.`
    : `Mend that, and drain ${node} again. It counts as drained until that is undone.`;
  const summary = undo ? `Not every guest is back on ${node}` : `The drain of ${node} is not complete`;
  return new Problem(summary, [...lines, way].join("\n"));
}

export function runDrain(
  api: Api,
  connection: Connection,
  plan: DrainPlan,
  options: { timeout: string },
): Promise<DrainOutcome> {
  return drain(jobWithoutState(api, connection), plan, parseDuration(options.timeout) ?? 0);
}

export const drainAction = defineAction({
  description:
    "Moves every guest off a node, or brings them back, as `drover drain` does.\n\n" +
    "The plan shows where each guest would go. VMs move live where they can, and other running guests are restarted. " +
    "Until the drain is undone, no apply puts a guest on the node. See [Upgrading a node](../guides/node-upgrade.md).",
  attributes: {
    node: text("The node.", { required: true }),
    undo: flag("Brings the guests back, and opens the node again.", { default: false }),
    timeout: { ...timeout(TIMEOUTS.drain), description: "How long to wait for each guest, such as `90s` or `2h`." },
  },
  async plan(config, op) {
    const node = textIfKnown(config, "node");
    if (!op.provider || node === undefined || !isKnown(config.undo)) return;
    const plan = await planDrain(op.provider.client.api(op), node, config.undo === true);
    op.warn(
      plan.undo ? `The drain of ${plan.node} will be undone` : `Node ${plan.node} will be drained`,
      describePlan(plan),
    );
  },
  async invoke(config, op) {
    const api = apiOf(op);
    const plan = await planDrain(api, config.node, config.undo);
    op.progress(describePlan(plan));
    const outcome = await runDrain(api, op.provider, plan, config);
    op.progress(maintenanceAdvice(plan));
    const problem = shortfall(plan, outcome);
    if (problem) throw problem;
  },
});
