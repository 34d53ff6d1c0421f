import { expect, onTestFinished, test } from "vitest";
import { startSimulator } from "../../src/simulator/index.ts";
import { replay } from "../support/replay.ts";
import { RECORDINGS, TIME_SCALES } from "./recordings.ts";

function excuses(selector: string, { index, request }) {
  return /^\d+$/.test(selector) ? Number(selector) === index : new RegExp(selector).test(request);
}

test.each(Object.entries(RECORDINGS))("%s is answered as recorded", async (name, exceptions) => {
  const timeScale = TIME_SCALES[name] ?? 0.002;
  // No HA manager ran on the recorded server.
  const sim = await startSimulator({ cluster: "bare", timeScale, haRoundMs: 1e9 });
  onTestFinished(() => sim.close());

  const differences = await replay(sim, name, { timeScale });

  const unexcused = differences.filter((step) => !Object.keys(exceptions).some((selector) => excuses(selector, step)));
  const side = (answer: "actual" | "expected") =>
    unexcused.map((step) => ({
      step: `${step.index} ${step.request} ${JSON.stringify(step.params)}`,
      ...step[answer],
    }));
  expect(side("actual")).toEqual(side("expected"));
});
