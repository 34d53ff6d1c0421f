/** Reads a request's parameters as Proxmox's HTTP server does. */
import type { IncomingMessage } from "node:http";
import type { RawParams } from "../core/params.ts";
import { KiB, percentDecode } from "../core/text.ts";

const BODY_LIMIT = 512 * KiB;

/** A refusal by the HTTP layer. Its body is plain text, by default the reason. */
export class HttpError extends Error {
  readonly status: number;
  readonly body: string;

  constructor(status: number, reason: string, body: string = reason) {
    super(reason);
    this.status = status;
    this.body = body;
  }
}

/** Pairs end at `&` or `;`, and a value ends at a second `=`. */
export function decodeForm(form: string): RawParams {
  const params: RawParams = Object.create(null);
  for (const pair of form.split(/[&;]/)) {
    const [key, value] = pair.split("=").map((part) => percentDecode(part.replaceAll("+", " ")));
    if (!key || value === undefined) continue;
    const earlier = params[key];
    params[key] = earlier === undefined ? value : [earlier, value].flat();
  }
  return params;
}

/** Turns JSON values into the texts that a form would carry. */
export function asRawParams(values: object): RawParams {
  const scalar = (value: unknown): string => {
    if (typeof value === "boolean") return value ? "1" : "0";
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  };
  const present = Object.entries(values).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(
    present.map(([key, value]) => [key, Array.isArray(value) ? value.map(scalar) : scalar(value)]),
  );
}

export interface Body {
  readonly params: RawParams;
  /** Perl's name for each JSON value that is a boolean or an object, which no form can carry. */
  readonly references?: Readonly<Record<string, string>>;
}

function referencesIn(values: object): Record<string, string> {
  const found = Object.entries(values).flatMap(([key, value]) => {
    if (typeof value === "boolean") return [[key, "JSON::PP::Boolean"]];
    return typeof value === "object" && value !== null && !Array.isArray(value) ? [[key, "HASH"]] : [];
  });
  return Object.fromEntries(found);
}

function decodeJson(body: string): Body {
  try {
    const parsed: unknown = JSON.parse(body);
    if (typeof parsed === "object" && parsed !== null && !Array.isArray(parsed))
      return { params: asRawParams(parsed), references: referencesIn(parsed) };
  } catch {
    throw new HttpError(500, "malformed JSON string");
  }
  throw new HttpError(500, "Not a HASH reference");
}

export function assertSupported({ method = "", headers }: IncomingMessage): void {
  if (!["GET", "POST", "PUT", "DELETE"].includes(method)) throw new HttpError(501, `method '${method}' not available`);
  const encoding = headers["transfer-encoding"];
  if (encoding === undefined) return;
  throw new HttpError(
    501,
    encoding.toLowerCase() === "chunked"
      ? "chunked transfer encoding not supported"
      : `Unknown transfer encoding '${encoding}'`,
  );
}

export async function readBody(request: IncomingMessage): Promise<Body> {
  const { method, headers } = request;
  const length = Number(headers["content-length"] ?? 0);
  if (length === 0) return { params: {} };
  if (method !== "POST" && method !== "PUT") throw new HttpError(501, `Unexpected content for method '${method}'`);
  if (length > BODY_LIMIT) throw new HttpError(501, "for data too large");
  const type = headers["content-type"]?.split(/\s*[;,]/)[0];
  if (type && type !== "application/x-www-form-urlencoded" && type !== "application/json") {
    throw new HttpError(506, `upload 'Content-Type '${headers["content-type"]}' not implemented`);
  }
  const chunks: Buffer[] = [];
  for await (const chunk of request) chunks.push(chunk);
  const body = Buffer.concat(chunks).toString();
  return type === "application/json" ? decodeJson(body) : { params: decodeForm(body) };
}
