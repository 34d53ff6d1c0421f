import { expect } from "vitest";
import { type DriverOptions, driver, type Instance } from "../support/driver.ts";
import { ARCHIVE, onServer, writes } from "../support/guests.ts";
import { CONTAINER, VM } from "./samples.ts";

export const STOPPED = { node_name: "pve", started: false };
export const CLONE = { clone: [{ vm_id: 9000 }] };
export const FROM_ARCHIVE = {
  operating_system: [{ template_file_id: ARCHIVE }],
  disk: [{ datastore_id: "local-lvm" }],
};

export const AGENT = { agent: [{ enabled: true }] };

export const disk = (slot: string, size: number, more = {}) => ({ interface: slot, size, ...more });
export const mount = (path: string, size: string) => ({ volume: "local-lvm", path, size });
export const address = (ipv4: string) => ({ ip_config: [{ ipv4: [{ address: ipv4 }] }] });

/** The lab, with short ways to bpg's guests in it. */
export async function lab(options: DriverOptions = {}) {
  const cluster = await driver({ timeScale: 0.001, ...options });
  const { sim } = cluster;
  const on = (guest: Instance) => onServer(sim, guest.state.id);
  return {
    cluster,
    sim,
    on,
    vm: (config = {}) => cluster.create(VM, { node_name: "pve", ...config }),
    container: (config = {}) => cluster.create(CONTAINER, { node_name: "pve", ...FROM_ARCHIVE, ...config }),
    /** Applies an edit, which must be an update that settles, and gives the plan. */
    async edit(guest: Instance, change: object) {
      const plan = await guest.apply({ ...guest.config, ...change });
      expect(plan.action).toBe("update");
      await guest.expectEmptyPlan();
      return plan;
    },
    /** The provider's writes while something is done. */
    async writesOf(work: () => Promise<unknown>) {
      sim.requests.length = 0;
      await work();
      return writes(sim);
    },
  };
}
