// Drives the built provider through a real engine:
//
//   describeEngines("proxmox_pool", (engine) => {
//     it("creates a pool", async () => {
//       const work = await engine.workspace();
//       await work.apply(`resource "proxmox_pool" "a" { pool_id = "a" }`);
//       …ask work.sim…
//       await work.expectEmptyPlan();
//     });
//   });
import { beforeEach, describe, type TestContext } from "vitest";
import type { ToolName } from "../../src/cli/tools.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { type ClusterOptions, clusterFor } from "./cluster.ts";
import { executable, needRecentTerraform, needTool, tool } from "./programs.ts";
import { Workspace } from "./workspace.ts";

export type { Message, Plan, PlannedChange, Run, Workspace } from "./workspace.ts";

/**
 * The engine's P-521 handshake with each start of the provider is a quarter of a command's cost.
 * The tests of the protocol, the install, the package and the demo keep it. Requests to the simulator are HTTPS regardless.
 */
const PLAIN_SOCKET = { TF_DISABLE_PLUGIN_TLS: "1" };

export interface Engine {
  readonly name: ToolName;
  /** An empty folder whose provider is the built executable, pointed at a simulator. */
  workspace(options?: ClusterOptions): Promise<Workspace & { readonly sim: Simulator }>;
}

export function engineOf(name: ToolName, obtain = () => tool(name)): Engine {
  return {
    name,
    async workspace(options = {}) {
      const [program, provider, { sim, env }] = await Promise.all([obtain(), executable(), clusterFor(options)]);
      return Object.assign(new Workspace(program, provider, { ...PLAIN_SOCKET, ...env }), { sim });
    },
  };
}

/** For a test that needs one engine only. */
export const tofu = engineOf("tofu");

/** A workspace under a Terraform that has actions and list resources. */
export function recentTerraform(context: TestContext, options?: ClusterOptions) {
  return engineOf("terraform", () => needRecentTerraform(context)).workspace(options);
}

/** Declares the same tests for each engine. */
export function describeEngines(title: string, body: (engine: Engine) => void) {
  for (const engine of [tofu, engineOf("terraform")]) {
    describe(`${title} (${engine.name})`, () => {
      beforeEach(async (context) => void (await needTool(engine.name, context)));
      body(engine);
    });
  }
}
