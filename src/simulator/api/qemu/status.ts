/** A VM's power and status. */

import { badParams, fail } from "../../core/errors.ts";
import { cidr, nodeName, storageId, storagePairs } from "../../core/formats.ts";
import { flag, integer, oneOf, only, text } from "../../core/params.ts";
import { anyUser, type Call, get, post, type Route } from "../../core/route.ts";
import { MiB, truthy } from "../../core/text.ts";
import {
  assertUnlocked,
  findGuest,
  type Guest,
  guestsOn,
  loadGuest,
  lockGuest,
  markStopped,
  uptimeOf,
} from "../../guests/guest.ts";
import { haStatus, isHaManaged } from "../../guests/ha.ts";
import { queueHaRequest } from "../../guests/ha-requests.ts";
import { askToShutDown, overruleShutdowns, spawnStart } from "../../guests/power.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { STATUS_COST_MS } from "../../guests/statistics.ts";
import { ROOT } from "../../model/access.ts";
import { Caller } from "../../model/caller.ts";
import type { Job } from "../../model/tasks.ts";
import { drivesIn } from "./drives.ts";
import { boot } from "./inside/boot.ts";
import { agentAnswers, PING_MS, written } from "./inside/system.ts";
import { cardKeys, hasAgent, machine, vga } from "./keys.ts";
import { localVm, startVm, underLock, vm } from "./kind.ts";
import { onVm, VM } from "./permissions.ts";
import { assertSavable, saveState, stateStorage } from "./state.ts";

const CLEANUP_DELAY_MS = 1000;
const CLEANUP_WAIT_MS = 30_000;
const PRESSURES = Object.fromEntries(
  ["cpu", "io", "memory"].flatMap((what) => ["full", "some"].map((extent) => [`pressure${what}${extent}`, 0])),
);
const allow = onVm("VM.PowerMgmt");
const timeout = integer(0);

/** Of QEMU's counters for each drive, only this one is kept. */
function blockStatistics({ run, config }: Guest): Record<string, unknown> | undefined {
  if (!run) return undefined;
  const drives = drivesIn(config.values).filter(([key]) => !key.startsWith("tpm"));
  return Object.fromEntries(drives.map(([key]) => [key, { wr_bytes: written.get(run)?.[key] ?? 0 }]));
}

function statusOf({ cluster, node }: Job, guest: Guest, full: boolean | undefined): Record<string, unknown> {
  const { vmid, run } = guest;
  const { values } = guest.config;
  const { tags, lock, template, balloon, shares = "1000" } = values;
  const status = run ? "running" : "stopped";
  const nics = cardKeys(values).map((key) => [`tap${vmid}i${key.slice(3)}`, { netin: 0, netout: 0 }]);
  return {
    ...vm.summary(guest, node),
    ...{ cpu: 0, mem: 0, disk: 0, netin: 0, netout: 0 },
    ...(cluster.pve === 9 ? { memhost: 0, ...(run && PRESSURES) } : { diskread: 0, diskwrite: 0 }),
    ...(truthy(balloon) && { balloon_min: Number(balloon) * MiB, shares: Number(shares) }),
    vmid,
    status,
    pid: run?.pid,
    uptime: uptimeOf(cluster, guest),
    template: truthy(template) ? 1 : undefined,
    serial: Object.keys(values).some((key) => /^serial\d/.test(key)) ? 1 : undefined,
    tags,
    lock,
    qmpstatus: full ? (run?.paused ? "paused" : status) : undefined,
    blockstat: full ? blockStatistics(guest) : undefined,
    nics: full && run && nics.length > 0 ? Object.fromEntries(nics) : undefined,
  };
}

function currentStatus(call: Call, guest: Guest): Record<string, unknown> {
  const { values } = guest.config;
  const { type = "", clipboard = null } = vga.parse(values.vga);
  return {
    ...statusOf(call, guest, true),
    ...(values.vga && { clipboard, spice: /^(qxl|virtio)/.test(type) ? 1 : undefined }),
    ha: haStatus(call.cluster, guest.vmid),
    agent: hasAgent(values) ? 1 : undefined,
  };
}

function running(call: Call, vmid: number): Guest {
  const guest = localVm(call, vmid);
  return guest.run ? guest : fail(`VM ${vmid} not running`);
}

/** The VM, if its power is the HA manager's business. */
function managed(call: Call, vmid: number): Guest | undefined {
  return isHaManaged(call.cluster, vmid) ? findGuest(call, vm, vmid) : undefined;
}

