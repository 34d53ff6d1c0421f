/**
 * Lets only so many members of a group be down at once. A member's whole turn lies within one call, so that its holder
 * never needs a second slot of the engine's. It needs a job, a guest and its membership, and no resource.
 */
import { randomInt } from "node:crypto";
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { reread } from "../cluster/observe.ts";
import { type Guest, label } from "../guest.ts";
import type { Policy } from "../intent.ts";
import type { Job } from "../job.ts";
import { underWay } from "../process.ts";
import { tagsOf } from "../tags.ts";
import { type Membership, membersOf } from "./membership.ts";
import { POLL_MS, type Queue, queueOf } from "./queue.ts";
import { memberLabel, STANDINGS, type Surveyed } from "./survey.ts";
import { INTERRUPTED, isAttended, isUnready, newMark, setMark, type UnreadyMark, unreadyMark } from "./unready.ts";

/** How long a member that is down is given to be taken up by this run, whose calls begin in any order. */
const PATIENCE_MS = 5_000;

/** The deadline of each look at the group, and of each write of a mark. The wait for a turn has none. */
const STEP_MS = 300_000;

/** What the work in a turn tells of its guest. If the work ends without an error, the guest is well. */
export interface Turn {
  /** It is about to go down. */
  down(): void;
  /** The work has failed, so no other member is to begin. */
  failed(): void;
  /** It is well again although the work has failed. */
  recovered(): void;
}

/** Waits until the guest may go down, and marks it. Read the guest again afterwards, and begin a new deadline. */
export type TakeTurn = (guest: Guest, policy: Pick<Policy, "wait" | "shutdown">) => Promise<Turn>;

/** A turn that has been taken. */
interface Held {
  readonly guest: Guest;
  readonly token: string;
  well: boolean;
}

/** Runs work on a member, which calls `takeTurn` once before it takes the guest down. The turn lasts until the work ends. */
export async function inRoll<T>(
  job: Job,
  group: Membership,
  vmId: number,
  work: (takeTurn: TakeTurn) => Promise<T>,
): Promise<T> {
  const queue = queueOf(job.run, group.name);
  let held: Held | undefined;
  const halt = (): void => {
    if (!held) return;
    queue.failed ??= label(held.guest);
    queue.changed();
  };
  const takeTurn: TakeTurn = async (guest, policy) => {
    const expected = policy.shutdown.seconds * 1000 + (policy.wait?.milliseconds ?? 0) + group.minReadyMilliseconds;
    for (let found = guest; ; ) {
      const down = await admit(job, queue, group, found, policy);
      const mark = newMark(expected + STEP_MS);
      const turn = { guest: found, token: mark[2], well: found.running && !isUnready(found) };
      held = turn;
      underWay.add(turn.token);
      const api = job.api.within(STEP_MS);
      const marked = await setMark(api, found, mark);
      if (!down || !(await isContested({ ...job, api }, queue, group, down))) {
        api.caller.progress(`Turn ${++queue.turns} of this run in group ${group.name}: ${label(guest)}`);
        const wellness = (well: boolean) => (): void => {
          turn.well = well;
        };
        return { down: wellness(false), recovered: wellness(true), failed: halt };
      }
      found = await setMark(api, marked, unreadyMark(tagsOf(found)));
      held = undefined;
      underWay.delete(turn.token);
      queue.ended(vmId, false);
      await queue.nextChange(api.caller.signal, randomInt(POLL_MS));
    }
  };
  queue.expected.add(vmId);
  try {
    const result = await work(takeTurn);
    if (held) held.well = true;
    return result;
  } catch (error) {
    halt();
    throw error;
  } finally {
    if (held) await release(job, held);
    queue.expected.delete(vmId);
    if (held) queue.ended(vmId, held.well);
  }
}

