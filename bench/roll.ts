// A restart that rolls through 20 members, beside the best schedule that their tasks, boots and `min_ready` allow.
import { setTimeout as sleep } from "node:timers/promises";
import { startCluster } from "./support/cluster.ts";
import { DROVER } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, costs, Project, seconds, verdict } from "./support/project.ts";

const [COUNT, MAX_UNAVAILABLE] = [20, 4];
const TARGET = 1.2;
/** Between a reboot's shutdown and its start, the server waits this long outside any task. */
const CLEANUP_SECONDS = 1;

/** In seconds. A call to an agent that is not up yet takes the server 3 s, which weighs most on the quick guest. */
const GUESTS = [
  { title: "A usual guest", shutdown: 3, boot: 16, minReady: 10 },
  { title: "A quick guest", shutdown: 1, boot: 4, minReady: 1 },
];

const group = (minReady: number): string => `
variable "cores" { default = 1 }
resource "proxmox_vm" "web" {
  count    = ${COUNT}
  name     = "web-\${count.index}"
  clone    = { vm_id = 9000 }
  cpu      = { cores = var.cores }
  memory   = "256M"
  group    = { name = "web", max_unavailable = ${MAX_UNAVAILABLE}, min_ready = "${minReady}s" }
  wait_for = { command = ["true"] }
}
`;

for (const { title, shutdown, boot, minReady } of GUESTS) {
  const cluster = await startCluster();
  const project = new Project(group(minReady), DROVER.native, cluster);
  await project.apply();
  await cluster.ask({ behave: { "web-*": { shutdownMs: shutdown * 1000, bootMs: boot * 1000 } } });
  // The simulator counts a longer boot from the last start, and the roll is to begin with every member up.
  await sleep(boot * 1000);
  const sample = await project.apply("-var=cores=2");
  // Nothing beats full lanes, in which each member's shutdown, start, boot and min_ready follow the last without a gap.
  const turn = sample.taskSeconds / COUNT + CLEANUP_SECONDS + boot + minReady;
  const best = Math.ceil(COUNT / MAX_UNAVAILABLE) * turn;
  const ratio = sample.seconds / best;
  printTable([
    ["", "Best schedule", "Ratio", ...COSTS],
    [title, seconds(best), ratio.toFixed(2), ...costs(sample)],
  ]);
  verdict(`At most ${TARGET} times the best schedule`, ratio.toFixed(2), ratio <= TARGET);
  console.log();
}
process.exit();
