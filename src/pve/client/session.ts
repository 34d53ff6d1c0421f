import { setMaxListeners } from "node:events";
import { abandonable, Lane, onAbort } from "../../net/timing.ts";
import { hasCode, type PveError } from "../errors.ts";
import { Endpoints } from "./endpoints.ts";
import { Authenticator, isUnauthorized } from "./login.ts";
import type { Envelope, Message } from "./message.ts";
import type { ClientSettings } from "./settings.ts";
import { TaskPace } from "./task-pace.ts";

/** Enough to keep busy a node's three proxy workers and three privileged ones. */
const REQUESTS_PER_NODE = 6;
/** A dead agent holds a privileged worker for 3 s; this leaves one for all other work. */
const AGENT_CALLS_PER_NODE = 2;
const UPLOADS_PER_NODE = 2;
/** How long a write that is under way gets to be answered after an interruption. */
const GRACE = 5000;
/** How long a node or the endpoint, once given up on, is not asked again for reads. */
const OUTAGE = 15_000;

const GUEST = /^\/nodes\/[^/]+\/(qemu|lxc)\b/;
const AGENT = /^\/nodes\/[^/]+\/qemu\/\d+\/agent\b/;
const BEYOND_GUESTS =
  /^\/(storage|cluster\/(options|status|sdn|mapping)|nodes\/[^/]+\/(network|dns|capabilities|config))\b/;

export function nodeOf(path: string): string {
  return /^\/nodes\/([^/]+)\//.exec(path)?.[1] ?? "";
}

/** What all operations of a run share: connections, the login, limits and lists. */
export class Session {
  readonly endpoints: Endpoints;
  readonly login: Authenticator;
  readonly taskPace = new TaskPace();
  readonly #closing = new AbortController();
  readonly #lanes = new Map<string, Lane>();
  readonly #shared = new Map<string, Promise<unknown>>();
  readonly #answers = new Map<string, unknown>();
  readonly #outages = new Map<string, { readonly until: number; readonly error: PveError }>();

  constructor(readonly settings: ClientSettings) {
    this.endpoints = new Endpoints(settings);
    this.login = new Authenticator(settings, this.endpoints);
    setMaxListeners(0, this.#closing.signal);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort(new Error("The provider is shutting down"));
    this.endpoints.close();
  }

  /** Runs work when fewer than `width` jobs with this key are running. */
  async inLane<T>(key: string, width: number, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const lane = this.#lanes.get(key) ?? new Lane(width);
    this.#lanes.set(key, lane);
    try {
      return await lane.run(signal, work);
    } finally {
      if (lane.idle && this.#lanes.get(key) === lane) this.#lanes.delete(key);
    }
  }

  /** One attempt, with a second only after a 401, which proves that nothing was done. */
  async send(message: Message, signal: AbortSignal): Promise<Envelope> {
    for (let again = false; ; again = true) {
      signal.throwIfAborted();
      const sender = await abandonable(this.login.sender(), signal);
      try {
        const envelope = await this.#inTurn(message, signal, (stop) => this.endpoints.send(message, sender, stop));
        this.login.accepted();
        this.#outages.delete(nodeOf(message.path));
        this.#outages.delete("");
        return envelope;
      } catch (error) {
        if (!isUnauthorized(error)) throw error;
        this.login.refused(sender, error, again);
      }
    }
  }

  #inTurn(message: Message, signal: AbortSignal, send: (stop?: AbortSignal) => Promise<Envelope>): Promise<Envelope> {
    const node = nodeOf(message.path);
    if (message.stream) return this.inLane(`upload ${node}`, UPLOADS_PER_NODE, signal, () => send(signal));
    if (AGENT.test(message.path)) {
      // A call that we abandon still holds the server's worker, so it keeps its place in the lane.
      return abandonable(
        this.inLane(`agent ${node}`, AGENT_CALLS_PER_NODE, signal, () => send()),
        signal,
      );
    }
    const work = (): Promise<Envelope> => (message.method === "GET" ? send(signal) : withGrace(signal, send));
    return this.inLane(`node ${node}`, this.settings.requestsPerNode ?? REQUESTS_PER_NODE, signal, work);
  }

  /** The error of a recent outage that a read of this path would meet. */
  outage(path: string): PveError | undefined {
    const known = this.#outages.get("") ?? this.#outages.get(nodeOf(path));
    return known && Date.now() < known.until ? known.error : undefined;
  }

  /** The node `""` stands for every endpoint. */
  noteOutage(node: string, error: PveError): void {
    this.#outages.set(node, { until: Date.now() + OUTAGE, error });
  }

  share<T>(key: string, read: () => Promise<T>): Promise<T> {
    const known = this.#shared.get(key);
    if (known) return known as Promise<T>;
    const reading = read();
    this.#shared.set(key, reading);
    reading.then(
      (answer) => this.#answers.set(key, answer),
      (error: unknown) => {
        if (!hasCode(error, "forbidden") && this.#shared.get(key) === reading) this.#shared.delete(key);
      },
    );
    return reading;
  }

  lastShared(key: string): unknown {
    return this.#answers.get(key);
  }

  forgetAll(): void {
    for (const remembered of [this.#shared, this.#answers, this.#outages]) remembered.clear();
  }

  /** Drops the shared reads that a write to this path can affect. */
  forget(written: string): void {
    if (AGENT.test(written)) return;
    const guest = GUEST.test(written);
    for (const key of this.#shared.keys()) {
      if (!key.startsWith("/version") && !(guest && BEYOND_GUESTS.test(key))) this.#shared.delete(key);
    }
  }
}

/** The answer to a write says what now exists, so it is worth a short wait even after an interruption. */
async function withGrace<T>(signal: AbortSignal, work: (stop: AbortSignal) => Promise<T>): Promise<T> {
  const late = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const forget = onAbort(signal, () => {
    timer = setTimeout(() => late.abort(signal.reason), GRACE);
  });
  try {
    return await work(late.signal);
  } finally {
    forget();
    clearTimeout(timer);
  }
}
