import { createInterface } from "node:readline";
import type { DrainOutcome } from "../../guest/drain/drain.ts";
import { type DrainPlan, planDrain } from "../../guest/drain/plan.ts";
import type { Guest } from "../../guest/guest.ts";
import {
  describePlan,
  maintenanceAdvice,
  maintenanceCommand,
  runDrain,
  shortfall,
} from "../../resources/operations/drain.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { operate } from "./operate.ts";
import type { OperationOptions } from "./options.ts";

interface DrainOptions extends OperationOptions {
  readonly yes?: boolean;
  readonly undo?: boolean;
}

/** An input that ends without a line is a no. */
async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    for await (const line of lines) return /^y(es)?$/i.test(line.trim());
    process.stderr.write("\n");
    signal.throwIfAborted();
    return false;
  } finally {
    lines.close();
  }
}

const about = ({ vmId, node, config }: Guest): object => ({
  vm_id: vmId,
  name: config.name ?? config.hostname ?? null,
  from: node,
});

function jsonOf(plan: DrainPlan, outcome?: DrainOutcome): object {
  return {
    node: plan.node,
    undo: plan.undo,
    complete: outcome?.left.length === 0,
    planned: plan.batches
      .flat()
      .map(({ guest, target, manner, warnings }) => ({ ...about(guest), to: target, manner, warnings })),
    moved: (outcome?.moved ?? []).map(({ guest, node, manner }) => ({ ...about(guest), to: node, manner })),
    left: (outcome?.left ?? plan.stuck.map(({ guest, reasons }) => ({ vmId: guest.vmId, reasons }))).map(
      ({ vmId, reasons }) => ({ vm_id: vmId, reasons }),
    ),
    maintenance_command: maintenanceCommand(plan),
  };
}

export function drainNode(node: string, options: DrainOptions): Promise<void> {
  return operate(options, async (api, connection) => {
    const plan = await planDrain(api, node, options.undo ?? false);
    const say = options.json ? console.error : console.log;
    if (!options.json || !options.yes) say(`${describePlan(plan)}\n`);
    const question = plan.undo ? `Undo the drain of ${plan.node}?` : `Drain ${plan.node}?`;
    if (!options.yes && !(await confirm(question, api.caller.signal)))
      return { json: jsonOf(plan), problem: new Problem("Nothing was changed", "Answer yes, or add --yes, to go on.") };
    const outcome = await runDrain(api, connection, plan, options);
    const problem = shortfall(plan, outcome);
    const count = `${outcome.moved.length} ${outcome.moved.length === 1 ? "guest" : "guests"}`;
    const state = plan.undo
      ? `${plan.node} takes guests again.`
      : `${plan.node} is empty, and no apply puts a guest on it until \`drover drain ${plan.node} --undo\`.`;
    return {
      json: jsonOf(plan, outcome),
      text: `Moved ${count}.${problem ? "" : ` ${state}`}\n${maintenanceAdvice(plan)}`,
      problem,
    };
  });
}
