import type { ServerResponse } from "node:http";
import { setImmediate as turn } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { cleanUp } from "../support/cleanup.ts";
import { connect } from "../support/client.ts";
import { secureServer } from "../support/servers.ts";

it.each([
  { bytes: 1, outcome: /the reply stalled for 45 s/ },
  { bytes: 16_384, outcome: /^whole$/ },
])("a reply that brings $bytes bytes every 10 s ends as $outcome", async ({ bytes, outcome }) => {
  let arrived = (_: ServerResponse) => {};
  const request = new Promise<ServerResponse>((resolve) => {
    arrived = resolve;
  });
  const { endpoint, fingerprint } = await secureServer((_, reply) => arrived(reply));
  const { api } = connect({ endpoint, fingerprint, api_token: "ci@pve!a=00000000-0000-0000-0000-000000000000" });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  cleanUp(() => void vi.useRealTimers());

  const answer = api.get("/version", {}, { once: true }).catch(String);
  const reply = await request;
  for (let drop = 0; drop < 9; drop++) {
    await new Promise((written) => reply.write(" ".repeat(bytes), written));
    for (let round = 0; round < 5; round++) await turn();
    vi.advanceTimersByTime(10_000);
  }
  reply.end('{"data":"whole"}');

  expect(await answer).toMatch(outcome);
});
