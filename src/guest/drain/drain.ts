/** Carries a drain out, or undoes it. Every step can be taken again, so a second run goes on where the first ended. */
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { fitOn } from "../cluster/fit.ts";
import { labelIn } from "../cluster/ha-rules.ts";
import { inventory } from "../cluster/inventory.ts";
import { observe, unlocked } from "../cluster/observe.ts";
import { waitInRoll, waitUntilWell } from "../group/health.ts";
import { membershipIn } from "../group/membership.ts";
import { inRoll, type TakeTurn } from "../group/roll.ts";
import { type Guest, label } from "../guest.ts";
import type { Wait } from "../intent.ts";
import type { Job } from "../job.ts";
import { leaveErrorState } from "../ops/ha.ts";
import { migrate } from "../ops/migrate.ts";
import { DEFAULT_GRACE, shutDown, start } from "../ops/power.ts";
import { settle } from "../ops/settle.ts";
import { tagsOf } from "../tags.ts";
import { narrowHomeRule, widenHomeRule } from "./home-rule.ts";
import { type DrainPlan, firstLine, type Move, owesStart, questionFor } from "./plan.ts";
import { noteDrain, withDrainMark } from "./record.ts";

/** How many guests move at once. More would share the same network. */
const AT_ONCE = 3;

/** A member of a group that reported an address before its restart must do so again, before the next goes down. */
const BOOT_WAIT: Wait = { families: ["any"], milliseconds: 300_000, required: false };

export interface DrainOutcome {
  /** The guests that moved, each with the node that it was found on at the end. */
  readonly moved: readonly (Move & { readonly node: string })[];
  /** The guests that are not where they should be, or are down. */
  readonly left: readonly { readonly vmId: number; readonly guest: string; readonly reasons: readonly string[] }[];
}

interface Drain {
  readonly job: Job;
  readonly plan: DrainPlan;
  /** The time that each guest may take. */
  readonly milliseconds: number;
}

