/** What the members of one group that one run works on know of each other. */
import type { Wait } from "../intent.ts";
import type { Job, Run } from "../job.ts";
import { canJudge, judge, type Standing, type Surveyed, survey } from "./survey.ts";

/** How often the server is asked while a member waits for something outside this run. */
export const POLL_MS = 500;

/** How long it is believed that a member is well, and that it is not. */
const WELL_MS = 60_000;
const UNWELL_MS = 2_000;

interface Answer<T> {
  readonly value: Promise<T>;
  expires: number;
}

export class Queue {
  /** The members that this run is at work on, whether or not they will need a turn. */
  readonly expected = new Set<number>();
  /** Those that are having their turn. */
  readonly holders = new Set<number>();
  /** The member whose failure has stopped the roll. */
  failed: string | undefined;
  /** Since when no member could go, with nothing under way that would change that. */
  stuckSince: number | undefined;
  /** Counts the turns that have begun. */
  turns = 0;
  /** Changes whenever a survey that is under way has become stale. */
  epoch = 0;
  #survey: Answer<Surveyed[]> | undefined;
  readonly #verdicts = new Map<number, Answer<Standing> & { readonly of: Standing }>();
  readonly #sleepers = new Set<() => void>();

  constructor(readonly group: string) {}

  /** Has the waiting members look again. */
  changed(): void {
    this.epoch++;
    this.#survey = undefined;
    for (const wake of this.#sleepers) wake();
  }

  /** Ends at the next change, after that time, or with the signal's reason. */
  async nextChange(signal: AbortSignal, milliseconds?: number): Promise<void> {
    signal.throwIfAborted();
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = milliseconds === undefined ? undefined : setTimeout(wake, milliseconds);
      signal.addEventListener("abort", wake);
      this.#sleepers.add(wake);
    });
    signal.throwIfAborted();
  }

  /** Notes how a member's turn has ended, so that it need not be asked. */
  ended(vmId: number, well: boolean): void {
    this.holders.delete(vmId);
    this.#verdicts.delete(vmId);
    if (well) this.#verdicts.set(vmId, { of: "up", value: Promise.resolve("up"), expires: Date.now() + WELL_MS });
    this.changed();
  }

  /** The members, as one that waits for these things sees them. All who ask at about one time share the requests. */
  async members(job: Job, wait: Wait | undefined): Promise<Surveyed[]> {
    if (!this.#survey || this.#survey.expires < Date.now())
      this.#survey = keep(survey(job.api, this.group), () => POLL_MS / 2);
    const { epoch } = this;
    const surveyed = await this.#survey.value;
    // A member whose turn has ended meanwhile still shows its mark, and would be watched for `min_ready` a second time.
    if (epoch !== this.epoch) return this.members(job, wait);
    const judged = surveyed.map(async (member): Promise<Surveyed> => {
      const { vmId, standing } = member;
      // One that has the mark is checked by its own update, if that has begun.
      const tended = this.holders.has(vmId) || (standing === "unready" && this.expected.has(vmId));
      if (!wait || tended || job.run.vmIds.has(vmId) || !canJudge(member, wait)) return member;
      return { ...member, standing: await this.#verdict(job, member, wait) };
    });
    return Promise.all(judged);
  }

  #verdict(job: Job, member: Surveyed, wait: Wait): Promise<Standing> {
    const known = this.#verdicts.get(member.vmId);
    if (known?.of === member.standing && known.expires >= Date.now()) return known.value;
    const answer = keep(judge(job, member, wait), (standing) => (standing === "up" ? WELL_MS : UNWELL_MS));
    this.#verdicts.set(member.vmId, Object.assign(answer, { of: member.standing }));
    return answer.value;
  }
}

/** An answer's life begins when it arrives. A failure has none. */
function keep<T>(value: Promise<T>, life: (value: T) => number): Answer<T> {
  const answer = { value, expires: Number.POSITIVE_INFINITY };
  const expireIn = (milliseconds: number): void => {
    answer.expires = Date.now() + milliseconds;
  };
  value.then(
    (arrived) => expireIn(life(arrived)),
    () => expireIn(-1),
  );
  return answer;
}

const queues = new WeakMap<Run, Map<string, Queue>>();

export function queueOf(run: Run, group: string): Queue {
  const all = queues.get(run) ?? new Map<string, Queue>();
  const queue = all.get(group) ?? new Queue(group);
  queues.set(run, all.set(group, queue));
  return queue;
}
