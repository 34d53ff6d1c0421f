/** The HA manager: one round after a change, it moves, starts or stops the guest. */
import { ROOT } from "../model/access.ts";
import { Caller } from "../model/caller.ts";
import { type Cluster, slice } from "../model/cluster.ts";
import { succeeded, type Task } from "../model/tasks.ts";
import { type Guest, lockGuest, markStopped } from "./guest.ts";
import { type HaResource, haResources, serviceId } from "./ha.ts";
import { affinitiesOf, blockersOn, chooseNode, takesGuests } from "./ha-placement.ts";
import { migrateGuest } from "./migration.ts";

/** The rounds for which a node must be silent before its guests are recovered elsewhere. */
const FENCE_ROUNDS = 12;

/** The VMIDs that have a round coming or under way, each with whether it needs another. */
const rounds = slice(() => new Map<number, boolean>());

export function wakeManager(cluster: Cluster, vmid: number): void {
  const due = rounds(cluster);
  const waiting = due.has(vmid);
  due.set(vmid, true);
  if (waiting) return;
  cluster.clock.after(cluster.haRoundMs, async () => {
    due.set(vmid, false);
    const unfinished = await round(cluster, vmid);
    const again = unfinished || due.get(vmid);
    due.delete(vmid);
    if (again) wakeManager(cluster, vmid);
  });
}

async function act(
  cluster: Cluster,
  guest: Guest,
  type: string,
  work: (task: Task) => Promise<void>,
): Promise<boolean> {
  const parent = { cluster, node: cluster.node(guest.node), caller: new Caller(cluster.access, ROOT) };
  return succeeded(await cluster.tasks.start(parent, type, guest.vmid, work).done);
}

function placeFor(cluster: Cluster, guest: Guest, resource: HaResource): string | undefined {
  return chooseNode(cluster, serviceId(guest.vmid, resource), resource, guest.node);
}

/** Where the manager moves a guest unasked. It does so only to one that runs, and is meant to. */
function betterPlace(cluster: Cluster, guest: Guest, resource: HaResource): string | undefined {
  const isUp = guest.run && (resource.options.state ?? "started") === "started";
  const place = isUp ? placeFor(cluster, guest, resource) : undefined;
  return place === guest.node ? undefined : place;
}

/** The target of a request to migrate, unless the manager drops the request, which only its own log would tell. */
function acceptMigration(cluster: Cluster, guest: Guest, resource: HaResource, target: string): string | undefined {
  const sid = serviceId(guest.vmid, resource);
  // Taking up a new resource wipes the requests of that same round.
  if (resource.state === undefined || target === guest.node) return undefined;
  if (!takesGuests(cluster.node(target)) || blockersOn(cluster, sid, target).length > 0) return undefined;
  const { together } = affinitiesOf(cluster, sid);
  for (const [vmid, other] of haResources(cluster)) {
    if (!together.includes(serviceId(vmid, other)) || cluster.guests.get(vmid)?.node === target) continue;
    other.command = { migrateTo: target };
    other.target = target;
    wakeManager(cluster, vmid);
  }
  return target;
}

function recover(cluster: Cluster, guest: Guest, resource: HaResource): void {
  const silence = cluster.clock.now() - cluster.node(guest.node).since;
  const refuge = placeFor(cluster, guest, resource);
  if (silence >= (FENCE_ROUNDS / 2) * cluster.haRoundMs) resource.state = "fence";
  if (silence < FENCE_ROUNDS * cluster.haRoundMs || !refuge) return;
  markStopped(cluster, guest);
  guest.node = refuge;
  resource.state = "recovery";
}

async function move(cluster: Cluster, guest: Guest, resource: HaResource, target: string): Promise<boolean> {
  if (cluster.node(guest.node).maintenance) resource.maintenanceNode = guest.node;
  resource.state = "migrate";
  resource.target = target;
  const isVm = guest.kind.type === "qemu";
  const moved = await act(cluster, guest, isVm ? "qmigrate" : "vzmigrate", (task) =>
    migrateGuest(task, guest, { target, restart: !isVm, withLocalDisks: true, force: true }),
  );
  resource.target = undefined;
  if (guest.node === resource.maintenanceNode && moved) resource.maintenanceNode = undefined;
  return moved;
}

async function settlePower(cluster: Cluster, guest: Guest, resource: HaResource): Promise<void> {
  const { kind, vmid } = guest;
  const { state: wanted = "started" } = resource.options;
  const up = wanted === "started" || wanted === "enabled";
  let done = true;
  if (up !== (guest.run !== undefined)) {
    resource.state = up ? "starting" : "request_stop";
    done = await act(cluster, guest, kind.taskPrefix + (up ? "start" : "stop"), (task) =>
      lockGuest(task, kind, vmid, () => (up ? kind.start(task, guest) : kind.stop(task, guest))),
    );
  }
  resource.state = done ? (up ? "started" : wanted) : "error";
}

/** Resolves to whether more remains to be done. */
async function round(cluster: Cluster, vmid: number): Promise<boolean> {
  const resource = haResources(cluster).get(vmid);
  const guest = cluster.guests.get(vmid);
  if (!resource || !guest || !cluster.quorate) return false;
  const { command, options } = resource;
  resource.command = undefined;
  resource.target = undefined;
  if (options.state === "ignored") resource.state = "ignored";
  if (options.state === "ignored" || (resource.state === "error" && options.state !== "disabled")) return false;
  if (command === "stop") options.state = "stopped";
  if (!cluster.node(guest.node).online) {
    if (options.state === "disabled") return false;
    recover(cluster, guest, resource);
    return true;
  }
  const asked = typeof command === "object" ? acceptMigration(cluster, guest, resource, command.migrateTo) : undefined;
  const target = asked ?? betterPlace(cluster, guest, resource);
  const stuck = target !== undefined && !(await move(cluster, guest, resource, target));
  await settlePower(cluster, guest, resource);
  return !stuck && betterPlace(cluster, guest, resource) !== undefined;
}
