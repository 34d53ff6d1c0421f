/** Finds the guest that a killed creation left outside the state, by the note on it. */
import { createHash, randomBytes } from "node:crypto";
import { hasCode, unless } from "../pve/errors.ts";
import { Problem } from "../schema/diagnostics.ts";
import { isUnknown } from "../schema/values.ts";
import { inventory, isOffline, type Listed, listGuests } from "./cluster/inventory.ts";
import { observe, readConfig, unlocked } from "./cluster/observe.ts";
import { type Guest, guestPath, type Location, label } from "./guest.ts";
import { type Intent, nameKey } from "./intent.ts";
import type { Job } from "./job.ts";
import { describedWith, type Note } from "./note.ts";
import { managedParts } from "./parts/index.ts";
import { lives, thisRun } from "./process.ts";
import { wishedText } from "./wishes.ts";

/** How long a run on another machine is given to show that it lives, by finishing its guest. */
const PATIENCE_MS = 120_000;

export type CreationNote = Note & { readonly creating: string };

const nameOf = ({ kind, desired }: Intent): string | undefined => wishedText(desired.keys[nameKey(kind)]);

export function creationNote({ desired, creation, policy }: Intent): CreationNote {
  const asked = JSON.stringify([desired.keys, desired.nodes, creation.source], (key, value) =>
    key === "password" || value?.writeOnly ? undefined : value,
  );
  const milliseconds = policy.timeoutMilliseconds + (policy.wait?.milliseconds ?? 0);
  return {
    creating: randomBytes(8).toString("hex"),
    from: createHash("sha256").update(asked).digest("hex").slice(0, 12),
    by: thisRun(),
    until: String(Math.ceil((Date.now() + milliseconds) / 1000)),
  };
}

/** Whether a guest has the VMID or the name that this creation gives, or that Proxmox gives for lack of one. */
export function isAlike({ name, vmId, template }: Listed, intent: Intent): boolean {
  const { source, vmId: wanted } = intent.creation;
  if (vmId === wanted) return true;
  if (nameOf(intent) !== undefined) return name === nameOf(intent);
  if (wanted || template) return false;
  return !isUnknown(source) && source.type === "clone"
    ? !!name?.startsWith("Copy-of-VM-")
    : name === undefined || name === `CT${vmId}`;
}

/** Undefined while that cannot be known. */
function isAbandoned({ by = "", creating = "", until }: Note): boolean | undefined {
  const alive = lives(by, creating);
  if (alive !== undefined) return !alive;
  return Date.now() / 1000 > Number(until) || undefined;
}

/** For a plan: whether the guest is still being created, by no run that is known to live. */
export async function isUnfinished({ api }: Job, at: Location): Promise<boolean> {
  const note = (await unless(readConfig(api, at, "earlier"), "absent", "forbidden", "unreachable"))?.note;
  return note?.creating !== undefined && isAbandoned(note) !== false;
}

/** A guest shows neither its name nor its note until its disks are made, and the server goes on with that by itself. */
async function awaitEarlierTasks({ api, run }: Job, { kind, creation: { source } }: Intent): Promise<boolean> {
  const clone = !isUnknown(source) && source.type === "clone" ? source : undefined;
  const types = (clone ? ["clone"] : ["create", "restore"]).map((type) => (kind === "qemu" ? "qm" : "vz") + type);
  const [tasks, cluster] = await Promise.all([
    api.earlier<{ upid: string; endtime?: number }[]>("/cluster/tasks"),
    inventory(api, "earlier"),
  ]);
  const running = tasks.filter(({ upid, endtime }) => {
    const [, node = "", , , , type = "", id] = upid.split(":");
    const fits = types.includes(type) && (clone?.vmId ?? Number(id)) === Number(id);
    return !endtime && fits && upid.endsWith(`:${api.user}:`) && !run.tasks.has(upid) && !isOffline(cluster, node);
  });
  for (const { upid } of running) {
    api.caller.progress(`Waiting for a task that an interrupted run may have started: ${upid}`);
    await api.waitForTask(upid).catch((error: unknown) => {
      if (api.caller.signal.aborted || hasCode(error, "timeout")) throw error;
    });
  }
  return running.length > 0;
}

