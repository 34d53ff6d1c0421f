import { backOff } from "../../net/timing.ts";
import { type Obstacle, Setback } from "./classify.ts";
import type { Message } from "./message.ts";
import { type Patience, patienceWith } from "./passing.ts";

const ENDLESS = Number.POSITIVE_INFINITY;
const BRIEF: Patience = { attempts: 3, milliseconds: 3000 };
const READ: Patience = { attempts: 6, milliseconds: 8000 };
const WRITE: Patience = { attempts: 9, milliseconds: 15_000 };
/** Long enough for a second try after the server's own 30 s time-out. */
const BREAK: Patience = { attempts: 7, milliseconds: 70_000 };

function patienceFor(obstacle: Obstacle, writes: boolean, proven: boolean): Patience {
  if (obstacle === "lock") return { attempts: ENDLESS, milliseconds: ENDLESS };
  if (obstacle === "held") return { attempts: ENDLESS, milliseconds: 60_000 };
  if (obstacle === "break") return BREAK;
  if (obstacle === "endpoint") return proven ? WRITE : BRIEF;
  return writes ? WRITE : READ;
}

/** Counts the setbacks of one call. Only a lock is waited for until the deadline: the rest fail in seconds. */
export class Retries {
  readonly #met = new Map<Obstacle | "passing", { count: number; readonly since: number }>();
  #began = Date.now();

  constructor(readonly message: Message) {}

  /** The pause before the next attempt, or undefined if there is to be none. */
  after(error: unknown, proven: boolean): number | undefined {
    const obstacle = error instanceof Setback ? error.obstacle : "passing";
    const patience =
      obstacle === "passing"
        ? patienceWith(this.message, error)
        : patienceFor(obstacle, this.message.method !== "GET", proven);
    if (!patience) return undefined;
    const met = this.#met.get(obstacle) ?? { count: 0, since: this.#began };
    this.#met.set(obstacle, met);
    const { attempts, milliseconds } = patience;
    this.#began = Date.now();
    // The first attempt may have spent its time in a queue, or in a long task.
    const spent = met.count > 0 || !proven ? Date.now() - met.since : 0;
    return ++met.count < attempts && spent < milliseconds ? backOff(met.count - 1) : undefined;
  }
}
