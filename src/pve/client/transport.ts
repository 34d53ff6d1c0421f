import { once } from "node:events";
import { Agent, type ClientRequest, type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import { gunzipSync } from "node:zlib";
import type { Endpoint } from "../../net/endpoint.ts";
import { authorityOf } from "../../net/endpoint.ts";
import { Dialer } from "../../net/secure.ts";
import { onAbort } from "../../net/timing.ts";
import type { ClientSettings } from "./settings.ts";

export const REPLY_LIMIT = 32 * 2 ** 20;
/** The server closes a connection that has been idle for 5 s. */
const KEEP_ALIVE = 3000;
/** The server gives up on its own forwards after 30 s. */
const SILENCE = 45_000;
/** A reply that brings less than this in that time counts as silence. Even a modem is ten times as fast. */
const PROGRESS_BYTES = 16 * 1024;

export interface Request {
  readonly method: string;
  /** Below `/api2/json`, with any query. */
  readonly target: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | (() => AsyncIterable<Uint8Array>);
}

export interface Reply {
  readonly status: number;
  readonly phrase: string;
  readonly text: string;
}

/** No byte of the request left this machine. */
export class NotSent extends Error {}
export class TooLarge extends Error {}
/** A streamed body could not be read; the cause is the source's own error. */
export class SourceFailed extends Error {}

/** HTTP exchanges with one endpoint. */
export class Transport {
  readonly #reads: Agent;
  /** A write gets a new connection, so that it never races the server's closing of an old one. */
  readonly #writes: Agent;

  constructor(
    readonly endpoint: Endpoint,
    settings: ClientSettings,
  ) {
    const dialer = new Dialer(endpoint, settings.trust, settings.names.insecure);
    const createConnection = (_: unknown, done: (error: Error | null, socket?: Duplex) => void): void => {
      dialer.open().then(
        (socket) => done(null, socket),
        (cause: unknown) => done(new NotSent("", { cause })),
      );
    };
    this.#reads = Object.assign(new Agent({ keepAlive: true, timeout: KEEP_ALIVE }), { createConnection });
    this.#writes = Object.assign(new Agent(), { createConnection });
  }

  exchange({ method, target, headers, body }: Request, signal?: AbortSignal): Promise<Reply> {
    const { host, port, prefix } = this.endpoint;
    const outgoing = request({
      agent: method === "GET" ? this.#reads : this.#writes,
      host,
      port,
      method,
      path: `${prefix}/api2/json${target}`,
      headers: { host: authorityOf(this.endpoint), accept: "application/json", "accept-encoding": "gzip", ...headers },
    });
    let forget: (() => void) | undefined;
    let timer: NodeJS.Timeout | undefined;
    const reply = new Promise<Reply>((resolve, reject) => {
      let answered = false;
      const giveUp = (): void =>
        reject(new Error(`${answered ? "the reply stalled for" : "no answer in"} ${SILENCE / 1000} s`));
      timer = setTimeout(giveUp, SILENCE);
      forget = signal && onAbort(signal, () => reject(signal.reason));
      // The server may refuse an upload early and close: its answer says more than the broken pipe.
      outgoing.on("error", (error) => answered || reject(error));
      outgoing.on("response", (incoming) => {
        answered = true;
        receive(incoming, () => timer?.refresh()).then(resolve, reject);
      });
      if (typeof body !== "function") outgoing.end(body);
      else pour(body(), outgoing, () => timer?.refresh()).catch((cause) => reject(new SourceFailed("", { cause })));
    });
    reply.then(
      () => outgoing.writableEnded || outgoing.destroy(),
      () => outgoing.destroy(),
    );
    return reply.finally(() => {
      clearTimeout(timer);
      forget?.();
    });
  }

  close(): void {
    this.#reads.destroy();
    this.#writes.destroy();
  }
}

async function pour(source: AsyncIterable<Uint8Array>, outgoing: ClientRequest, moved: () => void): Promise<void> {
  const closed = new AbortController();
  outgoing.once("close", () => closed.abort());
  for await (const chunk of source) {
    if (outgoing.destroyed) return;
    if (!outgoing.write(chunk)) await once(outgoing, "drain", { signal: closed.signal }).catch(() => {});
    moved();
  }
  outgoing.end();
}

function receive(incoming: IncomingMessage, moved: () => void): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    if (Number(incoming.headers["content-length"]) > REPLY_LIMIT) reject(new TooLarge());
    incoming.on("data", (chunk: Buffer) => {
      if ((size % PROGRESS_BYTES) + chunk.length >= PROGRESS_BYTES) moved();
      size += chunk.length;
      if (size > REPLY_LIMIT) reject(new TooLarge());
      else chunks.push(chunk);
    });
    incoming.on("error", () => reject(new Error(`the reply was truncated after ${size} bytes`)));
    incoming.on("end", () => {
      const raw = Buffer.concat(chunks);
      try {
        const zipped = size > 0 && incoming.headers["content-encoding"] === "gzip";
        const text = (zipped ? gunzipSync(raw, { maxOutputLength: REPLY_LIMIT }) : raw).toString();
        resolve({ status: incoming.statusCode ?? 0, phrase: incoming.statusMessage ?? "", text });
      } catch (error) {
        reject(
          error instanceof RangeError ? new TooLarge() : new Error("the compressed reply is truncated or damaged"),
        );
      }
    });
  });
}
