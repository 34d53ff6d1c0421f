import type { Clock } from "../core/clock.ts";
import { ApiError } from "../core/errors.ts";

export interface LockOptions {
  /** Milliseconds to wait; 10 s unless given. */
  readonly timeout?: number;
  readonly shared?: boolean;
}

/** A lock's identity and Proxmox's words for failing to get it. */
export interface LockName {
  readonly key: string;
  readonly complaint: string;
}

interface Claim {
  readonly shared: boolean;
  readonly grant: () => void;
}

interface Lock {
  readonly holders: Set<Claim>;
  readonly waiters: Set<Claim>;
}

/** A file lock, which exists on one node. */
export function fileLock(node: string, path: string): LockName {
  return { key: `${node}:${path}`, complaint: `can't lock file '${path}' - got timeout\n` };
}

/** A lock of the cluster file system, such as `file-user_cfg` or `storage-shared1`. */
export function clusterLock(name: string): LockName {
  return { key: name, complaint: `cfs-lock '${name}' error: got lock request timeout\n` };
}

/** Named locks. None is re-entrant. */
export class Locks {
  readonly #clock: Clock;
  readonly #locks = new Map<string, Lock>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async hold<T>(name: LockName, work: () => T | Promise<T>, options: LockOptions = {}): Promise<T> {
    const release = await this.acquire(name, options);
    try {
      return await work();
    } finally {
      release();
    }
  }

  /** Resolves to the function that releases the lock. */
  acquire({ key, complaint }: LockName, { timeout = 10_000, shared = false }: LockOptions = {}): Promise<() => void> {
    const lock = this.#locks.get(key) ?? { holders: new Set(), waiters: new Set() };
    this.#locks.set(key, lock);
    return new Promise((resolve, reject) => {
      let cancelTimer = (): void => {};
      const claim: Claim = {
        shared,
        grant: () => {
          cancelTimer();
          resolve(() => void (lock.holders.delete(claim) && this.#admit(key, lock)));
        },
      };
      lock.waiters.add(claim);
      this.#admit(key, lock);
      if (!lock.waiters.has(claim) || timeout === Infinity) return;
      cancelTimer = this.#clock.after(timeout, () => {
        lock.waiters.delete(claim);
        reject(new ApiError(500, complaint));
      });
    });
  }

  #admit(key: string, { holders, waiters }: Lock): void {
    for (const claim of waiters) {
      const [holder] = holders;
      if (holder && !(holder.shared && claim.shared)) continue;
      waiters.delete(claim);
      holders.add(claim);
      claim.grant();
    }
    if (holders.size === 0) this.#locks.delete(key);
  }
}