/** It runs even if interrupted. A mark that stays only has the next run check the guest. */
async function release(job: Job, { guest, token, well }: Held): Promise<void> {
  const api = job.api.aftermath();
  try {
    const now = await reread(api, guest);
    const left: UnreadyMark = job.api.caller.signal.aborted ? INTERRUPTED : [];
    const { config } = await setMark(api, now, well ? undefined : left);
    const { seen } = job.privateData();
    const { tags: _tags, ...others } = seen?.config ?? {};
    if (seen) job.remember({ seen: { ...seen, config: config.tags ? { ...others, tags: config.tags } : others } });
  } catch (error) {
    const detail = `The next apply checks it, and takes the tag off.\n${diagnose(error).summary}`;
    job.report.warn(`${label(guest)} keeps the tag drover.unready`, detail);
  } finally {
    underWay.delete(token);
  }
}

/** Waits for room, and takes it. Gives the others that count as down, or undefined for a guest that is down itself. */
async function admit(
  job: Job,
  queue: Queue,
  group: Membership,
  guest: Guest,
  { wait }: Pick<Policy, "wait">,
): Promise<Set<number> | undefined> {
  const { caller } = job.api;
  const { holders } = queue;
  let said = "";
  const say = (reason: string): void => {
    if (reason !== said) caller.progress(`${label(guest)} waits for its turn in group ${group.name}: ${reason}`);
    said = reason;
  };
  const enter = (down?: Set<number>): Set<number> | undefined => {
    holders.add(guest.vmId);
    queue.stuckSince = undefined;
    return down;
  };
  if (!guest.running) return enter();
  for (;;) {
    if (queue.failed && !isUnready(guest)) throw halted(guest, queue);
    if (holders.size >= group.maxUnavailable) {
      say(`${queue.turns} begun, ${queue.expected.size - holders.size} waiting, ${group.maxUnavailable} at a time`);
      await queue.nextChange(caller.signal);
      continue;
    }
    const { epoch } = queue;
    const members = await queue.members({ ...job, api: job.api.within(STEP_MS) }, wait);
    if (epoch !== queue.epoch) continue;
    const standing = members.find(({ vmId }) => vmId === guest.vmId)?.standing ?? "up";
    // One that this run is making has never been up, and takes nothing away.
    const down = members.filter(
      (each) => each.vmId !== guest.vmId && each.standing !== "up" && !job.run.vmIds.has(each.vmId),
    );
    const busy = down.filter((each) => each.standing === "busy");
    const mending = isUnready(guest) || standing === "failing" || standing === "off";
    const counted = new Set([...holders, ...(mending ? busy : down).map(({ vmId }) => vmId)]);
    if (counted.size < group.maxUnavailable) return enter(mending ? undefined : counted);
    const hopeful = holders.size + busy.length > 0 || down.some(({ vmId }) => queue.expected.has(vmId));
    queue.stuckSince = hopeful ? undefined : (queue.stuckSince ?? Date.now());
    if (Date.now() - (queue.stuckSince ?? Date.now()) > PATIENCE_MS) throw noRoom(guest, group, down);
    if (holders.size >= group.maxUnavailable) continue;
    say(describe(down));
    await queue.nextChange(caller.signal, POLL_MS);
  }
}

/** Whether another run has marked a member meanwhile, so that both together are too many. Each sees the other's mark. */
async function isContested(
  { api }: Job,
  { holders }: Queue,
  group: Membership,
  down: ReadonlySet<number>,
): Promise<boolean> {
  const members = await membersOf(api, group.name, "fresh");
  const known = new Set([...down, ...holders]);
  const rivals = members.filter(({ tags, vmId }) => !known.has(vmId) && isAttended(unreadyMark(tags) ?? []));
  return rivals.length > 0 && known.size + rivals.length > group.maxUnavailable;
}

function describe(down: readonly Surveyed[]): string {
  return down.map((member) => `${memberLabel(member)} ${STANDINGS[member.standing]}`).join("; ");
}

function halted(guest: Guest, { group, failed }: Queue): Problem {
  return new Problem(
    `${label(guest)} was left as it is`,
    `The roll of group ${group} stopped when ${failed} failed. The next apply goes on from there.`,
  );
}

function noRoom(guest: Guest, { name, maxUnavailable }: Membership, down: readonly Surveyed[]): Problem {
  return new Problem(
    `${label(guest)} was left as it is`,
    `Group ${name} may have ${maxUnavailable} down, and ${describe(down)}. ` +
      "Apply again once that is mended, which this apply may have done, or raise max_unavailable.",
    ["group", "max_unavailable"],
  );
}
