// The time from starting the provider to its handshake line, beside an executable that only prints a line.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { compileProgram } from "../scripts/compile.ts";
import { EXE } from "../src/cli/files.ts";
import { EXECUTABLE, paired, printTable, scratchFolder } from "./support/measure.ts";
import { timeToFirstLine } from "./support/start.ts";

const ROUNDS = 21;
const ALWAYS_ENOUGH = 100;

const folder = scratchFolder();
const empty = join(folder, `empty${EXE}`);
writeFileSync(join(folder, "empty.js"), 'console.log("ready");');
await compileProgram(empty, { entrypoints: [join(folder, "empty.js")] });

const [floor = 0, ours = 0] = await paired(ROUNDS, [
  () => timeToFirstLine(empty, folder, /^ready/),
  () => timeToFirstLine(EXECUTABLE, folder),
]);
const met = ours < ALWAYS_ENOUGH || ours <= 2 * floor;
printTable([
  ["An empty Bun executable", `${floor.toFixed(0)} ms`],
  ["Drover, ready to serve with mutual TLS", `${ours.toFixed(0)} ms`],
]);
console.log(`\nMedians of ${ROUNDS}. Under ${ALWAYS_ENOUGH} ms, or within twice the empty one: ${met ? "yes" : "no"}.`);
