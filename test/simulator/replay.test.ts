/** Replays the recordings against the built `drover sim --cluster bare`, one after another as they were made. */
import { readdirSync } from "node:fs";
import { Agent } from "node:https";
import { setTimeout as delay } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { cleanUp } from "../support/cleanup.ts";
import { cleanEnv, executable, start } from "../support/programs.ts";
import { replay } from "../support/replay.ts";
import { RECORDINGS, TIME_SCALES } from "./recordings.ts";

const TIME_SCALE = 0.002;
/** Simulated time between two recordings, in which the job that follows a VM's stop gets done. */
const PAUSE_MS = 3000;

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

test("every recording is replayed", () => {
  const files = readdirSync(new URL("../recordings", import.meta.url)).filter((file) => file.endsWith(".json"));
  expect(Object.keys(RECORDINGS).sort()).toEqual(files.map((file) => file.replace(".json", "")).sort());
});

test.each(Object.entries(RECORDINGS))("%s is answered as recorded", async (name, exceptions) => {
  const timeScale = TIME_SCALES[name] ?? TIME_SCALE;
  await delay(PAUSE_MS * timeScale);

  const differences = await replay(simulators.get(timeScale), name, { timeScale });

  const unexcused = differences.filter((step) => !Object.keys(exceptions).some((selector) => excuses(selector, step)));
  const side = (answer: "actual" | "expected") =>
    unexcused.map((step) => ({
      step: `${step.index} ${step.request} ${JSON.stringify(step.params)}`,
      ...step[answer],
    }));
  expect(side("actual")).toEqual(side("expected"));
});
