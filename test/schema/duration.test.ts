import { expect, test } from "vitest";
import { durationFault, parseDuration } from "../../src/schema/duration.ts";

test.each([
  ["90s", 90_000],
  ["1H 30m", 5_400_000],
  ["1.5", 1500],
  ["1000h", 2 ** 31 - 1],
])("%s is a time limit", (text, milliseconds) => {
  expect(durationFault(text)).toBeUndefined();
  expect(parseDuration(text)).toBe(milliseconds);
});

test.each(["0s", "0", "0h0m", "0.1ms", "", "-1s", "1d", "soon"])("%j is no time limit", (text) => {
  expect(durationFault(text)).toContain("is not a duration above zero");
});
