// `drover adopt --all` on a cluster of 200 guests, and on one of 2,000.
import { execFileSync } from "node:child_process";
import { startCluster } from "./support/cluster.ts";
import { onServer } from "./support/configurations.ts";
import { EXECUTABLE, paired, printTable, scratchFolder } from "./support/measure.ts";
import { cpuSeconds, loginFor, verdict } from "./support/project.ts";

const COUNTS = [200, 2000];

async function meter(count: number): Promise<() => Promise<number>> {
  const env = { PATH: process.env.PATH, ...loginFor("native", await startCluster([onServer(count)])) };
  const script = '"$1" adopt --all --force >/dev/null 2>&1 && times';
  const cwd = scratchFolder();
  return async () =>
    cpuSeconds(execFileSync("bash", ["-c", script, "bash", EXECUTABLE], { cwd, env, encoding: "utf8" }));
}

const seconds = await paired(3, await Promise.all(COUNTS.map(meter)));
printTable([["", "CPU (s)"], ...COUNTS.map((count, index) => [`${count} guests`, seconds[index]?.toFixed(2) ?? ""])]);
const [small = 0, large = 0] = seconds;
console.log();
verdict("At most 11 times the CPU", (large / small).toFixed(1), large / small <= 11);
process.exit();
