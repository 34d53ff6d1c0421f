// Random lives of one guest: edits and outside changes, with a fault or a cancellation at a random request. Some
// inputs are unknown at plan, and the server also changes between a plan and its apply.

import fc from "fast-check";
import { expect } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import { isValues, UNKNOWN, valueAt, withValue } from "../../src/schema/values.ts";
import { startSimulator } from "../../src/simulator/index.ts";
import { expectOnlyAnnounced } from "../support/announced.ts";
import { ARCHIVE, allGuests, cloudInitSlots, keysLike, onServer, parts, volumes } from "../support/guests.ts";
import { Driver, Failure } from "../support/life-cycle.ts";

const maybe = <T>(...values: T[]) => fc.constantFrom<T | null>(null, ...values);
const disk = fc.option(fc.record({ storage: fc.constantFrom("local-lvm", "shared1"), grows: fc.boolean() }), {
  freq: 3,
});
const card = fc.option(fc.record({ vlan: maybe(10, 20), ipv4: maybe("dhcp", "192.0.2.9/24") }), { freq: 3 });

const edit = fc.record({
  node: maybe("pve", "pve", "pve2"),
  cores: maybe(1, 2),
  tag: maybe("a", "b"),
  pool: maybe("p"),
  power: fc.constantFrom("running", "stopped"),
  deletes: fc.boolean(),
  cloudInit: maybe("user", "inline one", "inline two"),
  disks: fc.tuple(disk, disk),
  cards: fc.tuple(card, card),
});

const TROUBLES = [
  "595",
  "596",
  "599",
  "lost-reply",
  "truncated",
  "error",
  "task-error",
  "no-worker",
  "cancel",
] as const;

/** What can be unknown at plan, as dotted paths. Those that a configuration lacks are passed over. */
const INPUTS = [
  ...["node", "pool", "power", "tags", "cpu", "cpu.cores", "on_disk_removal", "restart", "extra_config"],
  ...["disks", "disks.scsi1", "disks.sata2.size", "disks.scsi1.storage", "mounts", "mounts.mp0", "mounts.mp1.storage"],
  ...["networks", "networks.net1", "networks.net2.ipv4", "cloud_init", "cloud_init.user_data"],
];

function withUnknown(config, names: readonly string[]) {
  const paths = names.map((name) => name.split("."));
  const has = (values, path: string[]) => {
    const holder = valueAt(values, ...path.slice(0, -1));
    return isValues(holder) && path.at(-1) in holder;
  };
  return paths.reduce((values, path) => (has(values, path) ? withValue(values, path, UNKNOWN) : values), config);
}

const step = fc.record({
  edit,
  outside: maybe(null, "stop", "cores", "unplug", "migrate", "attach", "delete"),
  afterPlan: maybe(null, "stop", "start", "cores", "pending", "unplug", "migrate", "swap"),
  unknown: fc.subarray(INPUTS, { maxLength: 2 }),
  trouble: fc.constantFrom(...TROUBLES),
  /** Whether only writes are counted on the way to the request that is struck. */
  onWrite: fc.boolean(),
  at: fc.nat(40),
});

export const life = fc.record({
  source: fc.constantFrom("blank", "clone", "container"),
  named: fc.boolean(),
  steps: fc.array(step, { minLength: 2, maxLength: 3 }),
  end: fc.record({ trouble: fc.constantFrom(...TROUBLES), onWrite: fc.boolean(), at: fc.nat(40) }),
});

const MIB = 2 ** 20;
const FOREIGN = "shared1:9999/vm-9999-disk-0.raw";

/** A disk's identity is the part of its size below 1 GiB, which survives moves, renames and growth. */
const markOf = (bytes: number) => (bytes / MIB) % 1024;

/** A missing worker can leave a container with a lock that no API call breaks. The life ends with the error that says so. */
class StaleLock extends Error {}

class World {
  /** What each slot holds, by the configuration. */
  readonly slots: Record<string, { mark: number; gib: number }> = {};
  /** The disks that have been seen on the server, and that nobody has asked to delete. */
  readonly precious = new Set<number>();
  /** What `got no worker upid` left. A token may not break its lock, so Drover names it for root to remove. */
  readonly husks = new Set<number>();
  #marks = 0;

  constructor(
    readonly sim,
    readonly guest,
    readonly life,
  ) {}

  get isVm() {
    return this.life.source !== "container";
  }

  get server() {
    return onServer(this.sim, this.guest.state.vm_id);
  }

