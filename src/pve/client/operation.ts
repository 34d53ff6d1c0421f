import { setMaxListeners } from "node:events";
import { abandonable, onAbort, pause, pollPause } from "../../net/timing.ts";
import type {
  Api,
  Caller,
  Params,
  ReadOptions,
  TaskOptions,
  Upload,
  Version,
  WriteMethod,
  WriteOptions,
} from "../api.ts";
import { hasCode, PveError } from "../errors.ts";
import { Setback } from "./classify.ts";
import { type Envelope, encodeForm, type Message } from "./message.ts";
import { Retries } from "./retry.ts";
import { nodeOf, type Session } from "./session.ts";
import { isUpid, waitForTask } from "./tasks.ts";
import { uploadMessage } from "./upload.ts";

const DEFAULT_TIMEOUT = 30 * 60_000;
const AFTERMATH = 20_000;
const LONGEST_TIMER = 2 ** 31 - 1;

/** However long a poll took, the next waits this long, unless the usual pause is shorter. */
const LEAST_PAUSE_MS = 100;

/** The deadline passed. Whoever was waiting turns it into an error that says for what. */
class Expired extends Error {}

/** The API for one caller, under one deadline. */
export class Operation implements Api {
  readonly #session: Session;
  readonly #allowed: number;
  readonly #deadline: number;

  constructor(
    session: Session,
    readonly caller: Caller,
    milliseconds: number = session.settings.timeout ?? DEFAULT_TIMEOUT,
  ) {
    this.#session = session;
    this.#allowed = milliseconds;
    this.#deadline = Date.now() + milliseconds;
    setMaxListeners(0, caller.signal);
  }

  get user(): string {
    return this.#session.login.user;
  }

  async get<T>(path: string, params?: Params, options?: ReadOptions): Promise<T> {
    return (await this.#read({ method: "GET", path, params }, options)).data as T;
  }

  async getReply<T>(path: string, params?: Params): Promise<{ readonly data: T; readonly changes?: string }> {
    return (await this.#read({ method: "GET", path, params })) as { data: T };
  }

  shared<T>(path: string, params?: Params): Promise<T> {
    const session = this.#session;
    // The read belongs to no one caller, so that one's deadline cannot fail the others.
    const read = (): Promise<T> =>
      new Operation(session, { signal: session.closing, warn: () => {}, progress: () => {} }).get(path, params);
    return this.#bounded(`GET ${path}`, (signal) =>
      abandonable(session.share(`${path}?${encodeForm(params)}`, read), signal),
    );
  }

  async earlier<T>(path: string, params?: Params): Promise<T> {
    return (this.#session.lastShared(`${path}?${encodeForm(params)}`) as T | undefined) ?? this.shared(path, params);
  }

  forget(): void {
    this.#session.forgetAll();
  }

  async write<T = null>(
    method: WriteMethod,
    path: string,
    params?: Params,
    options: WriteOptions = {},
  ): Promise<T | undefined> {
    const message = { method, path, params };
    return (await this.#change(message, options, (signal) => this.#session.send(message, signal)))?.data as
      | T
      | undefined;
  }

  task(method: WriteMethod, path: string, params?: Params, options: TaskOptions = {}): Promise<void> {
    return this.#task({ method, path, params }, options);
  }

  async waitForTask(upid: string): Promise<void> {
    try {
      await waitForTask(this, upid, this.#session.taskPace);
    } finally {
      this.#session.forget("/");
    }
  }

  upload(upload: Upload): Promise<void> {
    // The server overwrites in silence, so a second upload ends as the first would have.
    return this.#task(uploadMessage(upload, this.caller), { idempotent: true });
  }

  async version(): Promise<Version> {
    const text = String((await this.shared<{ version: string }>("/version")).version);
    const [major = 0, minor = 0] = text.split(/\D+/).map(Number);
    return { major, minor, text };
  }

  until<T>(what: string, probe: () => Promise<T | undefined>, pauseAt = pollPause): Promise<T> {
    return this.#bounded(what, async (signal) => {
      for (const began = Date.now(); ; ) {
        const asked = Date.now();
        const result = await probe().catch((error: unknown) => {
          throw hasCode(error, "timeout") && Date.now() >= this.#deadline ? new Expired() : error;
        });
        if (result !== undefined) return result;
        // The server holds a call to a silent agent for 3 s, which is a pause already.
        const [usual, spent] = [pauseAt(Date.now() - began), Date.now() - asked];
        await pause(Math.max(usual - spent, Math.min(usual, LEAST_PAUSE_MS)), signal);
      }
    });
  }

  race<T>(what: string, work: Promise<T>): Promise<T> {
    work.catch(() => {});
    return this.#bounded(what, (signal) => abandonable(work, signal));
  }

  queue<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.#bounded(`earlier work on ${key}`, (signal) => this.#session.inLane(`queue ${key}`, 1, signal, work));
  }

  within(milliseconds: number): Api {
    return new Operation(this.#session, this.caller, milliseconds);
  }

  aftermath(): Api {
    const { caller } = this;
    const deaf: Caller = {
      signal: this.#session.closing,
      warn: (summary, detail) => caller.warn(summary, detail),
      progress: (text) => caller.progress(text),
    };
    return new Operation(this.#session, deaf, AFTERMATH);
  }

  #read(message: Message, { once = false }: ReadOptions = {}): Promise<Envelope> {
    const session = this.#session;
    return this.#bounded(`GET ${message.path}`, async (signal) => {
      for (const retries = new Retries(message); ; ) {
        const outage = once ? undefined : session.outage(message.path);
        if (outage) throw outage;
        try {
          return await session.send(message, signal);
        } catch (error) {
          if (once) throw error;
          const delay = retries.after(error, session.endpoints.proven);
          if (delay === undefined) throw await this.#givenUp(message, error);
          await pause(delay, signal);
        }
      }
    });
  }

