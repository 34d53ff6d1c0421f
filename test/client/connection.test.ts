import { writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { apiPath } from "../../src/pve/api.ts";
import type { Values } from "../../src/schema/values.ts";
import { identityFor } from "../../src/simulator/http/certificate.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { calls, connect, connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";
import { deadEndpoint, httpProxy, secureServer, socksProxy, website } from "../support/servers.ts";

const OK = '{"data":1}';
const portOf = (endpoint: string) => Number(new URL(endpoint).port);

async function served(handle: RequestListener, config: Values = {}) {
  const server = await secureServer(handle);
  const { endpoint, fingerprint } = server;
  return { server, ...connect({ endpoint, fingerprint, api_token: "a@pve!t=secret", ...config }) };
}

describe("the certificate", () => {
  it("is refused by default, with its fingerprint and how to trust it, before any secret is sent", async () => {
    const sim = await simulator();
    const error = await connectTo(sim, { fingerprint: null }).api.get("/version").catch(String);
    expect(error).toContain(`set fingerprint = "${sim.fingerprint}", or set ca_file`);
    expect(sim.requests).toEqual([]);
  });

  it("is trusted by a pin in any spelling, by ca_file, or blindly", async () => {
    const sim = await simulator();
    const file = join(scratchFolder(), "ca.pem");
    writeFileSync(file, `\uFEFF${sim.certificate.replaceAll("\n", "\r\n")}`);
    const ways = [
      { fingerprint: `sha256 Fingerprint=${sim.fingerprint.toLowerCase()}\n` },
      { fingerprint: `${"0".repeat(64)}, ${sim.fingerprint.replaceAll(":", "")}` },
      { ca_file: file },
      { ca_file: sim.certificate },
      { ca_file: sim.certificate.replace(/\r?\n/g, "\r") },
      { insecure: true },
    ];
    for (const way of ways) await connectTo(sim, { fingerprint: null, ...way }).api.get("/version");
    expect(sim.requests).toHaveLength(ways.length);
  });

  it("is refused for another pin, authority or name, even beside insecure", async () => {
    const [sim, other] = [await simulator(), await identityFor("other.test")];
    const proxy = await socksProxy(portOf(sim.endpoint));
    const get = (config: Values) => connectTo(sim, { fingerprint: null, ...config }).api.get("/version");
    const renamed = { endpoint: "pve.test:8006", pm_proxy_server: `socks5://${proxy.address}` };

    await expect(get({ fingerprint: other.fingerprint, insecure: true })).rejects.toThrow(`Found ${sim.fingerprint}`);
    await expect(get({ ca_file: other.cert })).rejects.toThrow("is not trusted");
    await expect(get({ ca_file: sim.certificate, ...renamed })).rejects.toThrow("and not for pve.test");
    expect(sim.requests).toEqual([]);
  });

  it("needs a TLS version of min_tls or later", async () => {
    const { endpoint } = await secureServer((_, reply) => reply.end(OK), { maxVersion: "TLSv1.2" });
    const config = { endpoint, insecure: true, api_token: "a@pve!t=s" };
    expect(await connect(config).api.get("/")).toBe(1);
    await expect(connect({ ...config, min_tls: "1.3" }).api.get("/")).rejects.toThrow("below min_tls");
  });
});

describe("connections", () => {
  it("are kept for reads, and resumed for each write", async () => {
    const { server, api } = await served((_, reply) => reply.end(OK));
    for (let count = 0; count < 5; count++) await api.get("/");
    await api.write("PUT", "/");
    await api.write("PUT", "/");
    expect(server.resumed).toEqual([false, true, true]);
  });

  it("are closed by the client once they are idle", async () => {
    let closed = false;
    const server = await secureServer(
      ({ socket }, reply) => {
        socket.on("close", () => {
          closed = true;
        });
        reply.writeHead(200, { connection: "Keep-Alive" }).end(OK);
      },
      { keepAliveTimeout: 0 },
    );
    await connect({ endpoint: server.endpoint, insecure: true, api_token: "a@pve!t=s" }).api.get("/");
    await vi.waitUntil(() => closed, { timeout: 60_000 });
  });

  it.each([
    ["/nodes/a/qemu", {}, 6],
    ["/nodes/a/qemu", { requests_per_node: 3 }, 3],
    ["/nodes/a/qemu/100/agent/info", {}, 2],
  ])("to %s with %j are at most %i, and hold up no other node", async (path, config, width) => {
    const held: (() => void)[] = [];
    const { api } = await served(({ url }, reply) => {
      if (url?.includes("/nodes/a/")) held.push(() => reply.end(OK));
      else reply.end(OK);
    }, config);

    const all = Promise.all(Array.from({ length: width * 2 }, () => api.get(path)));
    for (let wave = 0; wave < 2; wave++) {
      await vi.waitUntil(() => held.length >= width, { timeout: 60_000, interval: 5 });
      await api.get("/nodes/b/qemu");
      expect(held).toHaveLength(width);
      for (const release of held.splice(0)) release();
    }
    await all;
  });

  it("go through a proxy, with its login and the user's headers", async () => {
    const server = await secureServer(({ headers }, reply) => reply.end(JSON.stringify({ data: headers })));
    const proxy = await httpProxy(portOf(server.endpoint));
    const config = { endpoint: "pve.test:8006", insecure: true, api_token: "a@pve!t=s", pm_http_headers: "X-Key,1" };

    const headers = await connect(config, { HTTPS_PROXY: `http://me:p%40@${proxy.address}` }).api.get("/");

    expect(headers).toMatchObject({ host: "pve.test:8006", "x-key": "1", authorization: "PVEAPIToken=a@pve!t=s" });
    expect(proxy.asked).toEqual([`pve.test:8006 Basic ${btoa("me:p@")}`]);
  });
});

describe("several endpoints", () => {
  it("pass over a dead one once", async () => {
    const [sim, dead] = [await simulator(), await deadEndpoint()];
    const { api } = connectTo(sim, { endpoint: null, endpoints: [dead.endpoint, sim.endpoint] });
    await api.write("POST", "/pools", { poolid: "a" });
    await api.get("/pools");
    expect([dead.connections, calls(sim)]).toEqual([1, ["POST /pools", "GET /pools"]]);
  });

  it("fail over mid-run with the same ticket", async () => {
    const sim = await simulator();
    const endpoints = [sim.endpoint, await sim.endpointOf("pve2")];
    const login = { api_token: null, username: "root@pam", password: sim.password };
    const { api } = connectTo(sim, { endpoint: null, endpoints, ...login });
    await api.get("/version");
    sim.faults.setOnline("pve", false);

    await api.get("/nodes");
    await api.write("POST", "/pools", { poolid: "a" });

    expect(calls(sim)).toEqual(["POST /access/ticket", "GET /version", "GET /nodes", "POST /pools"]);
  });

  it("are all named when none answers", async () => {
    const [dead, site] = [await deadEndpoint(), await website({})];
    const page = await secureServer((_, reply) => reply.end("<html>"));
    const endpoints = [dead.endpoint, site.url.replace("http", "https"), page.endpoint];

    const error = await connect({ endpoints, insecure: true, api_token: "a@pve!t=s" }).api.get("/").catch(String);

    expect(error).toMatch(/was closed\n.*does not speak TLS\n.*not JSON from the Proxmox VE API\nCheck endpoints/);
  });
});

describe("replies", () => {
  const gzip = { "content-encoding": "gzip" };

  it("are asked for compressed", async () => {
    const { api } = await served(({ headers }, reply) =>
      reply.writeHead(200, gzip).end(gzipSync(JSON.stringify({ data: `${headers["accept-encoding"]} é` }))),
    );
    expect(await api.get("/")).toBe("gzip é");
  });

  it.each<[string, RequestListener, string]>([
    ["declared huge", (_, r) => r.writeHead(200, { "content-length": 2 ** 40 }).write("{"), "the limit is 32 MiB"],
    ["huge", (_, r) => r.write(Buffer.alloc(33 * 2 ** 20)), "the limit is 32 MiB"],
    [
      "huge once unpacked",
      (_, r) => r.writeHead(200, gzip).end(gzipSync(Buffer.alloc(2 ** 26))),
      "the limit is 32 MiB",
    ],
    ["cut off", (_, r) => r.writeHead(200, { "content-length": 9 }).write("{", () => r.destroy()), "truncated after 1"],
    ["badly packed", (_, r) => r.writeHead(200, gzip).end("{"), "truncated or damaged"],
    ["not JSON", (_, r) => r.end("<html>"), "not the JSON that Proxmox VE sends"],
  ])("that are %s give a clear error, and leave a write in doubt", async (_, handle, expected) => {
    const { api } = await served(handle);
    const error = await api.write("POST", "/pools").catch((thrown) => thrown);
    expect(error).toMatchObject({ message: expect.stringContaining(expected), facts: { ambiguous: true } });
  });

  it("never echo a secret into an error", async () => {
    const { api } = await served((request, reply) => {
      const message = `bad ${request.headers.authorization}`;
      reply.writeHead(400).end(JSON.stringify({ data: null, message, errors: { password: "marker-1 is weak" } }));
    });
    const error = await api.write("PUT", "/", { password: "marker-1" }).catch(String);
    expect(error).toContain("bad PVEAPIToken=a@pve!t=(sensitive)\npassword: (sensitive) is weak");
  });
});

describe("user text", () => {
  it("adds no segment, query or parameter", async () => {
    const { api } = await served(({ url }, reply) => reply.end(JSON.stringify({ data: url })));
    const marks = fc.constantFrom(..."./\\?#&=%+ \r\n\0a2é😀", "..", "%2F");
    for (const text of [".", "..", ...fc.sample(fc.string({ unit: marks, minLength: 1 }), { seed: 1, numRuns: 200 })]) {
      const [path = "", query] = (await api.get<string>(apiPath`/storage/a/content/${text}`, { a: text })).split("?");
      expect(path.split("/").map(decodeURIComponent)).toEqual(["", "api2", "json", "storage", "a", "content", text]);
      expect([...new URLSearchParams(query)]).toEqual([["a", text]]);
    }
  });

  it("reaches no other object on a server that decodes the path before it splits it", async () => {
    const sim = await simulator();
    const { api } = connectTo(sim);
    const remove = async (id: string) => api.write("DELETE", apiPath`/access/users/${id}`);

    for (const id of ["a@pve/token/tt", "a@pve/", ""])
      await expect(remove(id)).rejects.toMatchObject({ code: "invalid" });

    expect(sim.requests).toEqual([]);
  });

  it("is refused before it is sent when it is too large", async () => {
    const sim = await simulator();
    const { api } = connectTo(sim);
    await expect(api.write("POST", "/pools", { comment: "a".repeat(2 ** 20) })).rejects.toThrow("Shorten comment");
    expect(sim.requests).toEqual([]);
  });
});
