// A roll through a small group, with a fault, a cancellation or a kill at a random request.

import fc from "fast-check";
import { expect } from "vitest";
import { type Simulator, startSimulator } from "../../../src/simulator/index.ts";
import { contentsOf, fleetOn, IMAGES, stamp, watchDowntime } from "../../support/groups.ts";
import { ARCHIVE, onServer, volumes } from "../../support/guests.ts";
import { withStory } from "./story.ts";

const MEMBERS = [100, 101];

const VM = {
  type: "proxmox_vm",
  slots: ["scsi0", "scsi1"],
  config: { clone: { name: "debian" }, disks: { scsi1: { size: "1G" } }, wait_for: { command: ["true"] } },
};
const CONTAINER = {
  type: "proxmox_container",
  slots: ["rootfs", "mp0"],
  config: { image: ARCHIVE, mounts: { mp0: { path: "/srv", size: "1G" } }, networks: { net0: { ipv4: "dhcp" } } },
};

/** `shows` is what the server has afterwards. */
const CHANGES = {
  "VM restart": { ...VM, edit: { cpu: { cores: 2 } }, shows: { cores: 2 }, rebuilds: false },
  "VM rebuild": { ...VM, edit: { clone: { name: "next" }, cpu: { cores: 2 } }, shows: { cores: 2 }, rebuilds: true },
  "container restart": { ...CONTAINER, edit: { console: { ttys: 1 } }, shows: { tty: 1 }, rebuilds: false },
  "container rebuild": {
    ...CONTAINER,
    edit: { image: "local:vztmpl/debian-13.tar.zst" },
    shows: { ostype: "debian" },
    rebuilds: true,
  },
};

const FAULTS = ["595", "596", "599", "lost-reply", "truncated", "error", "task-error", "no-worker"] as const;

export const roll = fc.record({
  change: fc.constantFrom<keyof typeof CHANGES>(
    ...(["VM restart", "container restart"] as const),
    ...(["VM rebuild", "VM rebuild", "container rebuild", "container rebuild"] as const),
  ),
  trouble: fc.oneof(fc.constantFrom(...FAULTS), fc.constantFrom("cancel", "kill", "kill")),
  /** Whether only writes are counted on the way to the request that is struck. */
  onWrite: fc.boolean(),
  /** How far through the roll that request is, in hundredths. */
  at: fc.nat(99),
  /** The next applies have the configuration from before the edit. */
  undone: fc.constantFrom(false, false, false, true),
});

type Story = typeof roll extends fc.Arbitrary<infer Drawn> ? Drawn : never;
type Fleet = Awaited<ReturnType<typeof fleetOn>>;

/** About how many requests, and writes, each kind of roll takes. */
const lengthOf = (rebuilds: boolean, onWrite: boolean) => (rebuilds ? (onWrite ? 30 : 220) : onWrite ? 12 : 80);

/** A killed run sends nothing more, and leaves the states as they were at that moment. */
async function troubledApply({ sim, members, apply }: Fleet, { change, trouble, onWrite, at }: Story) {
  const { edit, rebuilds } = CHANGES[change];
  let countdown = Math.floor((at * lengthOf(rebuilds, onWrite)) / 100);
  let saved: object[] | undefined;
  const log = sim.requests;
  // A request is logged before its faults are looked up, so one that is armed here strikes this very request.
  log.push = (request) => {
    const { method, path } = request;
    if ((!onWrite || method !== "GET") && countdown-- === 0) {
      if (trouble === "kill") {
        saved = members.map(({ state, private: data }) => ({ state, private: data }));
        sim.faults.add({ kind: "error", status: 400, message: "killed", skip: 1, times: "always" });
      }
      if (trouble === "kill" || trouble === "cancel") for (const member of members) member.interrupt();
      else sim.faults.add({ kind: trouble, method, path, message: "injected" });
    }
    return Array.prototype.push.call(log, request);
  };
  const errors = await apply(edit);
  delete log.push;
  sim.faults.clear();
  for (const [index, member] of members.entries()) Object.assign(member, saved?.[index]);
  return errors;
}

async function live(sim: Simulator, story: Story) {
  const { type, slots, config, edit, shows, rebuilds } = CHANGES[story.change];
  const [root = "", data = ""] = slots;
  const common = { group: { name: "web" }, rebuild_on_source_change: true };
  const fleet = await fleetOn(sim, type, MEMBERS.length, { ...config, ...common });
  for (const vmid of MEMBERS) for (const slot of slots) stamp(sim, vmid, slot, `${slot} of ${vmid}`);
  const held = await volumes(sim);
  const seen = watchDowntime(sim);
  sim.requests.length = 0;

  const errors = [await troubledApply(fleet, story)];
  const locked = () => [...sim.cluster.guests.values()].filter(({ config }) => config.values.lock);
  for (const _ of [1, 2]) {
    await sim.settle();
    for (const vmid of MEMBERS) expect(contentsOf(sim, vmid, data)).toBe(`${data} of ${vmid}`);
    // A missing worker can leave a lock that no API call breaks, and that the user lifts.
    for (const { config } of locked()) if (Object.keys(config.values).length > 1) delete config.values.lock;
    errors.push(await fleet.apply(story.undone ? {} : edit));
    if (errors.at(-1)?.join("") === "") break;
  }
  expect(errors.at(-1), errors.flat().join("\n\n")).toEqual(MEMBERS.map(() => ""));

  await fleet.expectSettled();
  expect(seen.most).toBeLessThanOrEqual(1);
  expect(await volumes(sim)).toHaveLength(held.length);
  const husks = locked().map(({ vmid }) => vmid);
  expect([...sim.cluster.guests.keys()].filter((vmid) => vmid > 9999 && !husks.includes(vmid))).toEqual([]);
  for (const vmid of MEMBERS) {
    const server = onServer(sim, vmid);
    const now = await server.config();
    expect([await server.status(), contentsOf(sim, vmid, data)]).toEqual(["running", `${data} of ${vmid}`]);
    expect([now.tags, Object.keys(now).join()]).not.toContainEqual(expect.stringMatching(/unready|rebuild|unused/));
    if (!rebuilds) expect(contentsOf(sim, vmid, root)).toBe(`${root} of ${vmid}`);
    if (story.undone) continue;
    expect([now, await server.pending()]).toMatchObject([shows, []]);
    if (rebuilds) expect(contentsOf(sim, vmid, root)).toBeUndefined();
  }
}

/** Plays one roll on a cluster of its own. A failure shows the roll and its writes. */
export async function playRoll(story: Story) {
  const sim = await startSimulator({ cluster: IMAGES, timeScale: 0.0001 });
  try {
    await live(sim, story);
  } catch (error) {
    throw withStory(error, story, sim);
  } finally {
    await sim.close();
  }
}
