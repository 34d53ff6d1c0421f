import type { Connection } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { withTimeout } from "../../resources/operations/shared.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { connect } from "../connect.ts";
import { argumentsOf } from "../connection.ts";
import { paint, warn } from "../terminal.ts";
import type { OperationOptions } from "./options.ts";

const INTERRUPTED = 130;

/** What a command prints on standard output. */
export interface Result {
  readonly json: object;
  /** In place of `json`, for people and for shell scripts. */
  readonly text?: string;
  /** The command fails with it, once the rest is printed. */
  readonly problem?: Problem;
}

/** Runs an operation against the cluster, until it ends or Ctrl-C is pressed. Progress goes to a terminal only. */
export async function operate(
  options: OperationOptions,
  work: (api: Api, connection: Connection) => Promise<Result>,
): Promise<void> {
  const connection = connect(argumentsOf(options), warn);
  const { client } = connection;
  const interruption = new AbortController();
  const interrupt = (): void => {
    process.exitCode = INTERRUPTED;
    interruption.abort(new Problem("Interrupted", "A task or a program that had already started goes on by itself."));
  };
  const progress = (line: string): void => {
    if (process.stderr.isTTY) console.error(paint("dim", line, process.stderr));
  };
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    const api = withTimeout(client.api({ signal: interruption.signal, warn, progress }), options);
    const { json, text, problem } = await work(api, connection);
    const output = options.json ? JSON.stringify(json) : text;
    if (output) console.log(output);
    if (problem) throw problem;
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    client.close();
  }
}
