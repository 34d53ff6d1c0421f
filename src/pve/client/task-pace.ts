import { pollPause } from "../../net/timing.ts";

/** About what a poll costs the server, so that quick polls keep at most half of one of its workers busy. */
const QUICK_MS = 12;
/** The pause that any number of tasks may have. */
const SHARED_MS = 100;

/** One task that is being waited for. */
export interface Watch {
  /** The pause before its next poll, given how long it has been waited for. */
  pause(age: number): number;
  /** `ended` says that it was seen to its end, and so tells how long such tasks take. */
  close(ended: boolean): void;
}

/**
 * Decides when a run's tasks are polled. Each poll takes one of a node's three privileged workers and a new connection,
 * and each pause may be time lost. Tasks of one kind tend to take equally long, so polls gather where the last one ended.
 */
export class TaskPace {
  #watched = 0;
  /** By kind, the age at which the latest task was last seen running. */
  readonly #lasted = new Map<string, number>();

  watch(kind: string): Watch {
    this.#watched++;
    let running = 0;
    return {
      pause: (age) => {
        running = age;
        return this.#pause(age, this.#lasted.get(kind));
      },
      close: (ended) => {
        this.#watched--;
        // The poll that found it running took some time, and the next task's should begin no later than that one did.
        if (ended) this.#lasted.set(kind, Math.max(0, running - QUICK_MS));
      },
    };
  }

  #pause(age: number, expected: number | undefined): number {
    const quickest = Math.min(QUICK_MS * this.#watched, SHARED_MS);
    const usual = Math.min(pollPause(age), Math.max(age / 10, quickest));
    if (expected === undefined) return usual;
    if (age < expected) return Math.min(expected - age, 2 * pollPause(age));
    return Math.min(usual, QUICK_MS + (age - expected) / 5);
  }
}
