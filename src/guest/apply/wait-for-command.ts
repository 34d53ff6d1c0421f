import { setTimeout as sleep } from "node:timers/promises";
import type { Api } from "../../pve/api.ts";
import { hasCode } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Guest, label } from "../guest.ts";
import type { Wait } from "../intent.ts";
import { CannotRun, commandProbe, type Exit } from "../ops/exec.ts";

/** How much of a command's output an error shows, from its end. */
const SHOWN_CHARACTERS = 2000;

/** The pause after a refusal, each of which costs several requests. */
const REFUSED_MS = 500;

/**
 * Runs a command through the agent until it exits 0, or the deadline of `api` passes. A program that is missing is
 * waited for too, since the first boot may be installing it.
 */
export async function waitForCommand(api: Api, guest: Guest, command: readonly string[], wait: Wait): Promise<void> {
  // The arguments may hold a secret.
  const [program] = command;
  api.caller.progress(`Waiting for ${program} to succeed in ${label(guest)}`);
  const probe = commandProbe(api, guest, command);
  let last = "It never came to an end. Is qemu-guest-agent installed and running in the guest?";
  try {
    await api.until(`${program} to succeed`, async () => {
      try {
        const exit = await probe();
        if (exit) last = describe(exit);
        return exit?.exitCode === 0 || undefined;
      } catch (error) {
        if (!(error instanceof CannotRun)) throw error;
        last = error.detail;
        return api.race(`${program} to succeed`, sleep(REFUSED_MS, undefined));
      }
    });
  } catch (error) {
    if (!hasCode(error, "timeout")) throw error;
    const summary = `${program} did not succeed in ${label(guest)} within ${wait.milliseconds / 1000} s`;
    throw new Problem(summary, last, wait.path && [...wait.path, "command"]);
  }
}

function describe({ exitCode, output, errorOutput }: Exit): string {
  const text = [output.trim(), errorOutput.trim()].filter(Boolean).join("\n").slice(-SHOWN_CHARACTERS);
  return text
    ? `It last exited with ${exitCode}, and printed:\n${text}`
    : `It last exited with ${exitCode}, and printed nothing.`;
}
