import type { Params } from "../api.ts";
import { PveError } from "../errors.ts";
import { holdsCredentials } from "../formats/url.ts";
import type { Reply, Request } from "./transport.ts";

const BODY_LIMIT = 512 * 1024;
/** The server writes no reply at all once the head of a request passes 8 KiB. */
const TARGET_LIMIT = 6 * 1024;

/** One call of the API. */
export interface Message {
  readonly method: string;
  readonly path: string;
  readonly params?: Params;
  readonly stream?: { readonly type: string; readonly size: number; readonly open: () => AsyncIterable<Uint8Array> };
}

/** What the server answers with. */
export interface Envelope {
  readonly data: unknown;
  readonly total?: number;
  readonly message?: string;
  readonly errors?: Readonly<Record<string, string>>;
}

function pairsOf(params: Params = {}): [string, string][] {
  return Object.entries(params).flatMap(([name, value]): [string, string][] => {
    if (value === undefined) return [];
    if (typeof value === "object") return value.map((item) => [name, item]);
    return [[name, String(typeof value === "boolean" ? Number(value) : value)]];
  });
}

export function encodeForm(params?: Params): string {
  return pairsOf(params)
    .map((pair) => pair.map((text) => encodeURIComponent(text.toWellFormed())).join("="))
    .join("&");
}

/** A volume ID and an IP set's entry are the only names that may hold a slash, and each ends its path. */
const OPEN_ENDED = /(\/storage\/[^/]+\/content|\/firewall\/ipset\/[^/]+)\/[^/]+$/;

/** The server decodes a path before it splits it, and skips empty parts, so such a name would reach another object. */
function requireSoundPath({ method, path }: Message): void {
  if (!/%2F|.\/$|\/\//i.test(path.replace(OPEN_ENDED, "$1"))) return;
  const shown = path.slice(0, 200).replace(/%2F/gi, "/");
  throw new PveError("invalid", `${method} ${shown} was not sent\nA name in that path is empty or holds a slash.`);
}

export function toRequest(message: Message): Request {
  requireSoundPath(message);
  const { method, path, params, stream } = message;
  const form = encodeForm(params);
  const inQuery = stream !== undefined || method === "GET" || method === "DELETE";
  const target = inQuery && form ? `${path}?${form}` : path;
  const [size, limit] = inQuery ? [target.length, TARGET_LIMIT] : [form.length, BODY_LIMIT];
  if (size > limit) {
    const [largest] = pairsOf(params).sort(([, a], [, b]) => b.length - a.length);
    throw new PveError(
      "invalid",
      `${method} ${path.slice(0, 200)} is too large to send\nIt has ${size} bytes, and the limit is ${limit}. Shorten ${largest?.[0] ?? "the name"}.`,
    );
  }
  if (inQuery && !stream) return { method, target, headers: {} };
  const headers = {
    "content-type": stream?.type ?? "application/x-www-form-urlencoded",
    "content-length": String(stream?.size ?? form.length),
  };
  return { method, target, headers, body: stream?.open ?? form };
}

export function parseEnvelope({ text }: Reply): Envelope | undefined {
  try {
    const parsed: unknown = JSON.parse(text);
    return typeof parsed === "object" && parsed !== null && "data" in parsed ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** Any parameter may hold a secret, so the log shows the values of these alone. */
const PLAIN =
  /^(vmid|newid|node|target|storage|pool|poolid|type|delete|disk|size|format|full|online|purge|start|limit|timeout|filename|cores|sockets|memory|boot|(net|scsi|sata|ide|virtio|mp|efidisk|tpmstate|ipconfig)\d+)$/;
const SECRET = /pass|secret|token|ticket|key$|keyring|otp|tfa-challenge|^data$|input-data/i;

export function describeMessage({ method, path, params }: Message): string {
  const shown = pairsOf(params).map(([name, value]) => ` ${name}=${PLAIN.test(name) ? value : "(hidden)"}`);
  return `${method} ${path}${shown.join("")}`;
}

/** The values in a request that the server must not be able to echo into an error. */
export function secretsIn({ params }: Message): string[] {
  return pairsOf(params).flatMap(([name, value]) => (SECRET.test(name) || holdsCredentials(value) ? [value] : []));
}

export function scrub(text: string, secrets: readonly string[]): string {
  return secrets.reduce((clean, secret) => (secret.length < 5 ? clean : clean.replaceAll(secret, "(sensitive)")), text);
}
