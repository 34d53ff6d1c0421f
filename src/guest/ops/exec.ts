import type { Api } from "../../pve/api.ts";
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
}

/** A connection may break by chance, and a freeze may end between two calls. So a refusal must come this often in a row. */
const REFUSALS = 3;

/** Proxmox hands on each byte as one character. */
const decode = (bytes = ""): string => Buffer.from(bytes, "latin1").toString();

/** The result of one of the agent's simple commands. Undefined if it is silent, or the login may not ask. */
async function askAgent(api: Api, guest: Location, command: string): Promise<unknown> {
  const reply = api.write<{ result?: unknown }>("POST", guestPath(guest, `/agent/${command}`));
  return (await unless(reply, "failed", "absent", "unreachable", "forbidden"))?.result;
}

/** Why the agent refused for good. Undefined if the error may pass. */
async function refusalIn(api: Api, guest: Location, error: PveError): Promise<string | undefined> {
  const missing = "It has no such program.";
  if (/Failed to execute child process/.test(error.message)) return missing;
  // The agent's words for a missing program have curly quotes, on which Proxmox drops the connection.
  if (error.facts.status === 596 && /Broken pipe/.test(error.message)) {
    return (await askAgent(api, guest, "ping")) === undefined ? undefined : missing;
  }
  // During a backup or a snapshot the file systems are frozen, and the agent calls most commands disabled.
  if (/has been disabled/.test(error.message) && (await askAgent(api, guest, "fsfreeze-status")) === "thawed") {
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
    const exitCode = status.exitcode ?? 128 + (status.signal ?? 0);
    return { exitCode, output: decode(status["out-data"]), errorOutput: decode(status["err-data"]) };
  }

  return () =>
    ask().catch(async (error: unknown) => {
      if (!(error instanceof PveError) || !hasCode(error, "failed", "absent", "unreachable")) throw error;
      if (/PID \S+ does not exist/.test(error.message)) pid = undefined;
      const refusal = await refusalIn(api, guest, error);
      refusals = refusal ? refusals + 1 : 0;
      if (refusal && refusals >= REFUSALS) throw new CannotRun(`${label(guest)} cannot run ${command[0]}`, refusal);
      return undefined;
    });
}
