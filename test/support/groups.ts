// A group under test, and what the server saw of it.
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { type DriverOptions, driver } from "./driver.ts";
import { Driver, Failure, type Instance } from "./life-cycle.ts";

export const MEMBER = { clone: { name: "debian" }, group: { name: "web" }, wait_for: { command: ["true"] } };

/** Resources named `web-0` and up, which are applied together as by one run of an engine. */
export async function fleet(count: number, config: Values, options: DriverOptions & { type?: string } = {}) {
  const { type = "proxmox_vm", ...cluster } = options;
  const { sim, provider, env } = await driver({ timeScale: 0.05, ...cluster });
  const members = Array.from({ length: count }, () => new Driver(provider, {}, env).resource(type));
  const all = members.map((_, index) => index);

  /** Gives each member's error, or "". They begin in the order of `only`, at most `parallelism` at once. */
  async function apply(change: Values | ((index: number) => Values), { only = all, parallelism = 10 } = {}) {
    const run = Object.assign(new Driver(provider, {}, env), { warm: true });
    const [queue, errors] = [[...only], new Map<number, string>()];
    const slot = async () => {
      for (let index = queue.shift(); index !== undefined; index = queue.shift()) {
        const member = Object.assign(members[index] as Instance, { driver: run });
        const edit = typeof change === "function" ? change(index) : change;
        try {
          await member.apply({ name: `web-${index}`, vm_id: 100 + index, ...config, ...edit });
        } catch (error) {
          if (!(error instanceof Failure)) throw error;
          errors.set(index, error.message);
        }
        Object.assign(member, { driver: Object.assign(new Driver(provider, {}, env), { log: run.log }) });
      }
    };
    await Promise.all(Array.from({ length: parallelism }, slot));
    return only.map((index) => errors.get(index) ?? "");
  }

  const failures = (await apply({})).filter(Boolean);
  if (failures.length > 0) throw new Error(failures.join("\n"));
  const expectSettled = () => Promise.all(members.map((member) => member.expectEmptyPlan()));
  return { sim, members, apply, expectSettled };
}

/** Watches the guests whose names begin with `web-`, from inside the server, so that no stop is too short to be seen. */
export function watchDowntime(sim: Simulator) {
  const guests = [...sim.cluster.guests.values()].filter(({ config: { values } }) =>
    (values.name ?? values.hostname)?.startsWith("web-"),
  );
  const seen = { most: 0, stops: [] as { vmid: number; at: number }[], starts: [] as { vmid: number; at: number }[] };
  for (const guest of guests) {
    let { run } = guest;
    Object.defineProperty(guest, "run", {
      configurable: true,
      get: () => run,
      set(next) {
        if (!run !== !next) (next ? seen.starts : seen.stops).push({ vmid: guest.vmid, at: performance.now() });
        run = next;
        seen.most = Math.max(seen.most, guests.filter((each) => !each.run).length);
      },
    });
  }
  return seen;
}
