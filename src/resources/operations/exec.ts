import { type Guest, label } from "../../guest/guest.ts";
import { type Finished, runProgram } from "../../guest/ops/exec.ts";
import { defineAction } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { textList } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { commandFault, foresee, guestId, requireAgent, requireRunning, targetOf, timeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

/** How much of a failed program's output its error repeats. */
const LAST_LINES = 20;

export function execute(api: Api, guest: Guest, command: readonly string[]): Promise<Finished> {
  requireAgent(guest);
  requireRunning(guest);
  return runProgram(api, guest, command);
}

export const execAction = defineAction({
  description:
    "Runs a program in a VM through its agent, as `drover exec` does.\n\nIts output is shown when it has ended, so it should print no secret. Any exit code but 0 fails the action.",
  attributes: {
    vm_id: guestId("The VM."),
    command: textList('The program and its arguments. No shell reads them, so write `["sh", "-c", "…"]` for one.', {
      required: true,
      check: commandFault,
    }),
    timeout: timeout(TIMEOUTS.exec),
  },
  plan: (config, op) => foresee(config, op, (_, guest) => requireAgent(guest)),
  async invoke(config, op) {
    const { api, guest } = await targetOf(config, op);
    const { exitCode, stdout, stderr } = await execute(api, guest, config.command);
    const lines = [stdout, stderr]
      .map((bytes) => bytes.toString().trimEnd())
      .filter(Boolean)
      .flatMap((text) => text.split(/\r?\n/));
    if (lines.length > 0) op.progress(lines.join("\n"));
    if (exitCode === 0) return;
    const summary = `${config.command[0]} ended with ${exitCode} in ${label(guest)}`;
    throw new Problem(summary, lines.slice(-LAST_LINES).join("\n") || "It printed nothing.", ["command"]);
  },
});
