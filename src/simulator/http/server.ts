import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { isIPv6 } from "node:net";
import type { Duplex } from "node:stream";
import { gzipSync } from "node:zlib";
import type { Identity } from "./certificate.ts";
import type { Answer } from "./exchange.ts";

const IDLE_MS = 5000;
const REQUESTS_PER_CONNECTION = 100;
const COMPRESS_ABOVE = 1024;

export interface Listener {
  readonly endpoint: string;
  close(): Promise<void>;
}

function send(request: IncomingMessage, response: ServerResponse, answer: Answer, last: boolean): void {
  if (answer.cut === "before") return void request.socket.destroy();
  const compress = answer.body.length > COMPRESS_ABOVE && /\bgzip\b/.test(String(request.headers["accept-encoding"]));
  const body = compress ? gzipSync(answer.body, { level: 1 }) : Buffer.from(answer.body);
  const reason = Buffer.from(answer.reason)
    .toString("latin1")
    .replace(/[^\t\x20-\x7e\x80-\xff]/g, " ");
  response.writeHead(answer.status, reason, {
    "Cache-Control": "max-age=0",
    Connection: last || answer.close || answer.status >= 400 ? "close" : "Keep-Alive",
    "Content-Length": body.length,
    Pragma: "no-cache",
    Server: "pve-api-daemon/3.0",
    ...(answer.json ? { "Content-Type": "application/json;charset=UTF-8" } : {}),
    ...(compress ? { "Content-Encoding": "gzip" } : {}),
  });
  if (answer.cut === "within") response.write(body.subarray(0, body.length >> 1), () => request.socket.destroy());
  else response.end(body);
}

/** Serves HTTPS with the connection habits of pveproxy. `respond` must not reject. */
export async function listen(
  identity: Identity,
  host: string,
  port: number,
  respond: (request: IncomingMessage) => Promise<Answer>,
): Promise<Listener> {
  const served = new WeakMap<object, number>();
  const sockets = new Set<Duplex>();
  const options = {
    cert: identity.cert,
    key: identity.key,
    keepAliveTimeout: IDLE_MS,
    requestTimeout: 0,
    maxHeaderSize: 8192,
  };
  const server = createServer(options, (request, response) => {
    const count = (served.get(request.socket) ?? 0) + 1;
    served.set(request.socket, count);
    respond(request)
      .then((answer) => send(request, response, answer, count >= REQUESTS_PER_CONNECTION))
      .catch(() => request.socket.destroy());
  });
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, host), "listening");
  const address = server.address();
  return {
    endpoint: `https://${isIPv6(host) ? `[${host}]` : host}:${typeof address === "object" ? address?.port : port}/`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
        for (const socket of sockets) socket.destroy();
      }),
  };
}
