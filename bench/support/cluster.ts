import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { ClusterDescription } from "../../src/simulator/index.ts";
import type { Meters, Order } from "./serve-cluster.ts";

export interface Cluster {
  readonly endpoint: string;
  readonly token: string;
  /** Carries out the order, if any. Gives the meters, and sets them back to zero. */
  ask(order?: Order): Promise<Meters>;
}

/** The `lab` cluster in its `real` profile, in a process of its own that ends with this one. */
export async function startCluster(guests: ClusterDescription["guests"] = []): Promise<Cluster> {
  const child = fork(fileURLToPath(new URL("serve-cluster.ts", import.meta.url)), [JSON.stringify(guests)]);
  child.on("exit", (code) => {
    throw new Error(`The simulator ended with ${code}.`);
  });
  const [login] = await once(child, "message");
  return {
    ...login,
    ask: async (order = {}) => {
      child.send(order);
      return (await once(child, "message"))[0];
    },
  };
}