/** The guests that bear a creation's note and may be this one's. */
async function suspects(job: Job, intent: Intent): Promise<number[]> {
  const { api, run } = job;
  const waited = await awaitEarlierTasks(job, intent);
  const [before, listed] = await Promise.all([inventory(api, "earlier"), listGuests(api, intent.kind, "earlier")]);
  const alike = new Set(listed.filter((each) => isAlike(each, intent)).map(({ vmId }) => vmId));
  const cluster = waited ? await inventory(api, "fresh") : before;
  const noted = [...cluster.guests].map(async ([vmId, { type, node }]) => {
    const settled = before.guests.has(vmId) && !/^(?:create|clone)$/.test(before.guests.get(vmId)?.lock ?? "");
    const ours = run.vmIds.has(vmId) || run.managed.has(vmId);
    if (type !== intent.kind || ours || isOffline(cluster, node) || (settled && !alike.has(vmId))) return [];
    const reading = readConfig(api, { kind: intent.kind, vmId, node }, settled ? "earlier" : "fresh");
    return (await unless(reading, "absent", "forbidden"))?.note?.creating ? [vmId] : [];
  });
  return (await Promise.all(noted)).flat().sort((a, b) => a - b);
}

/** The guest, if its creation has been abandoned. It waits a while for a run on another machine, and then refuses. */
async function abandoned(job: Job, intent: Intent, found: Guest): Promise<Guest | undefined> {
  let guest = found;
  const verdict = (): boolean | undefined => (guest.note?.creating ? isAbandoned(guest.note) : false);
  if (verdict() === undefined) {
    const api = job.api.within(Math.min(PATIENCE_MS, intent.policy.timeoutMilliseconds / 10));
    const decided = api.until(`another run to finish ${label(guest)}`, async () => {
      guest = { ...guest, ...((await unless(readConfig(api, guest), "absent")) ?? { note: undefined }) };
      return verdict();
    });
    if ((await unless(decided, "timeout")) === undefined) throw perhapsAlive(guest);
  }
  return verdict() ? guest : undefined;
}

/**
 * Takes over the guest that an interrupted run left of this very configuration. One that has only its name or VMID is
 * an error, since making another would double it.
 */
export async function takeUnfinished(job: Job, intent: Intent, note: CreationNote): Promise<Guest | undefined> {
  const { api, run } = job;
  const { kind, creation } = intent;
  let namesake: Guest | undefined;
  for (const vmId of await suspects(job, intent)) {
    const withParts = managedParts(intent.desired.parts, {});
    const found = run.vmIds.has(vmId) ? undefined : await observe(api, { kind, vmId, withParts }, "change");
    if (!found || (creation.vmId ?? vmId) !== vmId) continue;
    const same = found.note?.from === note.from;
    const named = vmId === creation.vmId || (!!nameOf(intent) && found.config[nameKey(kind)] === nameOf(intent));
    const guest = same || named ? await abandoned(job, intent, found) : undefined;
    if (!guest || run.vmIds.has(vmId)) continue;
    if (!same) namesake ??= guest;
    else if (await claim(job, guest, note)) return observe(api, { kind, vmId, withParts }, "change");
  }
  if (namesake && !run.vmIds.has(namesake.vmId)) throw madeOtherwise(namesake);
  return undefined;
}

/** The digest lets only one of two runs have it. */
async function claim({ api, run }: Job, found: Guest, note: CreationNote): Promise<boolean> {
  run.vmIds.add(found.vmId);
  const guest = await unlocked(api, found);
  if (guest.note?.creating !== found.note?.creating) return false;
  api.caller.progress(`Finishing ${label(guest)}, which an interrupted run left`);
  const params = { description: describedWith(guest.config.description, note, guest.vmId), digest: guest.digest };
  const creating = async (): Promise<string | undefined> => (await readConfig(api, guest)).note?.creating;
  const happened = async (): Promise<boolean> => (await creating()) === note.creating;
  try {
    await api.write("PUT", guestPath(guest, "/config"), params, { happened });
  } catch (error) {
    if (!hasCode(error, "conflict") || (await creating()) === guest.note?.creating) throw error;
    return false;
  }
  run.finished.add(guest.vmId);
  return true;
}

function madeOtherwise(guest: Guest): Problem {
  return new Problem(
    `An interrupted run left ${label(guest)} unfinished`,
    "It was made from another configuration, so Drover neither finishes it nor makes a second one.\n" +
      `Delete it, import it with the ID ${guest.vmId}, or apply the configuration as it was.`,
  );
}

function perhapsAlive(guest: Guest): Problem {
  const until = new Date(Number(guest.note?.until) * 1000).toISOString();
  return new Problem(
    `A run on another machine has not finished ${label(guest)}`,
    "Drover cannot tell whether that run still lives, and makes no second guest beside it.\n" +
      `If it lives, apply again when it is done. If it was killed, import ${guest.vmId} or delete that guest; ` +
      `or apply after ${until}, when its time is up and Drover finishes it.`,
  );
}
