// One guest's resource and its cluster, and the runs that bring the one to the other.
import fc from "fast-check";
import { provider } from "../../../src/provider/provider.ts";
import { isValues, UNKNOWN, valueAt, withValue } from "../../../src/schema/values.ts";
import type { Simulator } from "../../../src/simulator/index.ts";
import { expectOnlyAnnounced } from "../../support/announced.ts";
import { onServer, parts } from "../../support/guests.ts";
import { killedAt } from "../../support/kill.ts";
import { Driver, Failure, type Instance, Report } from "../../support/life-cycle.ts";
import { CONTAINERS, VMS } from "../dialects.ts";

export const maybe = <T>(...values: T[]) => fc.constantFrom<T | null>(null, ...values);

const NATIVE = [
  { type: "proxmox_vm", source: "blank" },
  { type: "proxmox_vm", source: "clone" },
  { type: "proxmox_container", source: "container" },
];
const PEERS = [
  ...VMS.slice(1).map(({ type }) => ({ type, source: "blank" })),
  ...CONTAINERS.slice(1).map(({ type }) => ({ type, source: "container" })),
];

/** The native forms have the most to play, so they are drawn twice as often. */
export const FORMS = [...NATIVE, ...NATIVE, ...PEERS];

const TROUBLES = [
  ...(["595", "596", "599", "lost-reply", "truncated", "error", "task-error", "no-worker"] as const),
  ...(["cancel", "kill", "kill", "outage"] as const),
] as const;

/** What can be unknown at plan, as dotted paths. Those that a configuration lacks are passed over. */
const INPUTS = [
  ...["node", "pool", "power", "tags", "cpu", "cpu.cores", "on_disk_removal", "restart", "extra_config"],
  ...["disks", "disks.scsi1", "disks.sata2.size", "disks.scsi1.storage", "mounts", "mounts.mp0", "mounts.mp1.storage"],
  ...["networks", "networks.net1", "networks.net2.ipv4", "cloud_init", "cloud_init.user_data"],
  ...["firewall", "firewall.rules", "ha", "ha.max_restart", "backup", "backup.schedule"],
];

/** What goes wrong in the first run of a step. */
export const run = fc.record({
  trouble: fc.constantFrom(...TROUBLES),
  /** Whether only writes are counted on the way to the request that is struck. */
  onWrite: fc.boolean(),
  at: fc.nat(40),
  unknown: fc.subarray(INPUTS, { maxLength: 2 }),
});

function withUnknown(config, names: readonly string[]) {
  const paths = names.map((name) => name.split("."));
  const has = (values, path: string[]) => {
    const holder = valueAt(values, ...path.slice(0, -1));
    return isValues(holder) && path.at(-1) in holder;
  };
  return paths.reduce((values, path) => (has(values, path) ? withValue(values, path, UNKNOWN) : values), config);
}

/** A missing worker can leave a lock that no API call breaks, on a container or on the one VMID that will do. The life ends with the error that says so. */
export class StaleLock extends Error {}

export class World {
  readonly guest: Instance;
  /** Guests that are not the resource's. What `got no worker upid` leaves is one, since a token may not break its lock. */
  readonly others = new Set<number>();
  /** The troubles of the runs so far. */
  readonly troubles = new Set<string>();
  /** Called whenever the guest is rightly lost with its disks: it is deleted by hand, tainted or replaced. */
  readonly onLoss: (() => void)[] = [];
  /** The slots in which someone has put another disk in place of the configuration's. */
  readonly swapped = new Set<string>();
  readonly #seeds = new Set<string>();
  /** Happens once, between the plan of the step's first update and its apply. */
  afterPlan: (() => Promise<unknown>) | undefined;
  /** The configuration of the step at hand; null for the destroy. */
  config;

  constructor(
    readonly sim: Simulator,
    readonly form: (typeof FORMS)[number],
    readonly named: boolean,
    readonly fixedVmId: number | null,
  ) {
    const env = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
    this.guest = new Driver(provider, {}, env).resource(form.type);
  }

  get isVm() {
    return this.form.source !== "container";
  }

  get isNative() {
    return NATIVE.some(({ type }) => type === this.form.type);
  }

