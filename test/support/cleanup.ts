import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, TestRunner } from "vitest";

export const SCRATCH = process.env.DROVER_TEST_SCRATCH ?? tmpdir();

const afterFile: (() => unknown)[] = [];

export async function finishFile() {
  for (const undo of afterFile.splice(0).reverse()) await undo();
}

/** Runs `undo` when the current test ends; from `beforeAll` or a concurrent test, when the file ends. */
export function cleanUp(undo: () => unknown) {
  const test = TestRunner.getCurrentTest();
  if (test && !test.concurrent) onTestFinished(async () => void (await undo()));
  else afterFile.push(undo);
}

/** An empty folder that removes itself. */
export function scratchFolder() {
  const folder = mkdtempSync(join(SCRATCH, "t"));
  cleanUp(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
