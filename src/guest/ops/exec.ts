import type { Api } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { guestPath, type Location, label } from "../guest.ts";

/** How a program in a guest has ended. One that a signal ended has 128 plus its number, as in a shell. */
export interface Exit {
  readonly exitCode: number;
  readonly output: string;
  readonly errorOutput: string;
}

/** The agent answers, and will not run the program however long we wait. */
export class CannotRun extends Problem {}

interface ExecStatus {
  readonly exited?: number | boolean;
  readonly exitcode?: number;
  readonly signal?: number;
  readonly "out-data"?: string;
  readonly "err-data"?: string;
  readonly "out-truncated"?: number | boolean;
  readonly "err-truncated"?: number | boolean;
}

/** A connection may break by chance, and a freeze may end between two calls. So a refusal must come this often in a row. */
const REFUSALS = 3;

/** Proxmox hands on each byte as one character. */
export const bytesOf = (characters: string = ""): Buffer => Buffer.from(characters, "latin1");

const decode = (characters?: string): string => bytesOf(characters).toString();

const exitCodeOf = ({ exitcode, signal = 0 }: ExecStatus): number => exitcode ?? 128 + signal;

/** The result of one of the agent's simple commands. Undefined if it is silent, or the login may not ask. */
async function askAgent(api: Api, guest: Location, command: string): Promise<unknown> {
  const reply = api.write<{ result?: unknown }>("POST", guestPath(guest, `/agent/${command}`));
  return (await unless(reply, "failed", "absent", "unreachable", "forbidden"))?.result;
}

/** Why the agent refused for good. Undefined if the error may pass. */
async function refusalIn(api: Api, guest: Location, error: PveError): Promise<string | undefined> {
  const missing = "It has no such program.";
  if (hasCause(error, "noSuchProgram")) return missing;
  // The agent's words for a missing program have curly quotes, on which Proxmox drops the connection.
  if (error.facts.status === 596 && hasCause(error, "brokenPipe")) {
    return (await askAgent(api, guest, "ping")) === undefined ? undefined : missing;
  }
  // During a backup or a snapshot the file systems are frozen, and the agent calls most commands disabled.
  if (hasCause(error, "agentCommandDisabled") && (await askAgent(api, guest, "fsfreeze-status")) === "thawed") {
    return "Its agent is set up to refuse guest-exec. Allow that command in the agent's configuration.";
  }
  return undefined;
}

/**
 * Gives a probe for `api.until` that runs a command through the agent. It gives nothing while the agent is away or the
 * command runs, and starts the command again once it has ended or a restart has made the agent forget it.
 */
export function commandProbe(api: Api, guest: Location, command: readonly string[]): () => Promise<Exit | undefined> {
  let pid: number | undefined;
  let refusals = 0;

  async function ask(): Promise<Exit | undefined> {
    pid ??= (await api.write<{ pid: number }>("POST", guestPath(guest, "/agent/exec"), { command }))?.pid;
    if (pid === undefined) return undefined;
    const status = await api.get<ExecStatus>(guestPath(guest, "/agent/exec-status"), { pid }, { once: true });
    refusals = 0;
    if (!status.exited) return undefined;
    pid = undefined;
    return {
      exitCode: exitCodeOf(status),
      output: decode(status["out-data"]),
      errorOutput: decode(status["err-data"]),
    };
  }

  return () =>
    ask().catch(async (error: unknown) => {
      if (!(error instanceof PveError) || !hasCode(error, "failed", "absent", "unreachable")) throw error;
      if (hasCause(error, "noSuchProcess")) pid = undefined;
      const refusal = await refusalIn(api, guest, error);
      refusals = refusal ? refusals + 1 : 0;
      if (refusal && refusals >= REFUSALS) throw new CannotRun(`${label(guest)} cannot run ${command[0]}`, refusal);
      return undefined;
    });
}

/** How a program has ended, with its output as it wrote it. */
export interface Finished {
  readonly exitCode: number;
  readonly stdout: Buffer;
  readonly stderr: Buffer;
}

/** An agent that has just been booted, or is frozen for a backup, usually answers within this time. */
const AGENT_MS = 60_000;

/** Whether the agent did not hear the call, or turned it down because the file systems are frozen. */
export function isAgentAway(error: unknown): error is PveError {
  return hasCode(error, "failed") && hasCause(error, "agentAway", "agentCommandDisabled");
}

async function startProgram(api: Api, guest: Location, command: readonly string[]): Promise<number> {
  let away: PveError | undefined;
  const attempt = async (): Promise<number | undefined> => {
    try {
      return (await api.write<{ pid: number }>("POST", guestPath(guest, "/agent/exec"), { command }))?.pid;
    } catch (error) {
      if (!hasCode(error, "failed", "absent", "unreachable")) throw error;
      const refusal = await refusalIn(api, guest, error);
      // A broken connection is all that Proxmox shows of a missing program, and it can also break by chance.
      const doubt = error.facts.ambiguous
        ? " If the program does exist, the connection broke, and it may have run."
        : "";
      if (refusal) throw new CannotRun(`${label(guest)} cannot run ${command[0]}`, refusal + doubt, ["command"]);
      if (!isAgentAway(error)) throw error;
      if (!away) api.caller.progress(`Waiting for the agent of ${label(guest)}`);
      away = error;
      return undefined;
    }
  };
  const began = Date.now();
  return api.until(`the agent of ${label(guest)}`, async () => {
    const pid = await attempt();
    if (pid !== undefined || Date.now() - began < AGENT_MS) return pid;
    throw new Problem(
      `The agent of ${label(guest)} does not answer`,
      `Install and start qemu-guest-agent in it.\n${away?.message}`,
    );
  });
}

/** Runs a program through the agent and waits for its end. Unlike a probe, it is never started twice. */
export async function runProgram(api: Api, guest: Location, command: readonly string[]): Promise<Finished> {
  const pid = await startProgram(api, guest, command);
  const status = await api.until(
    `${command[0]} to end in ${label(guest)}, where it goes on as process ${pid}`,
    async () => {
      try {
        const now = await api.get<ExecStatus>(guestPath(guest, "/agent/exec-status"), { pid });
        return now.exited ? now : undefined;
      } catch (error) {
        if (isAgentAway(error)) return undefined;
        if (!hasCode(error, "absent", "failed")) throw error;
        const detail = `It was started, but the guest has stopped or restarted since, or the agent's one reply was lost.\n${error.message}`;
        throw new Problem(`It is not known how ${command[0]} ended in ${label(guest)}`, detail, undefined, {
          cause: error,
        });
      }
    },
  );
  if (status["out-truncated"] || status["err-truncated"]) {
    api.caller.warn(
      `The output of ${command[0]} is cut short`,
      "The agent keeps only so much. Send it to a file in the guest.",
    );
  }
  return { exitCode: exitCodeOf(status), stdout: bytesOf(status["out-data"]), stderr: bytesOf(status["err-data"]) };
}
