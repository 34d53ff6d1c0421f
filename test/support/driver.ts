// The engines' life cycle in process, for tests that are too many to start an engine for each:
//
//   const cluster = await driver();
//   const pool = await cluster.create("proxmox_pool", { pool_id: "a" });
//   await pool.apply({ pool_id: "a", comment: "b" });
//   …ask cluster.sim…
//   await pool.expectEmptyPlan();
import { provider } from "../../src/provider/provider.ts";
import type { Values } from "../../src/schema/values.ts";
import { type ClusterOptions, clusterFor } from "./cluster.ts";
import { Driver } from "./life-cycle.ts";

export { type Driver, type DriverPlan, Failure, type Instance, type Report } from "./life-cycle.ts";

export interface DriverOptions extends ClusterOptions {
  /** The provider block's arguments. */
  readonly arguments?: Values;
}

export async function driver({ arguments: config = {}, ...options }: DriverOptions = {}) {
  const { sim, env } = await clusterFor(options);
  return Object.assign(new Driver(provider, config, env), { sim });
}
