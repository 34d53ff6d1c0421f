import { type IncomingMessage, request } from "node:http";
import querystring from "node:querystring";
import type { Trust } from "../../net/endpoint.ts";
import { proxyFromEnvironment } from "../../net/proxy.ts";
import { Dialer, Distrust } from "../../net/secure.ts";
import { abandonable, onAbort } from "../../net/timing.ts";
import { describeFault } from "../../net/tunnel.ts";
import type { Host } from "../../schema/resource.ts";

const REDIRECTS = 10;
const SILENCE = 60_000;

export interface WebOptions {
  readonly trust: Trust;
  readonly env: Host["env"];
  readonly signal: AbortSignal;
}

/** A download failed. The message completes "Cannot download …: ". */
export class WebFault extends Error {
  constructor(
    message: string,
    /** Trying again cannot help. */
    readonly lasting: boolean,
  ) {
    super(message);
  }
}

/** Starts a download, through any redirects. The bytes come as they are stored: nothing is decoded. */
export async function openUrl(address: string, options: WebOptions): Promise<IncomingMessage> {
  if (!URL.canParse(address)) throw new WebFault("it is not a valid URL", true);
  let url = new URL(address);
  for (let hop = 0; hop <= REDIRECTS; hop++) {
    const reply = await ask(url, options).catch((error: unknown) => {
      options.signal.throwIfAborted();
      throw new WebFault(describeFault(error).split("\n")[0] ?? "", error instanceof Distrust);
    });
    const { statusCode = 0, statusMessage, headers } = reply;
    if (statusCode === 200) return reply;
    reply.destroy();
    const moved = statusCode >= 300 && statusCode < 400 && headers.location && URL.canParse(headers.location, url.href);
    if (!moved)
      throw new WebFault(`the server answered ${statusCode} ${statusMessage}`, statusCode < 500 && statusCode !== 429);
    url = new URL(headers.location ?? "", url);
    if (!/^https?:$/.test(url.protocol)) throw new WebFault(`it redirects to a ${url.protocol} address`, true);
  }
  throw new WebFault("it redirects too often", true);
}

async function ask(url: URL, { trust, env, signal }: WebOptions): Promise<IncomingMessage> {
  const secure = url.protocol === "https:";
  const site = {
    secure,
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (secure ? 443 : 80)),
    prefix: "",
  };
  const proxy = proxyFromEnvironment(site, env);
  // Proxies seldom tunnel to port 80, and want such a request handed to them whole.
  const relay = !secure && proxy?.protocol === "http:" ? proxy : undefined;
  const endpoint = relay ? { ...site, host: relay.hostname, port: Number(relay.port || 80) } : { ...site, proxy };
  const socket = await abandonable(new Dialer(endpoint, trust).open(), signal);
  const headers = {
    host: url.host,
    "user-agent": "drover",
    accept: "*/*",
    "accept-encoding": "identity",
    ...basicLogin("authorization", url),
    ...(relay && basicLogin("proxy-authorization", relay)),
  };
  const path = (relay ? url.origin : "") + url.pathname + url.search;
  return new Promise((resolve, reject) => {
    const outgoing = request({ path, headers, createConnection: () => socket }, resolve).on("error", reject);
    const forget = onAbort(signal, () => outgoing.destroy(new Error("it was interrupted")));
    socket
      .once("close", forget)
      .setTimeout(SILENCE, () => outgoing.destroy(new Error(`no data for ${SILENCE / 1000} s`)));
    outgoing.end();
  });
}

function basicLogin(header: string, { username, password }: URL): Record<string, string> {
  const credentials = Buffer.from(`${querystring.unescape(username)}:${querystring.unescape(password)}`);
  return username || password ? { [header]: `Basic ${credentials.toString("base64")}` } : {};
}