/**
 * The job that follows QEMU's exit, and starts a rebooting VM again.
 * On PVE 9 it takes a VM that has been started meanwhile for the old process, and holds the lock while it waits for its end.
 */
function scheduleCleanup({ cluster, node }: Job, guest: Guest, restart: boolean): void {
  const root = { cluster, node, caller: new Caller(cluster.access, ROOT) };
  const cleanUp = async (): Promise<void> => {
    if (findGuest(root, vm, guest.vmid) !== guest) return;
    if (guest.run && cluster.pve === 9) await cluster.clock.sleep(CLEANUP_WAIT_MS);
    else if (restart && !guest.run) spawnStart(root, guest);
  };
  cluster.clock.after(CLEANUP_DELAY_MS, () => {
    // Like the real job, it gives up without a word if it cannot get the lock.
    lockGuest(root, vm, guest.vmid, cleanUp, { timeout: 60_000 }).catch(() => {});
  });
}

interface Stop {
  readonly skiplock?: boolean;
  /** Present if the guest's system is asked first. */
  readonly shutdown?: { readonly timeout?: number; readonly forceStop?: boolean };
  readonly restart?: boolean;
}

async function shutDown(job: Job, guest: Guest, { timeout: given, forceStop }: NonNullable<Stop["shutdown"]>) {
  const { run, vmid, config } = guest;
  const seconds = given ?? (Number(/down=(\d+)/.exec(config.values.startup ?? "")?.[1]) || 60);
  if (hasAgent(config.values) && !agentAnswers(guest)) {
    await job.sleep(PING_MS);
    job.log(`QEMU Guest Agent is not running - VM ${vmid} qga command 'guest-ping' failed - got timeout`);
  }
  if (!run || (await askToShutDown(job, run, seconds))) return;
  if (!forceStop) fail("VM quit/powerdown failed - got timeout");
  job.log("VM still running - terminating now with SIGTERM");
}

function powerOff(job: Job, vmid: number, { skiplock, shutdown, restart = false }: Stop): Promise<void> {
  return lockGuest(job, vm, vmid, async () => {
    const guest = localVm(job, vmid);
    if (!guest.run) return;
    if (!skiplock) assertUnlocked(guest);
    if (shutdown) await shutDown(job, guest, shutdown);
    await vm.stop(job, guest);
    scheduleCleanup(job, guest, restart);
  });
}

const migrationParams = {
  skiplock: flag,
  stateuri: text({ maxLength: 128 }),
  migratedfrom: nodeName,
  migration_type: oneOf("secure insecure"),
  migration_network: cidr,
  targetstorage: storagePairs,
  "force-cpu": text(),
  "with-conntrack-state": only(9, flag),
  "nets-host-mtu": text({ pattern: /net\d+=\d+(,net\d+=\d+)*/ }),
};

const start = post(`${VM}/status/start`, { allow, params: { ...migrationParams, machine, timeout } }, (call, input) => {
  const { vmid, skiplock } = input;
  rootOnlyParams(call, Object.fromEntries(Object.entries(input).filter(([key]) => key in migrationParams)));
  if (input.targetstorage && !input.migratedfrom)
    badParams({ targetstorage: "targetstorage can only by used with migratedfrom." });
  call.cluster.assertQuorum();
  const guest = managed(call, vmid);
  if (guest) return queueHaRequest(call, guest, "start");
  return call.task("qmstart", vmid, (task) => underLock(task, vmid, (found) => startVm(task, found, skiplock)));
});

const stop = post(
  `${VM}/status/stop`,
  { allow, params: { skiplock: flag, keepActive: flag, migratedfrom: nodeName, timeout, "overrule-shutdown": flag } },
  (call, { vmid, skiplock, keepActive, migratedfrom, "overrule-shutdown": overrule }) => {
    rootOnlyParams(call, { skiplock, keepActive, migratedfrom });
    const guest = managed(call, vmid);
    if (guest && overrule) badParams({ "overrule-shutdown": "Not applicable for HA resources." });
    if (guest) return queueHaRequest(call, guest, "stop");
    return call.task("qmstop", vmid, (task) => {
      if (overrule) overruleShutdowns(task, vm, vmid);
      return powerOff(task, vmid, { skiplock });
    });
  },
);

