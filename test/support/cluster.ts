import {
  type LoggedRequest,
  type Simulator,
  type SimulatorOptions,
  startSimulator,
} from "../../src/simulator/index.ts";
import { cleanUp } from "./cleanup.ts";
import { assertContract } from "./contract.ts";

/** A copy of the request log that stays whole when a test empties the simulator's own. */
function everyRequest({ requests }: Simulator) {
  const sent: LoggedRequest[] = [];
  const push = (...added: LoggedRequest[]) => sent.push(...added) && Array.prototype.push.apply(requests, added);
  Object.defineProperty(requests, "push", { value: push });
  return sent;
}

/**
 * A simulated cluster that stops with the test, which fails if a request broke Proxmox's API schema.
 * Its tasks take about a millisecond, unless `timeScale` is given.
 */
export async function simulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const sim = await startSimulator({ timeScale: 0.01, ...options });
  const sent = everyRequest(sim);
  cleanUp(async () => {
    await sim.close();
    assertContract(sent, options.pve ?? 9);
  });
  return sim;
}

export interface ClusterOptions extends SimulatorOptions {
  /** A simulator that is already running. Without it one is started, from the other options. */
  readonly sim?: Simulator;
  /** Variables for the provider, over those that point it at the simulator. `undefined` removes one. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

/** The simulator that the options name, and the variables that lead the provider to it. */
export async function clusterFor({ sim: running, env, ...options }: ClusterOptions) {
  const sim = running ?? (await simulator(options));
  const login = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
  return { sim, env: { ...login, ...env } as Record<string, string | undefined> };
}
