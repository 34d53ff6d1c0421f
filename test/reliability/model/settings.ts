// A native guest's node, power, cores, tags, pool, cards and cloud-init.
import fc from "fast-check";
import { expect } from "vitest";
import { ARCHIVE, cloudInitSlots, keysLike, parts } from "../../support/guests.ts";
import { feature } from "./feature.ts";
import { maybe, type World } from "./world.ts";

const card = fc.option(fc.record({ vlan: maybe(10, 20), ipv4: maybe("dhcp", "192.0.2.9/24") }), { freq: 3 });

export const settings = feature({
  step: fc.record({
    node: maybe("pve", "pve", "pve2"),
    cores: maybe(1, 2),
    tag: maybe("a", "b"),
    pool: maybe("p"),
    power: fc.constantFrom("running", "stopped"),
    cloudInit: maybe("user", "inline one", "inline two"),
    cards: fc.tuple(card, card),
  }),
  join: (world) =>
    world.isNative
      ? {
          setUp: () => world.sim.call("POST", "/pools", { poolid: "p" }),
          configure: (wanted, config) => ({ ...config, ...configure(world, wanted) }),
          expect: (wanted, config) => expectWanted(world, wanted, config),
        }
      : undefined,
});

function configure({ named, form, isVm }: World, { node, cores, tag, pool, power, cloudInit, cards }) {
  const networks = cards.flatMap((wanted, index: number) => (wanted ? [[`net${index + 1}`, { ...wanted }]] : []));
  const inline = cloudInit?.startsWith("inline") ? `#cloud-config\nfinal_message: ${cloudInit}\n` : null;
  return {
    ...{ node, pool, power, name: named ? "model" : null, tags: tag && [tag], cpu: cores && { cores } },
    restart: null,
    extra_config: null,
    networks: Object.fromEntries(networks),
    ...(form.source === "clone" && { clone: { name: "debian" } }),
    ...(isVm ? { cloud_init: cloudInit && { user: "ops", user_data: inline } } : { image: ARCHIVE }),
    wait_for: {},
    timeout: "20s",
  };
}

async function expectWanted({ server, isVm, sim }: World, wanted, config) {
  const [held, row] = [await server.config(), await server.row()];
  // The server edits the boot order when a device goes, and edits from outside are not ours to finish.
  const pending = (await server.pending()).filter(
    (key) => !["boot", "keyboard", "tty", "mp9"].includes(key) && (key !== "cores" || wanted.cores),
  );
  expect([await server.status(), pending, row.pool ?? null]).toEqual([wanted.power, [], wanted.pool]);
  expect([held.tags ?? null, row.node]).toEqual([wanted.tag, wanted.node ?? row.node]);
  if (wanted.cores) expect(held.cores ?? 1).toBe(wanted.cores);
  expect(keysLike(held, /^net[12]/)).toEqual(Object.keys(config.networks));
  for (const [slot, { vlan, ipv4 }] of Object.entries<{ vlan; ipv4 }>(config.networks)) {
    expect(parts(held[slot]).tag ?? null).toBe(vlan && String(vlan));
    expect(parts(held[isVm ? slot.replace("net", "ipconfig") : slot]).ip ?? null).toBe(ipv4);
  }
  if (!config.cloud_init) return;
  const [slot, ...more] = cloudInitSlots(held);
  expect([held.ciuser, more]).toEqual(["ops", []]);
  if (!config.cloud_init.user_data) expect(held[slot]).toContain("cloudinit");
  else expect(sim.file(parts(held[slot])[""], row.node)?.toString()).toContain(config.cloud_init.user_data);
}
