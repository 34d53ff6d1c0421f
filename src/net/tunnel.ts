import { request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import querystring from "node:querystring";
import { authorityOf } from "./endpoint.ts";
import { onAbort } from "./timing.ts";

export interface Destination {
  readonly host: string;
  readonly port: number;
  /** `http://`, `https://` or `socks5://`, with any credentials. */
  readonly proxy?: URL;
}

/** Opens a TCP connection, directly or through a proxy. Aborting the signal destroys it. */
export async function dial({ host, port, proxy }: Destination, signal: AbortSignal): Promise<Socket> {
  if (!proxy) return reach(host, port, signal);
  const name = proxy.hostname.replace(/^\[|\]$/g, "");
  const [user, password] = [querystring.unescape(proxy.username), querystring.unescape(proxy.password)];
  try {
    if (proxy.protocol.startsWith("socks")) {
      const via = { host: name, port: Number(proxy.port || 1080), type: 5 as const, userId: user, password };
      const { SocksClient } = await import("socks");
      const existing_socket = await reach(via.host, via.port, signal);
      const made = SocksClient.createConnection({
        command: "connect",
        proxy: via,
        destination: { host, port },
        existing_socket,
      });
      return (await made).socket;
    }
    const secure = proxy.protocol === "https:";
    const plain = await reach(name, Number(proxy.port || (secure ? 443 : 80)), signal);
    const naming = isIP(name) ? { host: name } : { servername: name };
    const socket = secure ? (await import("node:tls")).connect({ socket: plain, ...naming }) : plain;
    return await tunnel(socket, authorityOf({ host, port }), user && `${user}:${password}`);
  } catch (error) {
    // The cause is left out, as the SOCKS library's errors carry the password.
    throw new Error(`the proxy ${proxy.host}: ${describeFault(error)}`);
  }
}

function reach(host: string, port: number, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const socket = connect({ host, port, noDelay: true }, () => resolve(socket)).on("error", reject);
    onAbort(signal, () => {
      reject(signal.reason);
      socket.destroy();
    });
  });
}

function tunnel(socket: Socket, target: string, credentials: string): Promise<Socket> {
  const login = credentials ? { "proxy-authorization": `Basic ${Buffer.from(credentials).toString("base64")}` } : {};
  const headers = { host: target, connection: "keep-alive", ...login };
  return new Promise((resolve, reject) => {
    request({ method: "CONNECT", path: target, headers, createConnection: () => socket })
      .on("connect", ({ statusCode, statusMessage }, opened: Socket) => {
        if (statusCode === 200) return resolve(opened);
        opened.destroy();
        reject(new Error(`it answered ${statusCode} ${statusMessage}`));
      })
      .on("error", reject)
      .end();
  });
}

const FAULTS: readonly (readonly [RegExp, string])[] = [
  [/ECONNREFUSED/, "the connection was refused"],
  [/ENOTFOUND|EAI_AGAIN|ESERVFAIL/, "the name does not resolve"],
  [/E(HOST|NET)UNREACH/, "there is no route to it"],
  [/ECONNRESET|EPIPE/, "the connection was closed"],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH/, "it does not speak TLS"],
  [/PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL/, "it offers only a TLS version below min_tls"],
];

/** A network failure in plain words, which are the same under Node and Bun. */
export function describeFault(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const text = `${"code" in error ? error.code : ""} ${error.message}`;
  return FAULTS.find(([pattern]) => pattern.test(text))?.[1] ?? error.message;
}
