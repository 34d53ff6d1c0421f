import type { Api, Params } from "../../pve/api.ts";
import { PveError, unless } from "../../pve/errors.ts";
import { hasFailed } from "../../pve/formats/task.ts";
import { reread } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
import { givenUp, lastTask, readHaStatus } from "./ha.ts";

/** The manager works every 10 s. A request that it has not begun after this long was dropped. */
const DROPPED_MS = 90_000;
const REQUESTS = 2;

/** The states in which the manager takes a request to migrate. */
const AT_REST = ["started", "stopped", "disabled"];

/**
 * Moves a guest with its local volumes: live if it is a running VM, and by a restart if it is a running container.
 * `storageMap` is `from:to,…`.
 */
export async function migrate(api: Api, guest: Guest, target: string, storageMap?: string): Promise<Guest> {
  const live = guest.running ? { online: true, "with-local-disks": true } : {};
  const params =
    guest.kind === "qemu"
      ? { target, targetstorage: storageMap, ...live }
      : { target, "target-storage": storageMap, restart: guest.running || undefined };
  api.caller.progress(`Migrating ${label(guest)} from ${guest.node} to ${target}`);
  if (guest.ha) await throughManager(api, guest, target, params);
  else await api.task("POST", guestPath(guest, "/migrate"), params);
  return reread(api, { ...guest, node: target });
}

/** Moves a disk to another storage of its node. */
export async function moveDisk(api: Api, guest: Guest, key: string, storage: string, format?: string): Promise<Guest> {
  api.caller.progress(`Moving ${key} of ${label(guest)} to ${storage}`);
  const common = { storage, delete: true, digest: guest.digest };
  if (guest.kind === "qemu") await api.task("POST", guestPath(guest, "/move_disk"), { disk: key, format, ...common });
  else await api.task("POST", guestPath(guest, "/move_volume"), { volume: key, ...common });
  return reread(api, guest);
}

/** An HA guest's task only queues the request, and the manager tells nobody if it drops or fails it. */
async function throughManager(api: Api, guest: Guest, target: string, params: Params): Promise<void> {
  for (let asked = 0; asked < REQUESTS; asked++) {
    if (!(await readyToMove(api, guest))) return arrival(api, guest, target);
    const earlier = await lastTask(api, guest, "migrate");
    await api.task("POST", guestPath(guest, "/migrate"), params, { idempotent: true });
    if (await departure(api, guest, target, earlier?.upid)) return arrival(api, guest, target);
  }
  throw notMoved(guest, target, `It is still on ${guest.node}, although Drover asked twice. ${SEE_LOG}`);
}

const SEE_LOG = "`journalctl -u pve-ha-crm` on the manager's node says why.";

function notMoved(guest: Guest, target: string, detail: string): PveError {
  return new PveError("failed", `The HA manager did not move ${label(guest)} to ${target}\n${detail}`);
}

/** The manager forgets a request that comes in the round in which it takes the guest up. False if the guest has left. */
function readyToMove(api: Api, guest: Guest): Promise<boolean> {
  return api.until(`the HA manager to be ready to move ${label(guest)}`, async () => {
    const status = await unless(readHaStatus(api, guest), "absent");
    if (!status) return false;
    if (status.state === "error") throw await givenUp(api, guest);
    return !status.managed || AT_REST.includes(status.state ?? "") || undefined;
  });
}

/** Waits until the guest has left its node. False if the manager never began. */
function departure(api: Api, guest: Guest, target: string, earlierTask?: string): Promise<boolean> {
  const asked = Date.now();
  let begun = false;
  return api.until(`the HA manager to move ${label(guest)} to ${target}`, async () => {
    const status = await unless(readHaStatus(api, guest), "absent");
    if (!status) return true;
    if (status.state === "error") throw await givenUp(api, guest);
    if (status.state === "migrate" || status.state === "relocate") {
      begun = true;
      return undefined;
    }
    const task = await lastTask(api, guest, "migrate");
    const failed = hasFailed(task) && task.upid !== earlierTask;
    if (!failed && !begun) return Date.now() - asked > DROPPED_MS ? false : undefined;
    const cause = failed ? await failureOf(api, task.upid) : SEE_LOG;
    throw notMoved(guest, target, `The migration failed, and it is still on ${guest.node}.\n${cause}`);
  });
}

async function failureOf(api: Api, upid: string): Promise<string> {
  try {
    await api.waitForTask(upid);
    return "";
  } catch (error) {
    if (error instanceof PveError && error.code !== "timeout") return error.message;
    throw error;
  }
}

async function arrival(api: Api, guest: Guest, target: string): Promise<void> {
  await api.until(`${label(guest)} to arrive on ${target}`, async () => {
    const there = { ...guest, node: target };
    const status = await unless(readHaStatus(api, there), "absent");
    if (status?.state === "error") throw await givenUp(api, there);
    if (status) return status.running === guest.running || undefined;
    const { node } = await reread(api, there);
    if (node === target) return undefined;
    throw notMoved(guest, target, `It is on ${node}. An HA rule or group may want it there.`);
  });
}