  configure({ node, cores, tag, pool, power, deletes, cloudInit, disks, cards }) {
    const drives = disks.flatMap((wanted, index: number) => {
      const slot = this.isVm ? ["scsi1", "sata2"][index] : `mp${index}`;
      if (!wanted) {
        if (deletes) this.precious.delete(this.slots[slot]?.mark);
        delete this.slots[slot];
        return [];
      }
      this.slots[slot] ??= { mark: 4 * ++this.#marks, gib: 1 };
      this.slots[slot].gib += Number(wanted.grows);
      const size = `${this.slots[slot].gib * 1024 + this.slots[slot].mark}M`;
      return [[slot, { storage: wanted.storage, size, ...(!this.isVm && { path: `/${slot}` }) }]];
    });
    const networks = cards.flatMap((wanted, index: number) => (wanted ? [[`net${index + 1}`, { ...wanted }]] : []));
    const inline = cloudInit?.startsWith("inline") ? `#cloud-config\nfinal_message: ${cloudInit}\n` : null;
    return {
      ...{ node, pool, power, name: this.life.named ? "model" : null, tags: tag && [tag], cpu: cores && { cores } },
      restart: null,
      extra_config: null,
      on_disk_removal: deletes ? "delete" : "detach",
      networks: Object.fromEntries(networks),
      [this.isVm ? "disks" : "mounts"]: Object.fromEntries(drives),
      ...(this.life.source === "clone" && { clone: { name: "debian" } }),
      ...(this.isVm ? { cloud_init: cloudInit && { user: "ops", user_data: inline } } : { image: ARCHIVE }),
      wait_for: {},
      timeout: "20s",
    };
  }

  /** What the server refuses someone else is no concern of ours. */
  async meddle(kind: string | null) {
    if (!kind || !this.guest.state) return;
    const { server, isVm } = this;
    const stop = () => server.call("POST", "/status/stop").catch(() => {});
    const target = (await server.row()).node === "pve3" ? "pve" : "pve3";
    // Without any card, a container is told from a successor by the times of tasks, which here are not the host's.
    const keepsMark = isVm || this.guest.config.networks.net2;
    const acts = {
      stop,
      start: () => server.call("POST", "/status/start"),
      pending: () => server.set(isVm ? { keyboard: "de" } : { tty: 1 }),
      // Another disk takes the place of one that is to go, so the plan cannot have named it.
      swap: async () => {
        const held = await server.config();
        if (!isVm || !held.scsi1 || this.slots.scsi1 || (await server.status()) === "running") return;
        await server.call("POST", "/config", { scsi1: "local-lvm:1" });
      },
      cores: () => server.set({ cores: 7 }),
      unplug: async () => (this.guest.config.networks.net1 && keepsMark ? server.set({ delete: "net1" }) : undefined),
      migrate: () =>
        server.call("POST", "/migrate", { target, ...(isVm ? { online: 1, "with-local-disks": 1 } : { restart: 1 }) }),
      attach: () => server.set(isVm ? { scsi9: FOREIGN } : { mp9: `${FOREIGN},mp=/theirs` }),
      delete: async () => {
        const isos = (await volumes(this.sim, "shared1")).filter((name) => name.includes(":iso/"));
        await stop();
        await server.call("DELETE", "", { purge: 1 });
        for (const iso of isos)
          await this.sim.call("DELETE", `/nodes/pve/storage/shared1/content/${encodeURIComponent(iso.slice(4))}`);
        this.precious.clear();
      },
    };
    await acts[kind]().catch(() => {});
    await this.sim.settle();
  }

  /** Applies a saved plan, and holds an update to what that plan said. */
  async apply(config: object | null, atPlan?: object, afterPlan: string | null = null) {
    const { sim } = this;
    let check = () => {};
    const between = async ({ action, text }) => {
      if (action !== "update") return;
      await this.meddle(afterPlan);
      const [before, from] = [await this.server.config(), sim.requests.length];
      check = () => expectOnlyAnnounced(sim.requests.slice(from), before, text);
    };
    return this.guest.apply(config, { atPlan, between }).finally(() => check());
  }

  /** One run with one trouble, then at most two without. */
  async converge(config: object | null, { trouble, onWrite, at, afterPlan = null, unknown = [] }) {
    const { sim, guest } = this;
    let countdown = onWrite ? at % 6 : at;
    const log = sim.requests;
    // A request is logged before its faults are looked up, so one that is armed here strikes this very request.
    log.push = (request) => {
      if ((!onWrite || request.method !== "GET") && countdown-- === 0) {
        if (trouble === "cancel") guest.interrupt();
        else sim.faults.add({ kind: trouble, method: request.method, path: request.path, message: "injected" });
      }
      return Array.prototype.push.call(log, request);
    };
    const atPlan = config ? withUnknown(config, unknown) : undefined;
    const reports = [await this.apply(config, atPlan, afterPlan).catch(reportOf)];
    delete log.push;
    sim.faults.clear();
    if (trouble === "no-worker" && /run `pct unlock \d+`/.test(reports[0].text)) throw new StaleLock();
    for (let again = 0; ; again++) {
      await sim.settle();
      if (guest.tainted) this.precious.clear();
      if (again === 2) break;
      const plan = await this.apply(config).catch((error) => (again === 0 ? reportOf(error) : Promise.reject(error)));
      reports.push(plan);
      if (plan.action === "none") break;
    }
    if (reports.at(-1).action !== "none") await guest.expectEmptyPlan(config);
    const said = reports.map(({ text }) => text).join();
    for (const [, vmid] of said.matchAll(/An empty, locked \w+ (\d+) was left behind/g)) this.husks.add(Number(vmid));
  }

  async expectWanted(wanted, config) {
    const { server } = this;
    const [held, row] = [await server.config(), await server.row()];
    // The server edits the boot order when a device goes, and the outside edit of cores is not ours to finish.
    const pending = (await server.pending()).filter(
      (key) => !["boot", "keyboard", "tty"].includes(key) && (key !== "cores" || wanted.cores),
    );
    expect([await server.status(), pending, row.pool ?? null]).toEqual([wanted.power, [], wanted.pool]);
    expect([held.tags ?? null, row.node]).toEqual([wanted.tag, wanted.node ?? row.node]);
    if (wanted.cores) expect(held.cores ?? 1).toBe(wanted.cores);
    expect(keysLike(held, /^net[12]/)).toEqual(Object.keys(config.networks));
    for (const [slot, { vlan, ipv4 }] of Object.entries<{ vlan; ipv4 }>(config.networks)) {
      expect(parts(held[slot]).tag ?? null).toBe(vlan && String(vlan));
      expect(parts(held[this.isVm ? slot.replace("net", "ipconfig") : slot]).ip ?? null).toBe(ipv4);
    }
    const drives = config.disks ?? config.mounts;
    expect(keysLike(held, /^(?:scsi1|sata2|mp[01])$/)).toEqual(Object.keys(drives).sort());
    for (const [slot, { storage, size }] of Object.entries<{ storage; size }>(drives)) {
      expect([parts(held[slot])[""].split(":")[0], parts(held[slot]).size]).toEqual([storage, size]);
    }
    if (!config.cloud_init) return;
    const [slot, ...more] = cloudInitSlots(held);
    expect([held.ciuser, more]).toEqual(["ops", []]);
    if (!config.cloud_init.user_data) expect(held[slot]).toContain("cloudinit");
    else expect(this.sim.file(parts(held[slot])[""])?.toString()).toContain(config.cloud_init.user_data);
  }

  async expectNothingLostOrOrphaned() {
    const { sim, guest } = this;
    const guests = (await allGuests(sim)).map(({ vmid }) => vmid).filter((vmid) => !this.husks.has(vmid));
    expect(guests, "guests").toEqual(guest.state ? [guest.state.vm_id] : []);
    const held = guest.state ? Object.values(await this.server.config()).map((text) => parts(text)[""]) : [];
    const home = guest.state && (await this.server.row()).node;
    const places = [["pve", "shared1"], ...["pve", "pve2", "pve3"].map((node) => [node, "local-lvm"])];
    const marks: number[] = [];
    for (const [node, storage] of places) {
      for (const { volid, size } of await sim.call("GET", `/nodes/${node}/storage/${storage}/content`)) {
        // When the server fails to free a cloud-init drive, it only logs that, and drops the drive all the same.
        const leaked = /-cloudinit/.test(volid) && this.life.steps.some(({ trouble }) => trouble === "task-error");
        if (leaked || /-9000-|-9999-/.test(volid)) continue;
        expect(held, `${volid} on ${node} is orphaned`).toContain(volid);
        if (storage !== "shared1") expect(node, `${volid} is orphaned`).toBe(home);
        if (size > 2 ** 30 && markOf(size) > 0) marks.push(markOf(size));
      }
    }
    expect(marks.length, "a disk was made twice").toBe(new Set(marks).size);
    if (guest.state) expect(marks, "a disk was lost").toEqual(expect.arrayContaining([...this.precious]));
    for (const mark of marks) this.precious.add(mark);
    expect(await sim.call("GET", "/nodes/pve/storage/shared1/content", { vmid: 9999 })).toHaveLength(1);
  }
}

function reportOf(error: unknown) {
  if (!(error instanceof Failure) || error.message.includes("Internal error in Drover")) throw error;
  return error.report;
}

/** Plays one life on a cluster of its own. A failure shows the life and its requests. */
export async function play(story) {
  const sim = await startSimulator({ timeScale: 0.0001 });
  try {
    await sim.call("POST", "/pools", { poolid: "p" });
    const theirs = { vmid: 9999, filename: "vm-9999-disk-0.raw", size: "1G" };
    await sim.call("POST", "/nodes/pve/storage/shared1/content", theirs);
    const env = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
    const guest = new Driver(provider, {}, env).resource(
      story.source === "container" ? "proxmox_container" : "proxmox_vm",
    );
    const world = new World(sim, guest, story);
    for (const each of story.steps) {
      await world.meddle(each.outside);
      sim.requests.length = 0;
      const config = world.configure(each.edit);
      await world.converge(config, each);
      await world.expectWanted(each.edit, config);
      await world.expectNothingLostOrOrphaned();
    }
    sim.requests.length = 0;
    await world.converge(null, story.end);
    await world.expectNothingLostOrOrphaned();
  } catch (error) {
    if (error instanceof StaleLock) return;
    const telling = sim.requests.filter(({ method, status }) => method !== "GET" || status !== 200);
    const calls = telling.map(
      ({ method, path, params, status }) => `${status} ${method} ${path} ${JSON.stringify(params)}`,
    );
    error.message += `\n${JSON.stringify(story)}\n${calls.join("\n")}`;
    throw error;
  } finally {
    await sim.close();
  }
}
