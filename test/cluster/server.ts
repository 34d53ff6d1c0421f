// The suite's own client. It shares no code with the provider's, so that one misreading cannot pass in both.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type TLSSocket } from "node:tls";
import type { Env } from "../../src/cli/files.ts";

export type Json = ReturnType<typeof JSON.parse>;
type Params = Readonly<Record<string, string | number>>;

const SILENCE_MS = 60_000;
const TASK_MS = 600_000;

const hexOf = (fingerprint: string): string => fingerprint.replace(/^\s*sha-?256[:=]|[^\da-f]/gi, "").toUpperCase();

/** A full URL. An address with neither scheme nor port means Proxmox's own, 8006. */
export function endpointOf(text: string): string {
  const url = new URL(text.includes("://") ? text : `https://${text}`);
  if (url.protocol !== "https:") throw new Error(`The endpoint must use HTTPS, and ${text} does not.`);
  const port = url.port || (text.includes("://") || /:443\b/.test(text) ? 443 : 8006);
  return `https://${url.hostname}:${port}${url.pathname.replace(/\/*(api2\/json\/*)?$/, "")}/`;
}

export class Server {
  readonly #url: URL;
  #login: readonly string[] = [];

  /** Takes the variables that the provider gets. */
  constructor(readonly env: Env) {
    this.#url = new URL(env.PROXMOX_VE_ENDPOINT ?? "");
  }

  async logIn(): Promise<void> {
    const { PROXMOX_VE_API_TOKEN: token, PROXMOX_VE_USERNAME: user, PROXMOX_VE_PASSWORD: password } = this.env;
    if (token) {
      this.#login = [`Authorization: PVEAPIToken=${token.trim().replace(/^PVEAPIToken=/, "")}`];
      return;
    }
    if (!user || !password)
      throw new Error("Set PROXMOX_VE_API_TOKEN, or PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD.");
    const username = user.includes("@") ? user : `${user}@pam`;
    const { ticket, CSRFPreventionToken, NeedTFA } = await this.call("POST", "/access/ticket", { username, password });
    if (NeedTFA) throw new Error(`${username} has a second factor. Use an API token.`);
    this.#login = [
      `Cookie: PVEAuthCookie=${encodeURIComponent(ticket)}`,
      `CSRFPreventionToken: ${CSRFPreventionToken}`,
    ];
  }

  get(path: string, params: Params = {}): Promise<Json> {
    return this.call("GET", path, params);
  }

  /** HTTP/1.0, whose reply is never chunked. */
  async call(method: string, path: string, params: Params = {}): Promise<Json> {
    const form = `${new URLSearchParams(Object.entries(params).map(([key, value]): [string, string] => [key, `${value}`]))}`;
    const [query, body] = method === "POST" || method === "PUT" ? ["", form] : [form && `?${form}`, ""];
    const head = [
      `${method} ${this.#url.pathname}api2/json${path}${query} HTTP/1.0`,
      `Host: ${this.#url.host}`,
      ...this.#login,
      ...(body ? ["Content-Type: application/x-www-form-urlencoded", `Content-Length: ${body.length}`] : []),
    ];
    const socket = await this.#connect();
    socket.write(`${head.join("\r\n")}\r\n\r\n${body}`);
    const reply = await replyFrom(socket);
    const status = /^HTTP\S+ (.*)/.exec(reply)?.[1] ?? "no reply";
    const content = reply.slice(reply.indexOf("\r\n\r\n") + 4);
    if (!status.startsWith("200")) throw new Error(`${method} ${path}: ${status} ${content.slice(0, 300)}`.trim());
    return JSON.parse(content).data;
  }

  /** Makes a call, and waits for the task that it may start. */
  async perform(method: string, path: string, params: Params = {}): Promise<void> {
    const upid = await this.call(method, path, params);
    if (!`${upid}`.startsWith("UPID:")) return;
    const statusPath = `/nodes/${upid.split(":")[1]}/tasks/${encodeURIComponent(upid)}/status`;
    const { exitstatus } = await until(`the task of ${method} ${path}`, async () => {
      const task = await this.get(statusPath);
      return task.status === "stopped" && task;
    });
    if (!/^(OK|WARNINGS)/.test(exitstatus)) throw new Error(`${method} ${path}: ${exitstatus}`);
  }

  /** Nothing is sent before the server is trusted. */
  async #connect(): Promise<TLSSocket> {
    const { PROXMOX_VE_FINGERPRINT: pinned, PROXMOX_VE_CA_FILE: caFile, PROXMOX_VE_INSECURE: insecure } = this.env;
    const host = this.#url.hostname.replace(/^\[|\]$/g, "");
    const socket = connect({
      host,
      port: Number(this.#url.port || 443),
      servername: isIP(host) ? undefined : host,
      ca: caFile ? readFileSync(caFile) : undefined,
      rejectUnauthorized: false,
    });
    socket.setTimeout(SILENCE_MS, () => socket.destroy(new Error(`${this.#url.host} does not answer.`)));
    await once(socket, "secureConnect");
    const shown = socket.getPeerCertificate().fingerprint256;
    const anyone = !caFile && /^(1|t|true|yes|on)$/i.test(insecure?.trim() ?? "");
    if (pinned ? pinned.split(",").map(hexOf).includes(hexOf(shown)) : socket.authorized || anyone) return socket;
    socket.destroy();
    throw new Error(`The certificate of ${this.#url.host} is not trusted. If it is right, add --fingerprint ${shown}`);
  }
}

/** Reads to the end of the announced length, or else of the connection. */
async function replyFrom(socket: TLSSocket): Promise<string> {
  let reply = Buffer.alloc(0);
  for await (const chunk of socket) {
    reply = Buffer.concat([reply, chunk]);
    const start = reply.indexOf("\r\n\r\n") + 4;
    const length = /^content-length: *(\d+)/im.exec(reply.toString("latin1", 0, start))?.[1];
    if (length && reply.length >= start + Number(length)) break;
  }
  return reply.toString();
}

/** Asks, ever more slowly, until the answer is not false. */
export async function until<T>(what: string, ask: () => Promise<T | false>): Promise<T> {
  const deadline = Date.now() + TASK_MS;
  for (let pause = 20; Date.now() < deadline; pause = Math.min(pause * 2, 2000)) {
    const answer = await ask();
    if (answer !== false) return answer;
    await sleep(pause);
  }
  throw new Error(`Gave up waiting for ${what}.`);
}
