import { conform } from "../engines/core/state.ts";
import type { Connection } from "../objects/connection.ts";
import { providerAttributes } from "../provider/block/attributes.ts";
import { configure } from "../provider/block/configure.ts";
import { Problem, type Reporter } from "../schema/diagnostics.ts";
import type { Host } from "../schema/resource.ts";
import type { KnownValues } from "../schema/values.ts";

export const HOST: Host = { env: process.env, log: () => {} };

/** Logs in as a provider block with these arguments would. The caller closes the client. */
export function connect(settings: KnownValues, warn: Reporter["warn"]): Connection {
  const error = (summary: string, detail?: string): never => {
    throw new Problem(summary, detail);
  };
  return configure(conform(providerAttributes, settings), HOST, { warn, error });
}