/** A guest that fails does not stop the others, but for the rest of its group. */
export async function drain(job: Job, plan: DrainPlan, milliseconds: number): Promise<DrainOutcome> {
  const failures = new Map(plan.stuck.map(({ guest, reasons }) => [guest.vmId, reasons]));
  await record({ job: { ...job, api: job.api.within(milliseconds) }, plan, milliseconds });
  const waiting = [...plan.batches];
  const { signal } = job.api.caller;
  const work = async (): Promise<void> => {
    for (let batch = waiting.shift(); batch; batch = waiting.shift()) {
      for (const move of batch) {
        if (signal.aborted) return;
        await carryOut({ job: { ...job, api: job.api.within(milliseconds) }, plan, milliseconds }, move).catch(
          (error: unknown) => {
            const { summary, detail } = diagnose(error);
            failures.set(move.guest.vmId, [`${summary}\n${detail}`.trim()]);
          },
        );
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  signal.throwIfAborted();
  return outcomeOf({ job: { ...job, api: job.api.within(milliseconds) }, plan, milliseconds }, failures);
}

function mark({ job, plan }: Drain, guest: Guest, change: Parameters<typeof withDrainMark>[2]): Promise<Guest> {
  return settle(job.api, guest, (now) => ({ tags: withDrainMark(now, plan.node, change) }));
}

/** Takes from a guest what the drain gave it. The mark goes last, so that a second undo finds what is left. */
async function release(run: Drain, guest: Guest): Promise<void> {
  await narrowHomeRule(run.job.api, guest, run.plan.node);
  await mark(run, guest, undefined);
}

/**
 * Closes the node before the first guest leaves, or begins to open it. A guest that cannot move gets the mark too, since
 * the HA manager may move it later.
 */
async function record(run: Drain): Promise<void> {
  const { job, plan } = run;
  const noted = await noteDrain(job.api, plan.node, !plan.undo);
  if (plan.undo) {
    for (const guest of plan.settled) await release(run, guest);
    return;
  }
  const guests = [...plan.batches.flat(), ...plan.stuck].map(({ guest }) => guest);
  for (const guest of guests) if (!guest.config.lock) await mark(run, guest, {});
  if (noted || guests.length + plan.settled.length > 0) return;
  const detail = `It has no guest to carry the record, and ${job.api.user} may not write its notes, which takes Sys.Audit and Sys.Modify on /.`;
  throw new Problem(`Node ${plan.node} is empty, but an apply could still put a guest on it`, detail);
}

/** The guest as it is now, once no task holds it. Undefined if it has been destroyed. */
async function current({ job: { api } }: Drain, guest: Guest): Promise<Guest | undefined> {
  const found = await observe(api, guest, "change");
  return found && unlocked(api, found);
}

async function carryOut(run: Drain, move: Move): Promise<void> {
  const { job, plan } = run;
  let guest = await current(run, move.guest);
  if (!guest) return;
  if (!plan.undo) guest = await mark(run, guest, {});
  if (move.widens && isDue(plan, guest)) await widenHomeRule(job.api, guest, plan.node, move.target);
  const group = membershipIn(tagsOf(guest));
  const down = !guest.running && owesStart(guest, plan.node);
  const member = guest;
  if (down || (isDue(plan, guest) && guest.running && move.manner === "restart")) {
    const restart = (takeTurn?: TakeTurn): Promise<Guest> => moveByRestart(run, move, member, takeTurn);
    guest = await (group ? inRoll(job, group, guest.vmId, restart) : restart());
  } else if (isDue(plan, guest)) {
    if (guest.running && move.manner === "stopped")
      throw new Problem(`${label(guest)} was started after the plan was shown`, "Run the drain again.");
    await requireFit(run, { ...move, guest, manner: guest.running ? "live" : "stopped" });
    guest = await moveTo(run, guest, move.target);
  }
  const after = { ...run, job: { ...job, api: job.api.aftermath() } };
  await (plan.undo ? release(after, guest) : mark(after, guest, { owesStart: false }));
}

/** The HA manager, or a task of an interrupted run, may have moved the guest already. */
function isDue({ node, undo }: DrainPlan, guest: Guest): boolean {
  return undo ? guest.node !== node : guest.node === node;
}

async function requireFit({ job, plan }: Drain, move: Move): Promise<void> {
  const { refusals, missing } = await fitOn(job.api, questionFor(move, plan.undo));
  const [first] = [...refusals, ...missing];
  if (first) throw new Problem(firstLine(first));
}

/**
 * After a lost reply the migration may be under way, and the HA manager may have taken the guest along with one that a rule
 * ties it to. So the guest is looked at before a failure is reported.
 */
async function moveTo(run: Drain, guest: Guest, target: string): Promise<Guest> {
  try {
    return await migrate(run.job.api, guest, target);
  } catch (error) {
    const now = run.job.api.caller.signal.aborted ? undefined : await current(run, guest);
    if (now?.node === target) return now;
    throw error;
  }
}

async function moveByRestart(outer: Drain, move: Move, found: Guest, takeTurn?: TakeTurn): Promise<Guest> {
  const { plan, milliseconds } = outer;
  const turn = await takeTurn?.(found, { shutdown: DEFAULT_GRACE, wait: BOOT_WAIT });
  const renewed = { ...outer, job: { ...outer.job, api: outer.job.api.within(milliseconds) } };
  let guest = (await current(renewed, found)) ?? found;
  const moves = isDue(plan, guest) && guest.node !== move.target;
  if (moves && guest.running) await requireFit(renewed, { ...move, guest });
  const wait = turn && (await waitInRoll(renewed.job, guest, BOOT_WAIT));
  // From its shutdown to its start it is deaf to Ctrl-C, which must not leave a guest down.
  const run = { ...outer, job: { ...outer.job, api: outer.job.api.aftermath().within(milliseconds) } };
  const { api } = run.job;
  if (moves && guest.running) {
    guest = await mark(run, guest, { owesStart: true });
    turn?.down();
    guest = await shutDown(api, guest, DEFAULT_GRACE).catch((error: unknown) => {
      turn?.recovered();
      throw error;
    });
  }
  try {
    if (moves) guest = await moveTo(run, guest, move.target);
    if (!guest.running) guest = await start(api, guest);
  } catch (error) {
    const { summary, detail } = diagnose(error);
    const outcome = await revive({ ...run, job: { ...run.job, api: api.within(milliseconds) } }, found);
    if (outcome.runs) turn?.recovered();
    throw new Problem(summary, `${detail}\n${outcome.sentence}`.trim(), undefined, { cause: error });
  }
  guest = await mark(run, (await current(run, guest)) ?? guest, { owesStart: false });
  if (wait?.required || turn)
    await waitUntilWell(
      renewed.job,
      guest,
      wait?.required ? wait : undefined,
      membershipIn(tagsOf(guest))?.minReadyMilliseconds,
    );
  return guest;
}

/** Starts a guest whose move has failed on the node where it last ran. */
async function revive(run: Drain, before: Guest): Promise<{ runs: boolean; sentence: string }> {
  const { api } = run.job;
  try {
    let guest = (await current(run, before)) ?? before;
    await leaveErrorState(api, guest);
    if (!guest.running && guest.node !== before.node) guest = await migrate(api, guest, before.node);
    if (!guest.running) guest = await start(api, guest);
    await mark(run, guest, { owesStart: false });
    return { runs: true, sentence: `It runs again, on ${guest.node}.` };
  } catch (error) {
    return { runs: false, sentence: `It is down, and could not be started again: ${diagnose(error).summary}` };
  }
}

/** Asks the cluster where each guest has ended, whatever the tasks said. */
async function outcomeOf({ job, plan }: Drain, failures: Map<number, readonly string[]>): Promise<DrainOutcome> {
  const cluster = await inventory(job.api, "fresh");
  const moves = plan.batches.flat();
  const strays = plan.undo
    ? moves
        .filter(({ guest, target }) => (cluster.guests.get(guest.vmId)?.node ?? target) !== target)
        .map(({ guest }) => guest.vmId)
    : [...cluster.guests].flatMap(([vmId, { node, template }]) =>
        node === plan.node && Number(template) !== 1 && !plan.templates.includes(vmId) ? [vmId] : [],
      );
  for (const vmId of strays) {
    const reason = `It is on ${cluster.guests.get(vmId)?.node}, where someone else or the HA manager has put it meanwhile.`;
    if (!failures.has(vmId)) failures.set(vmId, [reason]);
  }
  // A guest that could not move may have been moved by the HA manager since.
  for (const { guest } of plan.undo ? [] : plan.stuck) if (!strays.includes(guest.vmId)) failures.delete(guest.vmId);
  const named = (vmId: number): string => {
    const known = [...moves, ...plan.stuck].find(({ guest }) => guest.vmId === vmId);
    return known ? label(known.guest) : labelIn(cluster, vmId);
  };
  return {
    moved: moves.flatMap((move) => {
      const node = cluster.guests.get(move.guest.vmId)?.node;
      return node === undefined || failures.has(move.guest.vmId) ? [] : [{ ...move, node }];
    }),
    left: [...failures]
      .map(([vmId, reasons]) => ({ vmId, guest: named(vmId), reasons }))
      .sort((a, b) => a.vmId - b.vmId),
  };
}
