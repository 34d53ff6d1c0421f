/** Throws the signal's own reason, where `timers/promises` would wrap it. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout;
  const passed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, milliseconds);
  });
  return abandonable(passed, signal).finally(() => clearTimeout(timer));
}

/** Stops waiting when the signal is aborted. The work itself goes on. */
export function abandonable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(forget);
  });
}

/** Calls at once if the signal is already aborted. Returns what cancels the call. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener, { once: true });
  return () => signal.removeEventListener("abort", listener);
}

/** The pause before a retry: doubling from 0.1 s to 2 s, and spread so that rivals do not meet again. */
export function backOff(attempt: number): number {
  return Math.min(100 * 2 ** attempt, 2000) * (0.5 + Math.random() / 2);
}

/** The pause before the next poll: a tenth of the time waited so far, which bounds the time lost to the same share. */
export function pollPause(waited: number): number {
  return Math.min(Math.max(waited / 10, Math.min(20 + waited / 2, 100)), 2000);
}

/** Lets a fixed number of jobs run at once, in order of arrival. */
export class Lane {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(readonly width: number) {
    this.#free = width;
  }

  get idle(): boolean {
    return this.#free === this.width;
  }

  /** The signal ends the wait for a turn, and not the work. */
  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#free > 0) this.#free--;
    else await this.#turn(signal);
    try {
      return await work();
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#free++;
    }
  }

  #turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const start = (): void => {
        this.#waiting.delete(start);
        forget();
        resolve();
      };
      this.#waiting.add(start);
      const forget = onAbort(signal, () => {
        this.#waiting.delete(start);
        reject(signal.reason);
      });
    });
  }
}
