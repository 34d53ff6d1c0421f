// The client in process, configured as the provider block configures it.
import { configure } from "../../src/provider/block/configure.ts";
import type { Reporter } from "../../src/schema/diagnostics.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { cleanUp, scratchFolder } from "./cleanup.ts";

export function connect(config: Values, env: Readonly<Record<string, string>> = {}) {
  const [log, warnings]: [string[], string[]] = [[], []];
  const warn = (summary: string, detail = "") => void warnings.push(`${summary}\n${detail}`);
  const report: Reporter = { warn, error: warn };
  const host = { env: { HOME: scratchFolder(), ...env }, log: (_: string, line: string) => void log.push(line) };
  const connection = configure(config, host, report);
  cleanUp(() => connection.client.close());
  const cancel = new AbortController();
  const api = connection.client.api({ signal: cancel.signal, warn, progress: (line) => void log.push(line) });
  return { ...connection, api, log, warnings, cancel };
}

/** With the simulator's token and its certificate pinned, unless `config` says otherwise. */
export function connectTo(sim: Simulator, config: Values = {}, env: Readonly<Record<string, string>> = {}) {
  return connect({ endpoint: sim.endpoint, api_token: sim.token, fingerprint: sim.fingerprint, ...config }, env);
}

/** The simulator's request log, as `METHOD path`. */
export function calls({ requests }: Simulator) {
  return requests.map(({ method, path }) => `${method} ${path}`);
}

/** The same for writes alone. */
export function writes(sim: Simulator) {
  return calls(sim).filter((call) => !call.startsWith("GET "));
}
