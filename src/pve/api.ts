/** Booleans go out as 1 and 0, a list repeats its key, and undefined is left out. */
export type Params = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

export type WriteMethod = "POST" | "PUT" | "DELETE";

/** Builds a path in which no value can add a segment or a query: apiPath`/pools/${id}`. A slash is refused at sending. */
export function apiPath(parts: TemplateStringsArray, ...values: readonly (string | number)[]): string {
  const segments = values.map((value) =>
    encodeURIComponent(value).replace(/^\.{1,2}$/, (dots) => "%2E".repeat(dots.length)),
  );
  return String.raw({ raw: parts }, ...segments);
}

/** The operation that requests are made for. */
export interface Caller {
  /** Once it is aborted, calls throw its reason. */
  readonly signal: AbortSignal;
  warn(summary: string, detail?: string): void;
  progress(text: string): void;
}

export interface ReadOptions {
  /** One attempt, whatever the failure. */
  readonly once?: boolean;
}

export interface WriteOptions {
  /** Repeating it is harmless, so an ambiguous failure is retried like any other. */
  readonly idempotent?: boolean;
  /** Asked after an ambiguous failure. True counts as success; false repeats the write. */
  readonly happened?: () => Promise<boolean>;
  /** False leaves lock failures to the caller. */
  readonly retryLocks?: boolean;
}

export interface TaskOptions extends WriteOptions {
  /** Called as soon as the server has named the task. */
  readonly started?: (upid: string) => void;
}

export interface Upload {
  readonly node: string;
  readonly storage: string;
  readonly content: string;
  readonly fileName: string;
  readonly size: number;
  /** Gives the bytes from the start, once for each attempt. */
  readonly open: () => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  readonly checksum?: { readonly algorithm: string; readonly value: string };
}

export interface Version {
  readonly major: number;
  readonly minor: number;
  /** As the server gives it: `9.2.11`. */
  readonly text: string;
}

/** Whether the server is at least a version spelled as `"9.0"`. */
export function atLeast(version: Version, wanted: string): boolean {
  const [major = 0, minor = 0] = wanted.split(".").map(Number);
  return version.major > major || (version.major === major && version.minor >= minor);
}

/**
 * Proxmox VE's API, for one operation and under its one deadline. Paths are below `/api2/json`, and failures are
 * `PveError`s. Reads are retried freely. A write is retried when it provably did nothing (no connection, 595, a lock
 * time-out, also one that ends its task), or failed in a way that passes (`client/passing.ts`). After any other break
 * it is ambiguous, and its options decide.
 */
export interface Api {
  readonly caller: Caller;
  /** The user or token that logs in, as `root@pam` or `ci@pve!deploy`. Only the literal `root@pam` passes root-only checks. */
  readonly user: string;

  get<T>(path: string, params?: Params, options?: ReadOptions): Promise<T>;
  /** A read with the whole reply, for the few that have more than `data`. */
  getReply<T>(path: string, params?: Params): Promise<{ readonly data: T; readonly changes?: string }>;
  /** A read that is made once, shared by all operations, and forgotten at each of our writes that can affect it. Do not alter the result. */
  shared<T>(path: string, params?: Params): Promise<T>;
  /** The last answer to that shared read, even if we have written since. For what our writes leave alone, or is checked afterwards. */
  earlier<T>(path: string, params?: Params): Promise<T>;
  /** Drops all that is remembered of the cluster, `earlier` answers too, once its nodes have changed. */
  forget(): void;
  /** A write that the server finishes before it answers. The result is undefined if `happened` vouched for it. */
  write<T = null>(method: WriteMethod, path: string, params?: Params, options?: WriteOptions): Promise<T | undefined>;
  /** A write that may start a task, which is waited for. Its warnings go to the caller. */
  task(method: WriteMethod, path: string, params?: Params, options?: TaskOptions): Promise<void>;
  waitForTask(upid: string): Promise<void>;
  /** Streams a file to a storage, and waits for the task that files it. */
  upload(upload: Upload): Promise<void>;
  version(): Promise<Version>;

  /**
   * Polls, fast at first and with capped back-off, until the probe gives anything but undefined.
   * Throws `timeout` at the deadline; `what` completes "waiting for …". `pauseAt` gives other pauses, by the time waited.
   */
  until<T>(what: string, probe: () => Promise<T | undefined>, pauseAt?: (age: number) => number): Promise<T>;
  /** Stops waiting for work that is not the API's at a cancellation or the deadline. The work itself goes on. */
  race<T>(what: string, work: Promise<T>): Promise<T>;
  /** Runs work after all earlier work of this process with the same key. */
  queue<T>(key: string, work: () => Promise<T>): Promise<T>;
  /** The same, with a deadline that many milliseconds from now in place of the present one. */
  within(milliseconds: number): Api;
  /** The same, deaf to cancellation and with a short deadline: for finding out what an interrupted operation left. */
  aftermath(): Api;
}

/** One cluster and one login, shared by all operations of a run. */
export interface Client {
  api(caller: Caller): Api;
  close(): void;
}
