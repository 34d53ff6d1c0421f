import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { parseFault } from "../../src/simulator/control/fault-line.ts";
import { type Simulator, startSimulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { simulator } from "../support/cluster.ts";
import { cleanEnv, drover, executable, ROOT, start, succeed, writeFiles } from "../support/programs.ts";
import { tokenRequest } from "../support/sim-http.ts";

const EXAMPLE = readFileSync(join(ROOT, "examples/simulator/cluster.yaml"), "utf8");

function saved(content: string | Uint8Array) {
  const folder = scratchFolder();
  writeFiles(folder, { "cluster.yaml": content });
  return join(folder, "cluster.yaml");
}

async function guestsOf(sim: Simulator) {
  const rows = await sim.call<Record<string, unknown>[]>("GET", "/cluster/resources?type=vm");
  return rows.map(({ id, name, node, status }) => `${id} ${name} ${node} ${status}`).sort();
}

describe("a cluster file", () => {
  const crlf = EXAMPLE.replaceAll("\n", "\r\n");
  it.each([
    ["YAML", EXAMPLE],
    ["YAML with CRLF and a BOM", `\uFEFF${crlf}`],
    ["UTF-16", Buffer.from(`\uFEFF${crlf}`, "utf16le")],
    ["JSON with tabs and a BOM", `\uFEFF${JSON.stringify(parse(EXAMPLE), null, "\t")}`],
    ["other spellings", `---\n${EXAMPLE}---\n`.replace("16G", "16 GiB").replace("true", "yes").replace("POST", "post")],
  ])("is read from %s", async (_, content) => {
    const sim = await simulator({ cluster: saved(content) });
    expect(await guestsOf(sim)).toEqual([
      "lxc/200 dns pve4 stopped",
      "qemu/100 web-100 pve running",
      "qemu/101 web-101 pve running",
      "qemu/102 web-102 pve running",
      "qemu/9000 debian pve stopped",
    ]);
    expect(await sim.call("GET", "/nodes")).toContainEqual(expect.objectContaining({ node: "pve4", maxmem: 2 ** 34 }));
    expect((await tokenRequest(sim, "POST", "/nodes/pve/qemu/9000/clone", { newid: 300 })).status).toBe(595);
  });

  it("keeps the spelling of texts that look like numbers", async () => {
    const setup = "setup: [{ method: POST, path: /pools, params: { poolid: a, comment: 1.10 } }]";
    const sim = await simulator({ cluster: saved(`extends: bare\n${setup}`) });
    expect(await sim.call("GET", "/pools")).toEqual([{ poolid: "a", comment: "1.10" }]);
  });

  it("has settings, which yield to those that the simulator is started with", async () => {
    const cluster = saved("extends: bare\npve: 8");
    const release = async (sim: Simulator) => (await sim.call<{ release: string }>("GET", "/version")).release[0];
    expect(await release(await simulator({ cluster }))).toBe("8");
    expect(await release(await simulator({ cluster, pve: 9 }))).toBe("9");
  });

  it.each([
    ["    cpus: 4", "    cpu: 4", /:7: nodes\[0\]\.cpu: unknown key; did you mean cpus\?/],
    ["cpus: 4", "cpus: many", /:7: nodes\[0\]\.cpus: expected a whole number .* found "many"/],
    ["16G", "16384", /:8: nodes\[0\]\.memory: expected a size with its unit/],
    ["    type: zfspool\n", "", /:12: storages\[0\]: type is missing/],
    ["[pve4]", "[pve5]", /:15: storages\[0\]\.nodes: no such cluster node 'pve5'/],
    ["poolid: web", "poolid: a b", /:21: setup\[0\]\.params\.poolid: invalid format/],
    ["agent: 1", "agnet: 1", /:30: guests\[0\]\.config\.agnet: property is not defined/],
    ["vmid: 200", "vmid: 101", /:33: guests\[1\]: .*101 already exists/],
    ["node: pve4", "node: pve5", /:35: guests\[1\]\.node: no such cluster node 'pve5'/],
    ["agent: dead", "agent: gone", /:42: behaviours\.web-102\.agent: expected one of ready, late, dead/],
    ['"*/clone"', "*/clone", /:47: a text that starts with \* needs quotes/],
    ["timeScale: 0.1", "extends: bare", /:3: extends is given twice/],
    ["    cpus: 4", "\tcpus: 4", /:7: Tabs are not allowed/],
    [EXAMPLE, "", /:1: the file describes nothing/],
    [EXAMPLE, "name: empty", /:1: nodes: a cluster needs a node/],
  ])("is refused with its line and key (%#)", async (right, wrong, message) => {
    const content = `\uFEFF${EXAMPLE.replace(right, wrong).replaceAll("\n", "\r\n")}`;
    await expect(startSimulator({ cluster: saved(content) })).rejects.toThrow(message);
  });
});

describe("a fault in one line", () => {
  it("has the keys of one in a file", () => {
    expect(parseFault(`task-error post */clone message="no space left" times=always params.newid=101`)).toEqual({
      kind: "task-error",
      method: "POST",
      path: "*/clone",
      message: "no space left",
      times: Infinity,
      params: { newid: "101" },
    });
    expect(parseFault("held-lock lock.storage=local ms=5")).toEqual({
      kind: "held-lock",
      lock: { storage: "local" },
      ms: 5,
    });
  });
});

describe("drover sim", () => {
  async function serve(...args: string[]) {
    const running = start(await executable(), ["sim", ...args], { env: cleanEnv() });
    return { ...running, output: await running.printed(/\n$/) };
  }

  it("prints its login as JSON, plays its faults, logs without secrets, and ends when signalled", async () => {
    const log = join(scratchFolder(), "requests.log");
    const options = ["--json", "--cluster", "bare", "--pve", "8", "--time-scale", "0.01", "--log", log];
    const { output, interrupt, exit } = await serve(...options, "--fault", "595 GET /version");
    const sim = JSON.parse(output);
    expect(sim).toEqual({
      endpoint: expect.stringMatching(/^https:\/\/127\.0\.0\.1:\d+\/$/),
      token: expect.stringMatching(/^root@pam!\w+=/),
      password: expect.any(String),
    });
    expect((await tokenRequest(sim, "GET", "/version")).status).toBe(595);
    expect((await tokenRequest(sim, "GET", "/version")).body.data.release).toMatch(/^8/);
    await tokenRequest(sim, "POST", "/access/ticket", { username: "root@pam", password: sim.password });

    const taken = await drover(["sim", "--port", new URL(sim.endpoint).port]);
    expect(taken).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/Cannot listen on port/) });
    interrupt("SIGTERM");
    expect(await exit).toEqual({ code: 0, stdout: output, stderr: "" });
    const lines = readFileSync(log, "utf8").trim().split("\n");
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { method: "GET", path: "/version", status: 595, user: "root@pam!test" },
      { status: 200 },
      { path: "/access/ticket", status: 200, params: { username: "root@pam", password: "(hidden)" } },
    ]);
  });

  it("prints exports that a shell can read", async () => {
    const { output } = await serve();
    const script = `${output}\necho "$PROXMOX_VE_ENDPOINT $PROXMOX_VE_API_TOKEN $PROXMOX_VE_INSECURE"`;
    const [endpoint = "", token = "", insecure] = (await succeed("sh", ["-c", script])).trim().split(" ");
    expect(insecure).toBe("true");
    expect((await tokenRequest({ endpoint, token }, "GET", "/nodes")).body.data).toHaveLength(3);
  });

  it.each([
    [["--pve", "7"], 2, /one of 8, 9/],
    [["--fault", "594"], 2, /kind: expected one of 595/],
    [["--cluster", "labb"], 1, /^Error: labb: no such file or directory\nA cluster is lab, bare, or/],
  ])("refuses %j", async (args, code, message) => {
    expect(await drover(["sim", ...args])).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(message) });
  });
});