  /** Remembers an outage, so that a fleet does not find it out guest by guest, and names the nodes beside a wrong one. */
  async #givenUp({ path }: Message, error: unknown): Promise<unknown> {
    const node = nodeOf(path);
    if (error instanceof Setback && error.obstacle === "endpoint") this.#session.noteOutage("", error);
    if (error instanceof Setback && error.facts.status === 595 && node) {
      const message = `The node ${node} cannot be reached: 595 ${error.facts.reason}\nIt is down or cut off from the endpoint.`;
      this.#session.noteOutage(node, new PveError("unreachable", message, error.facts));
    }
    if (!node || !hasCode(error, "invalid") || !/hostname lookup|cluster node/.test(error.message)) return error;
    const nodes = await this.shared<{ node: string }[]>("/nodes").catch(() => []);
    const known = nodes
      .map((each) => each.node)
      .sort()
      .join(", ");
    return known ? new PveError("invalid", `${error.message} Its nodes are ${known}.`, error.facts) : error;
  }

  async #task(message: Message, options: TaskOptions): Promise<void> {
    const session = this.#session;
    const run = async (signal: AbortSignal): Promise<void> => {
      const { data } = await session.send(message, signal);
      if (!isUpid(data)) return;
      session.forget(message.path);
      options.started?.(data);
      await waitForTask(this, data, session.taskPace);
    };
    const { maxTasks } = session.settings;
    await this.#change(message, options, (signal) =>
      maxTasks ? session.inLane("tasks", maxTasks, signal, () => run(signal)) : run(signal),
    );
  }

  #change<T>(
    message: Message,
    options: WriteOptions,
    attempt: (signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const { method, path } = message;
    const session = this.#session;
    const work = async (signal: AbortSignal): Promise<T | undefined> => {
      let doubted = false;
      const retries = new Retries(message);
      for (let passing = false; ; ) {
        try {
          return await attempt(signal).finally(() => session.forget(path));
        } catch (error) {
          if ((doubted || passing) && method === "DELETE" && hasCode(error, "absent")) return undefined;
          if (!(error instanceof PveError)) throw error;
          passing = !(error instanceof Setback);
          if (!passing && error.facts.ambiguous) {
            doubted = true;
            if (await vouched(error, options)) return undefined;
          } else if (error.code === "locked" && options.retryLocks === false) throw error;
          const delay = retries.after(error, session.endpoints.proven);
          if (delay === undefined && passing) throw await this.#givenUp(message, error);
          if (delay === undefined) throw doubted ? inDoubt(error) : error;
          if (error.code === "locked") this.caller.progress(`Waiting for a lock: ${error.facts.reason}`);
          else if (passing) this.caller.progress(`Trying again after: ${error.facts.reason}`);
          await pause(delay, signal).catch((reason: unknown) => {
            throw reason instanceof Expired ? this.#outlasted(error) : reason;
          });
        }
      }
    };
    return this.#bounded(`${method} ${path}`, work, true);
  }

  #outlasted(error: PveError): PveError {
    return new PveError(
      error.code,
      `${error.message}\nIt was tried until the deadline of ${spell(this.#allowed)}.`,
      error.facts,
    );
  }

  /** Gives work a signal that is aborted by the caller or at the deadline. */
  async #bounded<T>(what: string, work: (signal: AbortSignal) => Promise<T>, writes = false): Promise<T> {
    this.caller.signal.throwIfAborted();
    const left = this.#deadline - Date.now();
    const timedOut = (ambiguous: boolean): PveError =>
      new PveError("timeout", `Timed out after ${spell(this.#allowed)} waiting for ${what}`, { ambiguous });
    if (left <= 0) throw timedOut(false);
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(new Expired()), Math.min(left + 1, LONGEST_TIMER));
    const forget = onAbort(this.caller.signal, () => stop.abort(this.caller.signal.reason));
    try {
      return await work(stop.signal);
    } catch (error) {
      throw error instanceof Expired ? timedOut(writes) : error;
    } finally {
      clearTimeout(timer);
      forget();
    }
  }
}

/** True if an ambiguous write took effect, and false if it may be repeated. Otherwise it throws, still in doubt. */
async function vouched(error: PveError, { happened, idempotent }: WriteOptions): Promise<boolean> {
  if (!happened && idempotent) return false;
  if (!happened) throw inDoubt(error);
  return happened().catch((failure: unknown) => {
    throw hasCode(failure, "unreachable", "timeout") ? inDoubt(error) : failure;
  });
}

function inDoubt(error: PveError): PveError {
  const message = `${error.message}\nThe server may have carried the request out. Plan again to see what is left to do.`;
  return new PveError(error.code, message, { ...error.facts, ambiguous: true });
}

function spell(milliseconds: number): string {
  return milliseconds >= 120_000
    ? `${Math.round(milliseconds / 60_000)} min`
    : `${Math.round(milliseconds / 100) / 10} s`;
}
