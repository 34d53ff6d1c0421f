import { once } from "node:events";
import { Agent, get } from "node:https";
import { connect } from "node:tls";
import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { areas } from "../../src/simulator/api/index.ts";
import { type Simulator, type SimulatorOptions, startSimulator } from "../../src/simulator/index.ts";
import { cleanUp } from "../support/cleanup.ts";
import { type RawRequest, rawRequest, tokenRequest } from "../support/sim-http.ts";

/** Unlike the usual one, it is not held to the API schema. */
async function unchecked(options: SimulatorOptions = {}) {
  const sim = await startSimulator({ timeScale: 0.001, ...options });
  cleanUp(sim.close);
  return sim;
}

async function send(sim: Simulator, text: string) {
  const socket = connect({ host: "127.0.0.1", port: Number(new URL(sim.endpoint).port), ca: sim.certificate });
  socket.on("error", () => {});
  await once(socket, "secureConnect");
  await new Promise((sent) => socket.write(text, sent));
  return socket;
}

const head = (sim: Simulator, line: string, ...headers: string[]) =>
  [`${line} HTTP/1.1`, "Host: pve", `Authorization: PVEAPIToken=${sim.token}`, ...headers, "", ""].join("\r\n");

describe("a malformed request", () => {
  const json = { "Content-Type": "application/json" };
  it.each<[string, string, RawRequest, number, RegExp]>([
    ["PATCH", "/version", {}, 501, /method 'PATCH' not available/],
    ["GET", "/nowhere", {}, 501, /Method 'GET \/nowhere' not implemented/],
    ["GET", "/%zz%00", {}, 501, /not implemented/],
    ["GET", "/version", { body: "a=1" }, 501, /Unexpected content for method 'GET'/],
    ["POST", "/pools", { body: "{", headers: json }, 500, /malformed JSON/],
    ["POST", "/pools", { body: "[]", headers: json }, 500, /Not a HASH/],
    ["POST", "/pools", { body: "a", headers: { "Transfer-Encoding": "chunked" } }, 501, /chunked/],
    ["POST", "/pools", { body: "a", headers: { "Content-Type": "text/plain" } }, 506, /not implemented/],
    ["POST", "/pools", { body: "poolid=a&constructor=1&__proto__=2" }, 400, /Parameter verification failed/],
    ["GET", "/version", { headers: { Authorization: "PVEAPIToken=" } }, 401, /./],
  ])("%s %s %j gets Proxmox's answer", async (method, path, { body, headers }, status, reason) => {
    const sim = await unchecked({ cluster: "bare" });
    const login = { Authorization: `PVEAPIToken=${sim.token}` };
    const reply = await rawRequest(sim, method, path, { body, headers: { ...login, ...headers } });
    expect(reply).toMatchObject({ status, reason: expect.stringMatching(reason) });
    expect(await sim.call("GET", "/pools")).toEqual([]);
  });

  it("that is no HTTP, or stops halfway, leaves the simulator serving", async () => {
    const sim = await unchecked({ cluster: "bare" });
    const garbage = await send(sim, "\x00 nonsense\r\n\r\n");
    expect(String(await once(garbage, "data"))).toMatch(/^HTTP\/1\.[01] 400 /);
    const upload = "POST /api2/json/nodes/pve/storage/local/upload";
    for (const [line, ...headers] of [
      ["POST /api2/json/pools"],
      [upload, "Content-Type: multipart/form-data; boundary=x"],
    ]) {
      const socket = await send(sim, `${head(sim, line ?? "", "Content-Length: 999", ...headers)}poolid=a`);
      await vi.waitFor(() => expect(sim.requests.splice(0)).toHaveLength(1), 60_000);
      socket.destroy();
    }
    expect((await tokenRequest(sim, "GET", "/pools")).body).toEqual({ data: [] });
  });

  it("finds no endpoint that fails with an error of JavaScript's", async () => {
    const sim = await unchecked();
    const known: Record<string, string> = { node: "pve", vmid: "9000", storage: "local" };
    const odd = fc.constantFrom("", "0", "1", "-1", "100", "a", "pve", "local:1", "=,", "constructor", "__proto__");
    const crashes: string[] = [];
    const routes = areas.flatMap((area) => area.routes).filter(({ path }) => !/download-url|query-url/.test(path));
    for (const [seed, { method, path, params }] of routes.entries()) {
      const names = Object.keys(params).filter((name) => !path.includes(`{${name}`));
      const given = fc.dictionary(fc.constantFrom("x", ...names), odd, { maxKeys: 3 });
      for (const [word, values] of fc.sample(fc.tuple(odd, given), { seed, numRuns: 6 })) {
        const target = path.replace(/\{([\w-]+)\*?\}/g, (_, name) => known[name] ?? encodeURIComponent(word || "x"));
        await sim.call(method, target, values).catch((error) => {
          const ours =
            !("status" in error) || /is not (a function|iterable)|Cannot (read|set) prop/.test(error.message);
          if (ours) crashes.push(`${method} ${target} ${JSON.stringify(values)}: ${error.message}`);
        });
      }
    }
    expect(crashes).toEqual([]);
  });
});

