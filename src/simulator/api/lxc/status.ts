/** A container's power, status and addresses. */

import { badParams, fail } from "../../core/errors.ts";
import { flag, integer } from "../../core/params.ts";
import { anyUser, type Call, get, needs, post, type Route } from "../../core/route.ts";
import { MiB, truthy } from "../../core/text.ts";
import { cardAddresses } from "../../guests/addresses.ts";
import { assertUnlocked, findGuest, type Guest, guestsOn, loadGuest, lockGuest, uptimeOf } from "../../guests/guest.ts";
import { haStatus, isHaManaged } from "../../guests/ha.ts";
import { queueHaRequest } from "../../guests/ha-requests.ts";
import { askToShutDown, overruleShutdowns } from "../../guests/power.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { STATUS_COST_MS } from "../../guests/statistics.ts";
import type { Job } from "../../model/tasks.ts";
import { CT, mayAudit } from "./config.ts";
import { card, isCard } from "./keys.ts";
import { assertOperable, container, startContainer } from "./kind.ts";

/** Of a volume's blocks, the share that ext4 leaves for files. */
const USABLE = 249_195 / 262_144;
const PRESSURES = Object.fromEntries(
  ["cpu", "io", "memory"].flatMap((what) => ["full", "some"].map((extent) => [`pressure${what}${extent}`, "0.00"])),
);
const allow = needs("/vms/{vmid}", "VM.PowerMgmt");

function statusOf({ cluster, node }: Job, guest: Guest): Record<string, unknown> {
  const { vmid, run } = guest;
  const { tags, lock, template, swap, cores, cpulimit } = guest.config.values;
  const summary = container.summary(guest, node);
  const live = run && {
    pid: run.pid,
    maxdisk: Math.floor(summary.maxdisk * USABLE),
    ...(cluster.pve === 9 && PRESSURES),
  };
  return {
    ...summary,
    ...{ cpu: 0, mem: 0, swap: 0, disk: 0, diskread: 0, diskwrite: 0, netin: 0, netout: 0 },
    vmid,
    type: "lxc",
    // Proxmox passes the limit on as the text that it read.
    cpus: !cores && truthy(cpulimit) ? cpulimit : summary.cpus,
    status: run ? "running" : "stopped",
    uptime: uptimeOf(cluster, guest),
    maxswap: Number(swap ?? 0) * MiB,
    template: truthy(template) ? 1 : undefined,
    tags,
    lock,
    ...live,
  };
}

function interfaceRow(name: string, mac: string, cidrs: readonly string[]): Record<string, unknown> {
  const familyOf = (cidr: string): string => (cidr.includes(":") ? "inet6" : "inet");
  return {
    name,
    hwaddr: mac,
    "hardware-address": mac,
    // Of several addresses the last wins, so `inet6` is the link-local one.
    ...Object.fromEntries(cidrs.map((cidr) => [familyOf(cidr), cidr])),
    "ip-addresses": cidrs.map((cidr) => {
      const [address, prefix] = cidr.split("/");
      return { "ip-address": address, "ip-address-type": familyOf(cidr), prefix };
    }),
  };
}

