import type { Simulator } from "../../src/simulator/index.ts";
import { Failure, type Instance } from "./life-cycle.ts";

type Request = Simulator["requests"][number];

/**
 * Applies a configuration, or runs a function that does, as `kill -9` would end it: from the first request that matches on, nothing reaches the server, and the
 * state is as it was. Says whether it came to that.
 */
export async function killedAt(sim: Simulator, guest: Instance, config, matches: (request: Request) => boolean) {
  const { state, private: data, tainted, config: applied } = guest;
  const log = sim.requests;
  const add = sim.faults.take.bind(sim.faults);
  let killed = false;
  sim.faults.take = (request) => {
    if (!killed && matches(log.at(-1))) {
      killed = true;
      guest.interrupt();
    }
    return killed ? { kind: "error", status: 403, message: "killed" } : add(request);
  };
  try {
    await (typeof config === "function" ? config() : guest.apply(config));
  } catch (error) {
    if (!killed || !(error instanceof Failure)) throw error;
  } finally {
    sim.faults.take = add;
  }
  if (killed) Object.assign(guest, { state, private: data, tainted, config: applied });
  return killed;
}
