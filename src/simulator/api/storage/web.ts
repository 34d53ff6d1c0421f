/** A node's view of the web: declared URLs first, then real servers on this machine, and a pretence for the rest. */
import http, { type IncomingMessage, STATUS_CODES } from "node:http";
import https from "node:https";
import { gzipSync } from "node:zlib";
import { GiB, MiB, parseSize } from "../../core/text.ts";
import type { Cluster } from "../../model/cluster.ts";
import { isUnreachable, outside, type UrlDescription } from "../../model/outside.ts";
import { collect, type Payload } from "./payload.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const IDLE_MS = 30_000;
const MAX_REDIRECTS = 20;

export interface WebRequest {
  readonly method: "GET" | "HEAD";
  readonly verify: boolean;
  /** The checksum to take of the body. */
  readonly algorithm?: string;
}

export interface WebReply {
  readonly status: number;
  readonly reason: string;
  readonly headers: http.IncomingHttpHeaders;
  readonly payload: Payload;
  /** No server was asked. */
  readonly pretended?: boolean;
}

/** No answer came. `certificate` tells a refused certificate from a host that could not be reached. */
export interface WebFailure {
  readonly failure: string;
  readonly certificate?: boolean;
}

function pretendedPayload({ text, gzip, size, diskSize, checksum }: UrlDescription): Payload {
  if (text !== undefined) {
    const data = gzip ? gzipSync(text) : Buffer.from(text);
    return { data, size: data.length };
  }
  return {
    size: parseSize(size?.toString()) ?? 256 * MiB,
    virtualSize: parseSize(diskSize?.toString()) ?? 2 * GiB,
    // One repeated digit is how people write a checksum that is meant to be wrong.
    matches: (value) => (checksum ? value === checksum.toLowerCase() : !/^(.)\1*$/.test(value)),
  };
}

function pretend(description: UrlDescription): WebReply {
  const { status = 200 } = description;
  const payload = pretendedPayload(description);
  const headers = { "content-length": String(payload.size) };
  return { status, reason: STATUS_CODES[status] ?? "", headers, payload, pretended: true };
}

async function ask(url: URL, { method, verify, algorithm }: WebRequest): Promise<WebReply> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = { method, agent: false, rejectUnauthorized: verify, timeout: IDLE_MS };
    const request = (url.protocol === "https:" ? https : http).request(url, options, resolve);
    request.on("timeout", () => request.destroy(new Error("Connection timed out")));
    request.on("error", reject).end();
  });
  const { statusCode: status = 0, statusMessage: reason = "", headers } = response;
  return { status, reason, headers, payload: await collect(response, algorithm) };
}

function failureOf(url: URL, error: Error): WebFailure {
  const certificate = /cert/i.test(error.message);
  const cause = certificate ? "certificate verify failed" : "Connection refused";
  return { failure: `Can't connect to ${url.host} (${cause})`, certificate };
}

/** Follows redirects, each under the same rules, so a local server cannot send the simulator off this machine. */
export async function visit(
  cluster: Cluster,
  target: string,
  request: WebRequest,
  hops = 0,
): Promise<WebReply | WebFailure> {
  const declared = outside(cluster).urls.find(({ url }) =>
    url.endsWith("*") ? target.startsWith(url.slice(0, -1)) : target === url,
  );
  if (declared) return pretend(declared);
  if (!URL.canParse(target)) return { failure: "No Host option provided" };
  const url = new URL(target);
  if (isUnreachable(url.hostname)) return { failure: `Can't connect to ${url.host} (Name or service not known)` };
  if (!LOOPBACK.test(url.hostname)) return pretend({ url: target });
  const reply = await ask(url, request).catch((error: Error) => failureOf(url, error));
  const location = "status" in reply && reply.status >= 300 && reply.status < 400 && reply.headers.location;
  if (!location || hops >= MAX_REDIRECTS || !URL.canParse(location, target)) return reply;
  return visit(cluster, new URL(location, url).href, request, hops + 1);
}