/** Unlike a VM's, a container's card asks for an address only where it is told to. */
function interfacesOf(job: Job, guest: Guest | undefined): unknown {
  if (!guest?.run) return null;
  const { values } = guest.config;
  const cards = Object.keys(values)
    .filter(isCard)
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((key) => {
      const { name = "", hwaddr = "", ip = "manual", ip6 = "manual", link_down } = card.parse(values[key]);
      return interfaceRow(
        name,
        hwaddr.toLowerCase(),
        truthy(link_down) ? [] : cardAddresses(job.cluster, guest, hwaddr, { ip, ip6 }),
      );
    });
  const extra = Object.entries(guest.run.behaviour.interfaces).map(([name, cidr]) =>
    interfaceRow(name, "02:42:00:00:00:01", [cidr]),
  );
  return [interfaceRow("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]), ...extra, ...cards];
}

function running(call: Call, vmid: number, label = "CT"): Guest {
  const guest = findGuest(call, container, vmid);
  return guest?.run ? guest : fail(`${label} ${vmid} not running`);
}

export function underLock(job: Job, vmid: number, work: (guest: Guest) => unknown): Promise<unknown> {
  return lockGuest(job, container, vmid, () => work(loadGuest(job, container, vmid)));
}

async function shutDown(job: Job, guest: Guest, seconds: number, force: boolean | undefined): Promise<void> {
  if (!guest.run) return;
  if (!(await askToShutDown(job, guest.run, seconds)) && !force) {
    job.log(`command 'lxc-stop -n ${guest.vmid} --nokill --timeout ${seconds}' failed: exit code 1`);
    fail("container did not stop");
  }
  await container.stop(job, guest);
}

const start = post(
  `${CT}/status/start`,
  { allow, params: { skiplock: flag, debug: flag } },
  (call, { vmid, skiplock }) => {
    rootOnlyParams(call, { skiplock });
    const found = findGuest(call, container, vmid);
    if (found?.run) fail(`CT ${vmid} already running`);
    call.cluster.assertQuorum();
    if (found && isHaManaged(call.cluster, vmid)) return queueHaRequest(call, found, "start");
    return call.task("vzstart", vmid, (task) =>
      underLock(task, vmid, (guest) => startContainer(task, guest, skiplock)),
    );
  },
);

const stop = post(
  `${CT}/status/stop`,
  { allow, params: { skiplock: flag, "overrule-shutdown": flag } },
  (call, { vmid, skiplock, "overrule-shutdown": overrule }) => {
    rootOnlyParams(call, { skiplock });
    const found = running(call, vmid);
    if (isHaManaged(call.cluster, vmid)) {
      if (overrule) badParams({ "overrule-shutdown": "Not applicable for HA resources." });
      return queueHaRequest(call, found, "stop");
    }
    return call.task("vzstop", vmid, (task) => {
      if (overrule) overruleShutdowns(task, container, vmid);
      return underLock(task, vmid, (guest) => {
        assertOperable(guest, skiplock);
        return container.stop(task, guest);
      });
    });
  },
);

const shutdown = post(
  `${CT}/status/shutdown`,
  { allow, params: { timeout: integer(0), forceStop: flag } },
  (call, { vmid, timeout = 60, forceStop }) => {
    const found = running(call, vmid);
    if (isHaManaged(call.cluster, vmid)) return queueHaRequest(call, found, "stop");
    return call.task("vzshutdown", vmid, (task) =>
      underLock(task, vmid, (guest) => {
        assertUnlocked(guest);
        return shutDown(task, guest, timeout, forceStop);
      }),
    );
  },
);

const reboot = post(
  `${CT}/status/reboot`,
  { allow, params: { timeout: integer(0) } },
  (call, { vmid, timeout = 60 }) => {
    running(call, vmid, "VM");
    return call.task("vzreboot", vmid, (task) =>
      underLock(task, vmid, async (guest) => {
        if (!guest.run) return;
        await shutDown(task, guest, timeout, true);
        await startContainer(task, guest);
      }),
    );
  },
);

export const statusRoutes: readonly Route[] = [
  get("/nodes/{node}/lxc", { allow: anyUser, privileged: true }, (call) =>
    guestsOn(call, container)
      .filter(({ vmid }) => call.caller.can(`/vms/${vmid}`, "VM.Audit"))
      .map((guest) => statusOf(call, guest)),
  ),
  get(`${CT}/status/current`, { allow: mayAudit, privileged: true, cost: STATUS_COST_MS }, (call, { vmid }) => ({
    ...statusOf(call, loadGuest(call, container, vmid)),
    ha: haStatus(call.cluster, vmid),
  })),
  get(`${CT}/interfaces`, { allow: mayAudit, privileged: true }, (call, { vmid }) =>
    interfacesOf(call, findGuest(call, container, vmid)),
  ),
  start,
  stop,
  shutdown,
  reboot,
];
