/** Replays the recordings against the built `drover sim --cluster bare`, one after another as they were made. */
import { readdirSync } from "node:fs";
import { Agent } from "node:https";
import { setTimeout as delay } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { cleanUp } from "../support/cleanup.ts";
import { cleanEnv, executable, start } from "../support/programs.ts";
import { replay } from "../support/replay.ts";
import { RECORDINGS, TIME_SCALES, TWO_NODE_RECORDINGS } from "./recordings.ts";

const TIME_SCALE = 0.002;
/** Simulated time between two recordings, in which the job that follows a VM's stop gets done. */
const PAUSE_MS = 3000;

const SECOND_NODE = { name: "pve2", cpus: 2, memory: 25_273_532_416 };

const JOINING = ["cluster-create", "cluster-join"];

const simulators = new Map();

beforeAll(async () => {
  const agent = new Agent({ keepAlive: true });
  cleanUp(() => agent.destroy());
  for (const scale of new Set([TIME_SCALE, ...Object.values(TIME_SCALES)])) {
    const args = ["sim", "--cluster", "bare", "--json", "--time-scale", String(scale)];
    const login = await start(await executable(), args, { env: cleanEnv() }).printed(/\n$/);
    simulators.set(scale, { ...JSON.parse(login), agent });
  }
});

function excuses(selector: string, { index, request }) {
  return /^\d+$/.test(selector) ? Number(selector) === index : new RegExp(selector).test(request);
}

function recordedIn(folder: string) {
  const files = readdirSync(new URL(`../recordings/${folder}`, import.meta.url));
  return files
    .filter((file) => file.endsWith(".json"))
    .map((file) => file.replace(".json", ""))
    .sort();
}

function expectNone(differences, exceptions: Record<string, string>) {
  const unexcused = differences.filter((step) => !Object.keys(exceptions).some((selector) => excuses(selector, step)));
  const side = (answer: "actual" | "expected") =>
    unexcused.map((step) => ({
      step: `${step.index} ${step.request} ${JSON.stringify(step.params)}`,
      ...step[answer],
    }));
  expect(side("actual")).toEqual(side("expected"));
}

test("every recording is replayed", () => {
  expect(Object.keys(RECORDINGS).sort()).toEqual(recordedIn(""));
  expect([...JOINING, ...Object.keys(TWO_NODE_RECORDINGS)].sort()).toEqual(recordedIn("two-nodes"));
});

test.each(Object.entries(RECORDINGS))("%s is answered as recorded", async (name, exceptions) => {
  const timeScale = TIME_SCALES[name] ?? TIME_SCALE;
  await delay(PAUSE_MS * timeScale);

  expectNone(await replay(simulators.get(timeScale), name, { timeScale }), exceptions);
});

test.each(Object.entries(TWO_NODE_RECORDINGS))("%s is answered as recorded on two nodes", async (name, exceptions) => {
  const timeScale = name === "ha-manager" ? 0.03 : TIME_SCALE;
  const sim = await startSimulator({ cluster: { extends: "bare", name: "home", nodes: [SECOND_NODE] }, timeScale });
  cleanUp(() => sim.close());

  expectNone(await replay(sim, `two-nodes/${name}`, { timeScale }), exceptions);
});

test("two nodes become a cluster as recorded", async () => {
  const nodes = ["pve", "pve2"].map((name) => ({ name, cpus: 2, memory: 25_273_536_512, joined: false }));
  const sim = await startSimulator({ cluster: { extends: "bare", nodes }, timeScale: TIME_SCALE });
  cleanUp(() => sim.close());
  const options = { timeScale: TIME_SCALE, substitute: { "<root-password>": sim.password } };

  for (const name of JOINING) expectNone(await replay(sim, `two-nodes/${name}`, options), {});
});
