interface Timer {
  readonly due: number;
  readonly action: () => void;
}

/**
 * Simulated time, in milliseconds. One of them lasts `scale` real ones.
 *
 * Timers fire one at a time in the order of their simulated deadlines, and time stands still while one is late.
 * A busy host therefore cannot make a lock time out ahead of the short job that holds it.
 */
export class Clock {
  /** While set, sleeps end at once. A cluster is furnished this way. */
  instant = false;
  readonly #scale: number;
  readonly #origin = performance.now();
  #timers: Timer[] = [];
  #cursor = 0;
  #firing = false;
  #stopped = false;
  #alarm: NodeJS.Timeout | undefined;

  constructor(scale: number) {
    this.#scale = scale;
  }

  now(): number {
    if (!this.#firing)
      this.#cursor = Math.max(this.#cursor, Math.min(this.#elapsed(), this.#timers[0]?.due ?? Infinity));
    return this.#cursor;
  }

  /** Seconds since 1970, for timestamps. These follow the host's clock whatever the scale. */
  epoch(): number {
    return Math.floor(Date.now() / 1000);
  }

  /** Schedules `action` and returns the function that cancels it. */
  after(ms: number, action: () => void): () => void {
    if (this.#stopped) return () => {};
    const timer = { due: this.now() + ms, action };
    const index = this.#timers.findLastIndex((other) => other.due <= timer.due) + 1;
    this.#timers.splice(index, 0, timer);
    if (index === 0 && !this.#firing) this.#arm();
    return () => {
      const at = this.#timers.indexOf(timer);
      if (at >= 0) this.#timers.splice(at, 1);
    };
  }

  sleep(ms: number): Promise<void> {
    return this.instant || ms <= 0 ? Promise.resolve() : new Promise((resolve) => this.after(ms, resolve));
  }

  stop(): void {
    this.#stopped = true;
    this.#timers = [];
    clearTimeout(this.#alarm);
  }

  #elapsed(): number {
    return (performance.now() - this.#origin) / this.#scale;
  }

  #arm(): void {
    clearTimeout(this.#alarm);
    const next = this.#timers[0];
    if (!next) return;
    const wait = Math.min((next.due - this.#elapsed()) * this.#scale, 2 ** 30);
    this.#alarm = setTimeout(() => this.#fire(), Math.max(0, wait));
  }

  #fire(): void {
    const next = this.#timers[0];
    this.#firing = next !== undefined && next.due <= this.#elapsed();
    if (!next || !this.#firing) {
      this.#arm();
      return;
    }
    this.#timers.shift();
    this.#cursor = Math.max(this.#cursor, next.due);
    setImmediate(() => this.#fire());
    next.action();
  }
}
