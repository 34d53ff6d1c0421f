// The time from starting the provider to its handshake line, beside an executable that only prints a line.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { EXE } from "../src/cli/files.ts";
import { selfSigned } from "../src/engines/terraform/certificate.ts";
import { MAGIC_COOKIE } from "../src/engines/terraform/cookie.ts";
import { EXECUTABLE, paired, printTable, scratchFolder } from "./support/measure.ts";

const ROUNDS = 21;
const ALWAYS_ENOUGH = 100;

const folder = scratchFolder();
const empty = join(folder, `empty${EXE}`);
writeFileSync(join(folder, "empty.js"), 'console.log("ready");');
execFileSync(process.execPath, ["build", "--compile", "--minify", "--bytecode", "empty.js", "--outfile", empty], {
  cwd: folder,
});

const env = {
  TF_PLUGIN_MAGIC_COOKIE: MAGIC_COOKIE,
  PLUGIN_CLIENT_CERT: selfSigned().cert,
  PLUGIN_UNIX_SOCKET_DIR: folder,
};

async function timeToFirstLine(program: string, expected: RegExp): Promise<number> {
  const started = performance.now();
  const child = spawn(program, { env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const [line] = await Promise.race([once(child.stdout, "data"), closed]);
  const took = performance.now() - started;
  child.kill("SIGKILL");
  await closed;
  if (!expected.test(String(line))) throw new Error(`${program} answered ${line}`);
  return took;
}

const [floor = 0, ours = 0] = await paired(ROUNDS, [
  () => timeToFirstLine(empty, /^ready/),
  () => timeToFirstLine(EXECUTABLE, /^1\|6\|/),
]);
const met = ours < ALWAYS_ENOUGH || ours <= 2 * floor;
printTable([
  ["An empty Bun executable", `${floor.toFixed(0)} ms`],
  ["Drover, ready to serve with mutual TLS", `${ours.toFixed(0)} ms`],
]);
console.log(`\nMedians of ${ROUNDS}. Under ${ALWAYS_ENOUGH} ms, or within twice the empty one: ${met ? "yes" : "no"}.`);
