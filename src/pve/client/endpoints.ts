import { Distrust } from "../../net/secure.ts";
import { describeFault } from "../../net/tunnel.ts";
import { PveError } from "../errors.ts";
import { classify, Setback } from "./classify.ts";
import { describeMessage, type Envelope, type Message, parseEnvelope, scrub, secretsIn, toRequest } from "./message.ts";
import { type ClientSettings, urlOf } from "./settings.ts";
import { NotSent, REPLY_LIMIT, type Reply, SourceFailed, TooLarge, Transport } from "./transport.ts";

/** Who a request is from. */
export interface Sender {
  readonly user: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly secrets: readonly string[];
}

/** Sends each request to the endpoint that last worked, and to the next when that one does not take it. */
export class Endpoints {
  readonly #transports: readonly Transport[];
  readonly #proven = new Set<Transport>();
  #current = 0;

  constructor(readonly settings: ClientSettings) {
    this.#transports = settings.endpoints.map((endpoint) => new Transport(endpoint, settings));
  }

  /** Whether Proxmox has ever answered: until then, silence more likely means a wrong address than a bad moment. */
  get proven(): boolean {
    return this.#proven.size > 0;
  }

  /** One attempt, which is made at most once on a server. */
  async send(message: Message, sender: Sender, signal?: AbortSignal): Promise<Envelope> {
    const faults: [Transport, unknown][] = [];
    const all = this.#transports;
    for (const transport of [...all.slice(this.#current), ...all.slice(0, this.#current)]) {
      try {
        return await this.#sendTo(transport, message, sender, signal);
      } catch (error) {
        if (!(error instanceof NotSent)) throw error;
        faults.push([transport, error.cause]);
        this.#leave(transport);
      }
    }
    throw this.#unreachable(faults);
  }

  close(): void {
    for (const transport of this.#transports) transport.close();
  }

  #leave(transport: Transport): void {
    if (this.#transports[this.#current] === transport) this.#current = (this.#current + 1) % this.#transports.length;
  }

  async #sendTo(transport: Transport, message: Message, sender: Sender, signal?: AbortSignal): Promise<Envelope> {
    const request = toRequest(message);
    const headers = { "user-agent": "drover", ...this.settings.headers, ...request.headers, ...sender.headers };
    const began = Date.now();
    const log = (outcome: string | number): void =>
      this.settings.log?.(
        `${describeMessage(message)} -> ${outcome} (${Date.now() - began} ms, ${transport.endpoint.host})`,
      );
    let reply: Reply;
    try {
      reply = await transport.exchange({ ...request, headers }, signal);
    } catch (error) {
      log(describeFault(error instanceof NotSent ? error.cause : error).split("\n")[0] ?? "");
      if (error instanceof NotSent || error === signal?.reason) throw error;
      if (error instanceof SourceFailed) throw error.cause;
      this.#leave(transport);
      throw broken(message, error);
    }
    log(reply.status);
    return this.#open(transport, message, sender, reply);
  }

  #open(transport: Transport, message: Message, sender: Sender, reply: Reply): Envelope {
    const { status, phrase } = reply;
    const envelope = parseEnvelope(reply);
    if (envelope) this.#proven.add(transport);
    if (envelope && status < 300) return envelope;
    const clean = (text: unknown): string =>
      scrub(String(text), [
        ...sender.secrets,
        ...Object.values(this.settings.headers ?? {}),
        ...secretsIn(message),
      ]).slice(0, 4000);
    const writes = message.method !== "GET";
    // Something else answers here. Only a success leaves it open whether a write went through.
    const foreign = (status >= 300 && status < 400) || status === 404 || status === 405 || (status < 300 && !writes);
    if (!envelope && foreign && !this.#proven.has(transport)) {
      throw new NotSent("", { cause: `its reply (${status} ${clean(phrase)}) is not JSON from the Proxmox VE API` });
    }
    if (status < 300) throw broken(message, "the reply is not the JSON that Proxmox VE sends; it may be truncated");
    if (status >= 502 && status <= 504) this.#leave(transport);
    const fields = envelope?.errors && Object.entries(envelope.errors).map(([name, text]) => [name, clean(text)]);
    throw classify({
      what: `${message.method} ${message.path}`,
      reason: clean(envelope?.message ?? (phrase || `HTTP ${status}`)),
      status,
      fields: fields && Object.fromEntries(fields),
      user: sender.user,
      writes,
    });
  }

  #unreachable(faults: readonly [Transport, unknown][]): PveError {
    // A refused certificate is the news, where the other port was only a guess.
    const sorted = faults.toSorted(([, a], [, b]) => Number(b instanceof Distrust) - Number(a instanceof Distrust));
    const lines = sorted.map(([{ endpoint }, fault]) => `Cannot reach ${urlOf(endpoint)}: ${describeFault(fault)}`);
    if (sorted[0]?.[1] instanceof Distrust) return new PveError("unreachable", lines.join("\n"));
    const remedy = `Check ${this.settings.names.endpoint}: it should be a node's address, such as https://pve.example.com:8006/.`;
    return new Setback("endpoint", "unreachable", [...lines, remedy].join("\n"));
  }
}

const UPLOAD_ADVICE =
  "\nThe node keeps an upload in /var/tmp first, so check the room there, and any reverse proxy's limit on size.";

function broken({ method, path, stream }: Message, cause: unknown): PveError {
  const facts = { ambiguous: method !== "GET", cause };
  if (cause instanceof TooLarge) {
    return new PveError(
      "failed",
      `${method} ${path} failed: the reply is too large; the limit is ${REPLY_LIMIT / 2 ** 20} MiB`,
      facts,
    );
  }
  const message = `${method} ${path} failed: ${describeFault(cause)}${stream ? UPLOAD_ADVICE : ""}`;
  return new Setback("break", "unreachable", message, facts);
}