  /** Undefined while the state has no guest. Every dialect's ID ends in the VMID. */
  get vmId() {
    return this.guest.state ? Number(/\d+$/.exec(this.guest.state.id)?.[0]) : undefined;
  }

  get server() {
    return onServer(this.sim, this.vmId);
  }

  lose() {
    for (const listener of this.onLoss) listener();
  }

  /** Applies a saved plan, and holds an update to what that plan said. */
  async apply(config: object | null, atPlan?: object) {
    const { sim, afterPlan } = this;
    this.afterPlan = undefined;
    let check = () => {};
    const between = async ({ action, text }) => {
      if (action === "replace") this.lose();
      if (action !== "update") return;
      await afterPlan?.();
      const [before, from] = [await this.server.config(), sim.requests.length];
      for (const { "": volume, serial, size } of Object.values(before).map(parts)) {
        if (serial?.startsWith("cidata-")) this.#seeds.add(volume);
        else if (size) this.#seeds.delete(volume);
      }
      check = () => expectOnlyAnnounced(sim.requests.slice(from), before, text, this.#seeds);
    };
    return this.guest.apply(config, { atPlan, between }).finally(() => check());
  }

  async #troubledRun(config: object | null, { trouble, onWrite, at, unknown }) {
    const { sim, guest } = this;
    let countdown = onWrite ? at % 6 : at;
    let struck = false;
    const log = sim.requests;
    // A request is logged before its faults are looked up, so one that is armed here strikes this very request.
    log.push = (request) => {
      if ((!onWrite || request.method !== "GET") && countdown-- === 0) {
        if (trouble === "cancel") guest.interrupt();
        else if (trouble === "kill") struck = true;
        else if (trouble === "outage") sim.faults.setStorageAway("shared1", true);
        else sim.faults.add({ kind: trouble, method: request.method, path: request.path, message: "injected" });
      }
      return Array.prototype.push.call(log, request);
    };
    const atPlan = config && this.isNative ? withUnknown(config, unknown) : undefined;
    let report = new Report();
    const apply = async () => {
      report = await this.apply(config, atPlan).catch(reportOf);
    };
    await (trouble === "kill" ? killedAt(sim, guest, apply, () => struck) : apply());
    delete log.push;
    sim.faults.setStorageAway("shared1", false);
    sim.faults.clear();
    this.troubles.add(trouble);
    if (trouble === "no-worker" && /run `pct unlock \d+`/.test(report.text)) throw new StaleLock();
    if (this.fixedVmId && /An empty, locked/.test(report.text)) throw new StaleLock();
    return report;
  }

  /** Two errors ask the user for a step on the server, and only a failed start or a storage that was away brings them. */
  async #followRemedy({ text }: Report) {
    const { sim, troubles, fixedVmId } = this;
    if (troubles.has("outage") && text.includes("An old cloud-init volume blocks")) {
      const volume = `shared1:${fixedVmId}/vm-${fixedVmId}-cloudinit.qcow2`;
      await sim.call("DELETE", `/nodes/pve/storage/shared1/content/${encodeURIComponent(volume)}`);
    }
    const [, service] = /ha-manager set (\S+) --state disabled/.exec(text) ?? [];
    if (service && (troubles.has("outage") || troubles.has("task-error")))
      await sim.call("PUT", `/cluster/ha/resources/${service}`, { state: "disabled" });
  }

  /** One run with one trouble, then at most two without. */
  async converge(config: object | null, drawn) {
    this.config = config;
    const reports = [await this.#troubledRun(config, drawn)];
    for (let again = 0; ; again++) {
      await this.#followRemedy(reports.at(-1));
      await this.sim.settle();
      if (again === 2) break;
      const plan = await this.apply(config).catch((error) => (again === 0 ? reportOf(error) : Promise.reject(error)));
      reports.push(plan);
      if (plan.action === "none") break;
    }
    if (reports.at(-1).action !== "none") await this.guest.expectEmptyPlan(config);
    const said = reports.map(({ text }) => text).join();
    for (const [, vmid] of said.matchAll(/An empty, locked \w+ (\d+) was left behind/g)) this.others.add(Number(vmid));
  }
}

/** The report of a run that failed, unless by a bug of the provider's. */
export function reportOf(error: unknown) {
  if (!(error instanceof Failure) || error.message.includes("Internal error in Drover")) throw error;
  return error.report;
}
