// A plan that changes nothing, of 200 running VMs on one node: with every agent answering, and with every third one dead.
import { startCluster } from "./support/cluster.ts";
import { fleet, names } from "./support/configurations.ts";
import { BPG, DROVER } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { Project, seconds, verdict } from "./support/project.ts";

const COUNT = 200;
/** A peer may wait a quarter of an hour for each dead agent. */
const LIMIT = 90;
const TARGET = 5;

const rows = [["", "None dead", "A third dead", "Lost", "Requests"]];
let worst = 0;
for (const contender of [DROVER.native, DROVER.bpg, ...BPG]) {
  const cluster = await startCluster();
  const project = new Project(fleet(contender.dialect, COUNT, "running"), contender, cluster);
  await project.apply("-parallelism=30");
  const alive = await project.plan();
  await cluster.ask({ agents: { names: names(COUNT).filter((_, index) => index % 3 === 0), are: "dead" } });
  const dead = await project.plan(LIMIT);
  const lost = dead.seconds - alive.seconds;
  if (!BPG.includes(contender)) worst = Math.max(worst, lost);
  const times = Number.isFinite(lost) ? [seconds(dead.seconds), seconds(lost)] : [`not done in ${LIMIT} s`, ""];
  rows.push([contender.title, seconds(alive.seconds), ...times, `${alive.requests} and ${dead.requests}`]);
}
printTable(rows);
console.log();
verdict(`At most ${TARGET} s lost`, seconds(worst), worst <= TARGET);
process.exit();
