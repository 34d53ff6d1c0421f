// Small servers on loopback that stand where a web site or a proxy would. Each stops with the test.
import { once } from "node:events";
import { createServer as httpServer, type RequestListener } from "node:http";
import { createServer as httpsServer, type ServerOptions } from "node:https";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { identityFor } from "../../src/simulator/http/certificate.ts";
import { cleanUp } from "./cleanup.ts";

/** Gives the port. */
export async function listen(server: Server) {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** An HTTPS server with the simulator's certificate. It notes, for each connection, whether it resumed a session. */
export async function secureServer(handle: RequestListener, options: ServerOptions = {}) {
  const { cert, key, fingerprint } = await identityFor("127.0.0.1");
  const resumed: boolean[] = [];
  const server = httpsServer({ cert, key, ...options }, handle);
  server.on("secureConnection", (socket) => resumed.push(socket.isSessionReused()));
  return { endpoint: `https://127.0.0.1:${await listen(server)}/`, fingerprint, resumed };
}

/** A web site. Change `files` freely; a text in place of bytes is where to redirect. */
export async function website(files: Record<string, Uint8Array | string>) {
  const hits: string[] = [];
  const server = httpServer(({ method, url = "", headers }, reply) => {
    const file = files[url.slice(1).replace(/\?.*/, "")];
    hits.push(`${headers["user-agent"] === "drover" ? "client" : "node"} ${method} ${url}`);
    if (typeof file === "string") reply.writeHead(302, { location: file }).end();
    else reply.writeHead(file ? 200 : 404, { "content-length": file?.length ?? 0 }).end(file);
  });
  return { url: `http://127.0.0.1:${await listen(server)}`, files, hits };
}

function join(client: Socket, port: number) {
  const onward = connect(port, "127.0.0.1").on("error", () => client.destroy());
  client.on("close", () => onward.destroy()).pipe(onward);
  onward.pipe(client);
}

/** A SOCKS5 proxy that notes where it is asked to go, and always goes to one port on loopback. */
export async function socksProxy(target: number, login?: { user: string; password: string }) {
  const asked: string[] = [];
  const greet = async (client: Socket) => {
    const next = async (): Promise<Buffer> => (await once(client, "data"))[0];
    await next();
    client.write(Buffer.of(5, login ? 2 : 0));
    if (login) {
      const fields = [login.user, login.password].flatMap((text) => [Buffer.of(text.length), Buffer.from(text)]);
      if (!(await next()).equals(Buffer.concat([Buffer.of(1), ...fields]))) return void client.end(Buffer.of(1, 1));
      client.write(Buffer.of(1, 0));
    }
    const wish = await next();
    const host = wish[3] === 1 ? wish.subarray(4, 8).join(".") : wish.subarray(5, -2).toString();
    asked.push(`${host}:${wish.readUInt16BE(wish.length - 2)}`);
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    join(client, target);
  };
  const port = await listen(createServer((client) => greet(client).catch(() => client.destroy())));
  return { address: `127.0.0.1:${port}`, asked };
}

/** The same as an HTTP proxy that tunnels. */
export async function httpProxy(target: number) {
  const asked: string[] = [];
  const server = httpServer().on("connect", ({ url, headers }, client: Socket) => {
    asked.push([url, headers["proxy-authorization"]].filter(Boolean).join(" "));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    join(client, target);
  });
  return { address: `127.0.0.1:${await listen(server)}`, asked };
}

/** An endpoint that closes each connection at once, as a node that is going down does. */
export async function deadEndpoint() {
  const dead = { connections: 0 };
  const port = await listen(createServer((socket) => socket.destroy()).on("connection", () => dead.connections++));
  return Object.assign(dead, { endpoint: `https://127.0.0.1:${port}/` });
}
