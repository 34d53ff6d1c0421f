// A native guest's firewall, HA entry and backups, with changes to them from outside.
import fc from "fast-check";
import { expect } from "vitest";
import { keysLike, parts } from "../../support/guests.ts";
import { feature } from "./feature.ts";
import { maybe, type World } from "./world.ts";

const PORTS = ["22", "80", "443", "5432"];
const JOBS = "/cluster/backup";
const ENTRIES = "/cluster/ha/resources";

const firewall = fc.record({
  inbound: fc.constantFrom("accept", "drop"),
  ports: fc.shuffledSubarray(PORTS, { maxLength: 3 }),
  peers: maybe(["192.0.2.1"], ["192.0.2.1", "192.0.2.2"]),
});

export const protection = feature({
  step: fc.record({
    firewall: fc.option(firewall, { freq: 3 }),
    ha: maybe(null, { max_restart: null }, { max_restart: 2 }),
    schedule: maybe("daily", "weekly"),
    lastBackup: fc.boolean(),
    outside: maybe(null, "rule", "off", "entry", "job"),
  }),
  join: (world) =>
    world.isNative
      ? {
          before: ({ outside }) => meddle(world, outside),
          configure: (drawn, config) => ({ ...config, ...configure(drawn) }),
          expect: (drawn, config) => expectWanted(world, drawn, config),
          expectAlways: () => expectNoLeftovers(world),
        }
      : undefined,
});

function configure({ firewall: wanted, ha, schedule, lastBackup }) {
  const rules = wanted?.ports.map((ports: string) => ({ protocol: "tcp", ports, source: wanted.peers && "+peers" }));
  return {
    firewall: wanted && { inbound: wanted.inbound, rules, ip_sets: wanted.peers && { peers: wanted.peers } },
    ha,
    backup: schedule || lastBackup ? { storage: "local", schedule, before_destroy: lastBackup } : null,
  };
}

/** Each edits only what the last configuration manages, which the next must therefore mend or remove. */
async function meddle({ sim, guest, server, vmId }: World, kind: string | null) {
  if (!kind || !guest.state) return;
  const [job] = await sim.call("GET", JOBS);
  const { firewall: guarded, ha } = guest.config;
  if (kind === "rule" && guarded)
    await server.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", enable: 1 }).catch(() => {});
  // A tainted guest comes with no private data, so a firewall that is off counts as someone else's and is carried over.
  if (kind === "off" && guarded && !guest.tainted)
    await server.call("PUT", "/firewall/options", { enable: 0 }).catch(() => {});
  if (kind === "entry" && ha) await sim.call("DELETE", `${ENTRIES}/${vmId}`).catch(() => {});
  if (kind === "job" && job) await sim.call("PUT", `${JOBS}/${job.id}`, { enabled: 0 });
}

async function expectWanted({ sim, server, vmId }: World, { firewall: wanted, ha, schedule }, config) {
  const get = (below: string) => server.call("GET", `/firewall/${below}`);
  const [options, rules, held] = [await get("options"), await get("rules"), await server.config()];
  expect([options.enable ?? 0, options.policy_in ?? "DROP"]).toEqual([
    wanted ? 1 : 0,
    (wanted?.inbound ?? "drop").toUpperCase(),
  ]);
  expect(rules.map(({ dport, enable }) => enable && dport)).toEqual(wanted?.ports ?? []);
  const sets = await Promise.all((await get("ipset")).map(({ name }) => get(`ipset/${name}`)));
  expect(sets.flat().map(({ cidr }) => cidr)).toEqual(wanted?.peers ?? []);
  for (const slot of wanted ? keysLike(held, /^net\d/) : []) expect(parts(held[slot]).firewall).toBe("1");

  const entries = (await sim.call("GET", ENTRIES)).map(({ state, max_restart = null }) => ({ state, max_restart }));
  expect(entries).toEqual(ha ? [{ ...ha, state: config.power === "running" ? "started" : "stopped" }] : []);
  const placements = (await sim.call("GET", "/cluster/ha/rules")).map(({ nodes }) => nodes);
  expect(placements).toEqual(ha && config.node ? [config.node] : []);
  expect(await sim.call("GET", JOBS)).toMatchObject(schedule ? [{ vmid: String(vmId), schedule, enabled: 1 }] : []);
}

async function expectNoLeftovers({ sim, guest }: World) {
  for (const path of guest.state ? [] : [ENTRIES, "/cluster/ha/rules", JOBS])
    expect(await sim.call("GET", path), path).toEqual([]);
}
