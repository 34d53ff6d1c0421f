// A group under test, and what the server saw of it.
import { provider } from "../../src/provider/provider.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { type DriverOptions, driver } from "./driver.ts";
import { Driver, Failure, type Instance } from "./life-cycle.ts";

export const MEMBER = { clone: { name: "debian" }, group: { name: "web" }, wait_for: { command: ["true"] } };

/** Resources named `web-0` and up, which are applied together as by one run of an engine. */
export async function fleet(count: number, config: Values, options: DriverOptions & { type?: string } = {}) {
  const { type = "proxmox_vm", ...cluster } = options;
  return fleetOn((await driver({ timeScale: 0.05, ...cluster })).sim, type, count, config);
}

export async function fleetOn(sim: Simulator, type: string, count: number, config: Values) {
  const env = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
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
          if (!(error instanceof Failure) || error.message.includes("Internal error in Drover")) throw error;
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

/** The lab, with a second template, image and archive to rebuild from. */
export const IMAGES = {
  extends: "lab",
  guests: [
    {
      vmid: 9001,
      template: true,
      config: { name: "next", agent: 1, scsi0: "local-lvm:2", ide0: "local:iso/tiny.iso,media=cdrom", protection: 1 },
    },
    {
      vmid: 9002,
      type: "lxc",
      template: true,
      config: { hostname: "next-ct", unprivileged: 1, ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:1" },
    },
  ],
  storages: [
    {
      id: "local",
      type: "dir",
      content: ["iso", "vztmpl", "import", "snippets", "backup"],
      files: [
        "iso/tiny.iso",
        "import/tiny.qcow2",
        "import/next.qcow2",
        "vztmpl/tiny.tar.gz",
        "vztmpl/debian-13.tar.zst",
      ].map((name) => ({ name })),
    },
  ],
};

const stamps = new WeakMap<object, string>();

/** The simulator's own object for the volume in a slot. A rename keeps it, and a copy does not. */
function volumeIn(sim: Simulator, vmid: number, slot: string) {
  const guest = sim.cluster.guests.get(vmid);
  const volid = /[^,=]+:[^,]+/.exec(guest?.config.values[slot] ?? "")?.[0] ?? "";
  const storage = sim.cluster.storages.get(volid.replace(/:.*/, ""));
  const volume = storage?.volumes(guest?.node ?? "").find((each) => each.volid === volid);
  if (!volume) throw new Error(`${slot} of guest ${vmid} holds no volume that exists: ${volid}`);
  return volume;
}

/** Stands for data that a guest has written to a disk. */
export function stamp(sim: Simulator, vmid: number, slot: string, contents: string) {
  stamps.set(volumeIn(sim, vmid, slot), contents);
}

/** Undefined for a fresh disk. */
export function contentsOf(sim: Simulator, vmid: number, slot: string) {
  return stamps.get(volumeIn(sim, vmid, slot));
}