const shutdown = post(
  `${VM}/status/shutdown`,
  { allow, params: { skiplock: flag, keepActive: flag, forceStop: flag, timeout } },
  (call, input) => {
    const { vmid, skiplock, keepActive } = input;
    rootOnlyParams(call, { skiplock, keepActive });
    const paused = findGuest(call, vm, vmid)?.run?.paused;
    if (paused && !input.forceStop) fail("VM is paused - cannot shutdown");
    const guest = managed(call, vmid);
    if (guest) return queueHaRequest(call, guest, "stop");
    return call.task("qmshutdown", vmid, (task) =>
      powerOff(task, vmid, { skiplock, shutdown: paused ? undefined : input }),
    );
  },
);

const reboot = post(`${VM}/status/reboot`, { allow, params: { timeout } }, (call, input) => {
  const { vmid } = input;
  if (running(call, vmid).run?.paused) fail("VM is paused - cannot shutdown");
  return call.task("qmreboot", vmid, (task) => powerOff(task, vmid, { shutdown: input, restart: true }));
});

/** Starts a task that works on a VM which no `lock` key holds. */
function operate(
  call: Call,
  type: string,
  { vmid, skiplock }: { vmid: number; skiplock?: boolean },
  work: (job: Job, guest: Guest) => unknown,
): string {
  return call.task(type, vmid, (task) =>
    underLock(task, vmid, (guest) => {
      if (!skiplock) assertUnlocked(guest);
      return work(task, guest);
    }),
  );
}

const reset = post(`${VM}/status/reset`, { allow, params: { skiplock: flag } }, (call, input) => {
  rootOnlyParams(call, { skiplock: input.skiplock });
  running(call, input.vmid);
  return operate(call, "qmreset", input, boot);
});

function pause({ run }: Guest, paused: boolean): void {
  if (run) run.paused = paused;
}

const suspend = post(
  `${VM}/status/suspend`,
  { allow, params: { skiplock: flag, todisk: flag, statestorage: { ...storageId, requires: "todisk" } } },
  (call, input) => {
    const { vmid, skiplock, todisk, statestorage } = input;
    rootOnlyParams(call, { skiplock });
    const found = running(call, vmid);
    if (!todisk) {
      const leave = skiplock || found.config.values.lock === "backup";
      return operate(call, "qmpause", { vmid, skiplock: leave }, (_job, guest) => pause(guest, true));
    }
    if (managed(call, vmid)) fail("Cannot suspend HA managed VM to disk");
    call.caller.require(`/vms/${vmid}`, "VM.Config.Disk");
    if (Object.keys(found.config.values).some((key) => /^hostpci\d/.test(key)))
      fail(
        "cannot suspend VM to disk due to passed-through PCI device(s), which lack the possibility to save/restore their internal state",
      );
    const storage = statestorage ?? stateStorage(call, found);
    call.caller.require(`/storage/${storage}`, "Datastore.AllocateSpace");
    return operate(call, "qmsuspend", input, async (job, guest) => {
      assertSavable(guest);
      const state = await saveState(job, guest, `suspend-${new Date().toISOString().slice(0, 10)}`, storage);
      Object.assign(guest.config.values, state, { lock: "suspended" });
      markStopped(job.cluster, guest);
    });
  },
);

const resume = post(`${VM}/status/resume`, { allow, params: { skiplock: flag, nocheck: flag } }, (call, input) => {
  const { vmid, skiplock, nocheck } = input;
  rootOnlyParams(call, { skiplock, nocheck });
  if (localVm(call, vmid).config.values.lock === "suspended")
    return operate(call, "qmresume", { vmid, skiplock: true }, startVm);
  const { run, config } = running(call, vmid);
  const leave = skiplock || nocheck || !run?.paused || config.values.lock === "backup";
  return operate(call, "qmresume", { vmid, skiplock: leave }, (_job, guest) => pause(guest, false));
});

export const statusRoutes: readonly Route[] = [
  get("/nodes/{node}/qemu", { allow: anyUser, privileged: true, params: { full: flag } }, (call, { full }) =>
    guestsOn(call, vm)
      .filter(({ vmid }) => call.caller.can(`/vms/${vmid}`, "VM.Audit"))
      .map((guest) => statusOf(call, guest, full)),
  ),
  get(`${VM}/status/current`, { allow: onVm("VM.Audit"), privileged: true, cost: STATUS_COST_MS }, (call, { vmid }) =>
    currentStatus(call, loadGuest(call, vm, vmid)),
  ),
  ...[start, stop, shutdown, reboot, reset, suspend, resume],
];
