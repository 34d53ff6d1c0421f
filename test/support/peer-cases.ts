// Runs a recorded case of a peer both ways, through the engine that it was recorded with:
//
//   describePeerCase("bpg-vm-blank", { differences: { "/nodes/pve/qemu/2001/config boot*": "The reason." } });
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { beforeEach, describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { cleanUp } from "./cleanup.ts";
import { clusterFor } from "./cluster.ts";
import { engineOf, type Workspace } from "./engine.ts";
import { type Differences, hasPeers, matches, PEERS, readPeerFile } from "./peer-schema.ts";
import { needTool } from "./programs.ts";
import { meaningDifferences } from "./server-meaning.ts";
import { rawRequest } from "./sim-http.ts";

type Json = ReturnType<typeof JSON.parse>;
type Work = Workspace & { readonly sim: Simulator };

export interface PeerCase {
  /** Where our server deliberately means something else, with reasons. Keys are `<GET path> <fact>`; `*` is anything. */
  readonly differences?: Differences;
  /** What we deliberately plan from the peer's state, by address. Applying it must still write nothing. */
  readonly takeover?: Readonly<Record<string, string>>;
  /** The takeover is tried with the other engine too; with `throughout`, so is the configuration. */
  readonly bothEngines?: boolean | "throughout";
  /** Runs once the server and the folder are ready, before the engine does. */
  prepare?(work: Work): unknown;
  /** Further checks, after our apply and after the takeover. */
  applied?(work: Work): unknown;
  tookOver?(work: Work): unknown;
}

/** The web server in the recordings. Each test has its own in its place. */
const RECORDED_SITE = "http://127.0.0.1:8080";

/** The recorded cluster, before the files that the recordings added to it. */
const CLUSTER = {
  extends: "bare",
  storages: [
    { id: "local", type: "dir", content: "iso,vztmpl,import,snippets,backup", options: { path: "/var/lib/vz" } },
  ],
} as const;

async function startSite(): Promise<string> {
  const server = createServer(({ url = "" }, reply) =>
    reply.end(Buffer.alloc(url.includes("zero.") ? 2 ** 20 : 1_067_443)),
  );
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  cleanUp(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A workspace with the case's configuration, on a server where its set-up calls have been made. */
async function open(name: string, tool: "tofu" | "terraform") {
  const [work, site] = await Promise.all([engineOf(tool).workspace({ cluster: CLUSTER }), startSite()]);
  const files = readdirSync(`${PEERS}cases/${name}`);
  const text = (file: string) => readFileSync(`${PEERS}cases/${name}/${file}`, "utf8").replaceAll(RECORDED_SITE, site);
  const json = (file: string): Json => JSON.parse(text(file));
  const assets = files.filter((file) => !/\.(tf|json|tfstate)$/.test(file));
  work.write({
    ...Object.fromEntries(assets.map((file) => [file, readFileSync(`${PEERS}cases/${name}/${file}`)])),
    "main.tf": text("main.tf").replace(/"(bpg|telmate)\/proxmox"/, '"drover.local/drover/proxmox"'),
  });
  for (const { method, path, params } of json("setup.json")) await work.sim.call(method, path, params);
  return { work, json, states: files.filter((file) => file.endsWith(".tfstate")) };
}

/** The log does not hold what was uploaded, so each recorded file that is missing is made at its recorded size. */
async function uploadMissing(sim: Simulator, path: string, server: Json) {
  const listing = path.replace(/upload$/, "content");
  const present = (await sim.call<Json[]>("GET", listing)).map(({ volid }) => volid);
  for (const { volid, content, size } of server[listing].filter(({ volid }: Json) => !present.includes(volid))) {
    const form = new FormData();
    form.set("content", content);
    form.set("filename", new Blob([Buffer.alloc(size)]), volid.split("/").at(-1));
    const encoded = new Response(form);
    const headers = {
      Authorization: `PVEAPIToken=${sim.token}`,
      "Content-Type": encoded.headers.get("content-type") ?? "",
    };
    expect(
      (await rawRequest(sim, "POST", path, { headers, body: Buffer.from(await encoded.arrayBuffer()) })).status,
    ).toBe(200);
  }
  await sim.settle();
}

/** Gives each guest the MACs and UUIDs that the recorded server happened to draw, since the peer's state holds them. */
async function matchIdentities(sim: Simulator, server: Json) {
  for (const path of Object.keys(server).filter((each) => /\/(qemu|lxc)\/\d+\/config$/.test(each))) {
    const drawn = Object.entries(server[path]).filter(([key]) => /^(net\d+|smbios1|vmgenid)$/.test(key));
    if (drawn.length > 0) await sim.call("PUT", path, Object.fromEntries(drawn));
  }
}

/** Leaves the server as the peer did. Guests start last, so that nothing is left pending. */
async function replay(sim: Simulator, requests: Json[], server: Json) {
  const writes = requests.filter(({ method, status }) => method !== "GET" && !status);
  const isStart = ({ path }: Json) => path.endsWith("/status/start");
  for (const { method, path, params } of writes.filter((each) => !isStart(each))) {
    await (path.endsWith("/upload") ? uploadMissing(sim, path, server) : sim.call(method, path, params));
  }
  await matchIdentities(sim, server);
  for (const { method, path, params } of writes.filter(isStart)) await sim.call(method, path, params);
  await sim.settle();
}

async function expectSameServer(sim: Simulator, server: Json, deliberate: Differences) {
  await sim.settle();
  const found: string[] = [];
  // What an agent says was invented on both sides.
  for (const path of Object.keys(server).filter((each) => !each.includes("/agent/"))) {
    const differences = meaningDifferences(path, server[path], await sim.call("GET", path));
    found.push(...differences.map(({ fact, detail }) => `${path} ${fact} (${detail})`));
  }
  const explains = (pattern: string, line: string) => matches(`${pattern} (ours *`, line);
  const patterns = Object.keys(deliberate);
  expect(found.filter((line) => !patterns.some((pattern) => explains(pattern, line)))).toEqual([]);
  expect(
    patterns.filter((pattern) => !found.some((line) => explains(pattern, line))),
    "needless differences",
  ).toEqual([]);
}

/** A workspace whose server and state are as the peer left them, with no configuration. */
export async function leftByPeer(name: string, tool: "tofu" | "terraform") {
  const { work, json } = await open(name, tool);
  await replay(work.sim, json("requests.json").apply ?? [], json("server.json"));
  work.seedState(json("terraform.tfstate"));
  work.write("");
  work.sim.requests.length = 0;
  return work;
}

/** A server as a case's peer left it, with the case's files. It needs no engine. */
export async function asThePeerLeftIt(name: string) {
  const [{ sim, env }, site] = await Promise.all([clusterFor({ cluster: CLUSTER }), startSite()]);
  const text = (file: string) => readFileSync(`${PEERS}cases/${name}/${file}`, "utf8").replaceAll(RECORDED_SITE, site);
  const json = (file: string): Json => JSON.parse(text(file));
  for (const { method, path, params } of json("setup.json")) await sim.call(method, path, params);
  await replay(sim, json("requests.json").apply ?? [], json("server.json"));
  sim.requests.length = 0;
  return { sim, env, text, json };
}

export function describePeerCase(name: string, spec: PeerCase = {}) {
  const about = hasPeers ? readPeerFile(`cases/${name}/case.json`) : {};
  const tool = about.engine?.startsWith("terraform") ? "terraform" : "tofu";

  describe.skipIf(!hasPeers)(`the case ${name} (${tool})`, () => {
    beforeEach(async (context) => void (await needTool(tool, context)));

    const engines = spec.bothEngines ? (["tofu", "terraform"] as const) : ([tool] as const);
    const creators = engines.filter((engine) => engine === tool || spec.bothEngines === "throughout");
    it.for(creators)("gives a server that means the same as the peer's (%s)", async (engine, context) => {
      await needTool(engine, context);
      const { work, json } = await open(name, engine);
      await spec.prepare?.(work);
      for (const [address, id] of Object.entries<string>(about.import ?? {})) await work.import(address, id);
      await work.apply();
      await expectSameServer(work.sim, json("server.json"), spec.differences ?? {});
      await spec.applied?.(work);
      await work.expectEmptyPlan();
    });

    it.for(engines)("takes over the peer's state with no write, and can destroy it (%s)", async (engine, context) => {
      await needTool(engine, context);
      const { work, json, states } = await open(name, engine);
      await replay(work.sim, json("requests.json").apply ?? [], json("server.json"));
      await spec.prepare?.(work);
      work.sim.requests.length = 0;
      for (const state of states) {
        work.seedState(json(state));
        if (spec.takeover) expect((await work.apply()).actions).toEqual(spec.takeover);
        await work.expectEmptyPlan();
      }
      expect(work.sim.requests.filter(({ method }) => method !== "GET")).toEqual([]);
      await spec.tookOver?.(work);
      await work.destroy();
      expect(work.state().resources).toEqual([]);
    });
  });
}
