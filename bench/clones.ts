// 50 clones at the engine's default parallelism, beside the best schedule that the server's tasks and locks allow.
import { startCluster } from "./support/cluster.ts";
import { clones } from "./support/configurations.ts";
import { BPG, DROVER, idleTwinOf, installIdleProvider } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, costs, Project, seconds, verdict } from "./support/project.ts";

const [COUNT, PARALLELISM] = [50, 10];
const TARGET = 1.2;
/** The simulator's tasks are short. With this much more copying, those of one VM take the 2 s of a real daemon's. */
const COPYING_MS = 1600;

const idle = idleTwinOf(DROVER.native, await installIdleProvider());
const floor = await new Project(clones("native", COUNT), idle).apply();
console.log(`With the idle provider, the same apply takes ${seconds(floor.seconds)}.\n`);

for (const ms of [COPYING_MS, 0]) {
  const server = async () => {
    const cluster = await startCluster();
    if (ms) await cluster.ask({ fault: { kind: "slow-task", path: "*/clone", ms, times: Number.MAX_SAFE_INTEGER } });
    return cluster;
  };
  // Nothing beats full lanes of tasks that never wait, or the busiest lock passing straight from one holder to the next.
  const alone = await new Project(clones("native", 1), DROVER.native, await server()).apply();
  const rows = [["", "Ratio", "Lock errors", "Tasks for each VM", ...COSTS]];
  let [best, worst, lockErrors] = [(alone.taskSeconds * COUNT) / PARALLELISM, 0, 0];
  for (const contender of [DROVER.native, DROVER.bpg, ...BPG]) {
    const sample = await new Project(clones(contender.dialect, COUNT), contender, await server()).apply();
    if (contender === DROVER.native) best = Math.max(best, sample.lockSeconds);
    if (!BPG.includes(contender)) {
      worst = Math.max(worst, sample.seconds / best);
      lockErrors += sample.lockErrors;
    }
    const [ratio, tasks] = [(sample.seconds / best).toFixed(2), seconds(sample.taskSeconds / COUNT)];
    rows.push([contender.title, ratio, String(sample.lockErrors), tasks, ...costs(sample)]);
  }
  console.log(`With ${seconds(alone.taskSeconds)} of tasks for each VM, the best schedule takes ${seconds(best)}.\n`);
  printTable(rows);
  console.log();
  verdict(`No lock error, and at most ${TARGET} times that`, worst.toFixed(2), lockErrors === 0 && worst <= TARGET);
  if (ms) console.log();
}
process.exit();
