// A restart that rolls through 20 members, beside the best schedule that their tasks, boots and `min_ready` allow.
import { startCluster } from "./support/cluster.ts";
import { DROVER } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, costs, Project, seconds, verdict } from "./support/project.ts";

const COUNT = 20;
const TARGET = 1.2;
/** A quick guest. A real one takes longer, which leaves Drover's own share smaller. */
const BEHAVIOUR = { shutdownMs: 1000, bootMs: 4000 };
const MIN_READY_SECONDS = 1;

const group = (maxUnavailable: number): string => `
variable "cores" { default = 1 }
resource "proxmox_vm" "web" {
  count    = ${COUNT}
  name     = "web-\${count.index}"
  clone    = { vm_id = 9000 }
  cpu      = { cores = var.cores }
  memory   = "256M"
  group    = { name = "web", max_unavailable = ${maxUnavailable}, min_ready = "${MIN_READY_SECONDS}s" }
  wait_for = { command = ["true"] }
}
`;

const rows = [["max_unavailable", "Best schedule", "Ratio", ...COSTS]];
let worst = 0;
for (const maxUnavailable of [1, 4]) {
  const cluster = await startCluster();
  const project = new Project(group(maxUnavailable), DROVER.native, cluster);
  await project.apply();
  await cluster.ask({ behave: { "web-*": BEHAVIOUR } });
  const sample = await project.apply("-var=cores=2");
  // Nothing beats full lanes, in which each member's shutdown, start, boot and min_ready follow the last without a gap.
  const turn = sample.taskSeconds / COUNT + BEHAVIOUR.bootMs / 1000 + MIN_READY_SECONDS;
  const best = Math.ceil(COUNT / maxUnavailable) * turn;
  worst = Math.max(worst, sample.seconds / best);
  rows.push([String(maxUnavailable), seconds(best), (sample.seconds / best).toFixed(2), ...costs(sample)]);
}
printTable(rows);
console.log();
verdict(`At most ${TARGET} times the best schedule`, worst.toFixed(2), worst <= TARGET);
process.exit();
