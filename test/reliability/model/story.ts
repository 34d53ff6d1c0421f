import type { Simulator } from "../../../src/simulator/index.ts";

/** Adds to a failure what was drawn, and the requests that wrote or failed. */
export function withStory(error: Error, story: object, sim: Simulator): Error {
  const telling = sim.requests.filter(({ method, status }) => method !== "GET" || status !== 200);
  const calls = telling.map(
    ({ method, path, params, status }) => `${status} ${method} ${path} ${JSON.stringify(params)}`,
  );
  error.message += `\n${JSON.stringify(story)}\n${calls.join("\n")}`;
  return error;
}
