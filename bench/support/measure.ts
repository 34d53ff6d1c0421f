import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { EXE } from "../../src/cli/files.ts";
import { table } from "../../src/cli/terminal.ts";

/** `npm run bench` has built it. */
export const EXECUTABLE: string = fileURLToPath(new URL(`../../dist/drover${EXE}`, import.meta.url));

export function median(samples: readonly number[]): number {
  return samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)] ?? Number.NaN;
}

/** Takes each measurement in turn, `rounds` times, so that a busy machine slows all alike. Gives their medians. */
export async function paired(rounds: number, measurements: readonly (() => Promise<number>)[]): Promise<number[]> {
  const samples = measurements.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) samples[index]?.push(await measure());
  }
  return samples.map(median);
}

/** A folder that goes when the benchmark ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "drover-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function printTable(rows: readonly (readonly string[])[]): void {
  console.log(table(rows).join("\n"));
}