describe("an endpoint that is not simulated", () => {
  it.each(["POST /nodes/pve/qemu/9000/vncproxy", "GET /nodes/pve/syslog", "POST /nodes/pve/ceph/init"])(
    "%s is a 501",
    async (line) => {
      const [method = "", path = ""] = line.split(" ");
      expect(await tokenRequest(await unchecked(), method, path)).toMatchObject({ status: 501, body: { data: null } });
    },
  );
});

describe("the real profile", () => {
  it("closes the connection after a call to the privileged daemon", async () => {
    const after = async (profile: "fast" | "real", path: string) => {
      const sim = await unchecked({ profile });
      const options = {
        agent: new Agent({ keepAlive: true }),
        ca: sim.certificate,
        headers: { Authorization: `PVEAPIToken=${sim.token}` },
      };
      const [reply] = await once(get(`${sim.endpoint}api2/json/nodes/pve/qemu/9000/${path}`, options), "response");
      return reply.resume().headers.connection;
    };
    expect(await after("real", "status/current")).toBe("close");
    expect(await after("real", "config")).toBe("Keep-Alive");
    expect(await after("fast", "status/current")).toBe("Keep-Alive");
  });

  it("has three workers on a node, which calls keep busy though their clients have gone", async () => {
    // So slow that no lock times out: only the release below can free a worker.
    const sim = await unchecked({ profile: "real", timeScale: 10 });
    const release = sim.faults.holdLock({ name: "file-user_cfg" });
    const abandon = async (poolid: string) => {
      const socket = await send(sim, head(sim, `POST /api2/json/pools?poolid=${poolid}`));
      await vi.waitFor(() => expect(sim.requests.at(-1)?.params).toEqual({ poolid }), 60_000);
      socket.destroy();
    };
    await abandon("a");
    await abandon("b");
    expect((await tokenRequest(sim, "GET", "/cluster/status")).status).toBe(200);
    await abandon("c");

    let answered = false;
    const waiting = tokenRequest(sim, "GET", "/cluster/status").finally(() => {
      answered = true;
    });
    await vi.waitFor(() => expect(sim.requests.at(-1)?.path).toBe("/cluster/status"), 60_000);
    expect((await tokenRequest(sim, "GET", "/nodes/pve2/qemu")).status, "another node").toBe(200);
    expect((await tokenRequest(sim, "GET", "/nodes/pve/qemu/9000/config")).status, "the proxy's own").toBe(200);
    expect(answered).toBe(false);
    release();
    expect((await waiting).status).toBe(200);
    await vi.waitFor(async () => expect(await sim.call("GET", "/pools")).toHaveLength(3), 60_000);
  });
});
