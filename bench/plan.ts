// A plan that changes nothing, of 200 stopped VMs, in each dialect. Each provider has made its own fleet, on its own server.
import { startCluster } from "./support/cluster.ts";
import { fleet, nothing } from "./support/configurations.ts";
import { DROVER, idleTwinOf, installIdleProvider, PEERS } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, type Contender, costs, Project, type Sample, sampled, verdict } from "./support/project.ts";

const COUNT = 200;
const ROUNDS = 3;
/** The engine spends so long on each VM of Telmate's schema that all 200 are planned only beside Telmate itself. */
const TELMATE_COUNT = PEERS.some(({ dialect }) => dialect === "telmate") ? COUNT : 20;
const countOf = ({ dialect }: Contender): number => (dialect === "telmate" ? TELMATE_COUNT : COUNT);

const samplers = new Map<Contender | "floor", () => Promise<Sample>>();
const floor = new Project(nothing(COUNT));
await floor.apply();
samplers.set("floor", () => floor.plan());

const idleInstallation = await installIdleProvider();
const idleFor = new Map<Contender, Contender>();
for (const contender of [...Object.values(DROVER), ...PEERS]) {
  const hcl = fleet(contender.dialect, countOf(contender), "stopped");
  const project = new Project(hcl, contender, await startCluster());
  await project.apply("-parallelism=30", ...(contender.dialect === "telmate" ? ["-var=pm_parallel=30"] : []));
  samplers.set(contender, () => project.plan());
  if (PEERS.includes(contender)) continue;
  const idle = idleTwinOf(contender, idleInstallation);
  const twin = new Project(hcl, idle);
  twin.copyStateOf(project);
  idleFor.set(contender, idle);
  samplers.set(idle, () => twin.plan());
}
const of = await sampled(ROUNDS, samplers);

const contenders = [...samplers.keys()].filter((key) => key !== "floor");
printTable([
  ["", "VMs", ...COSTS],
  ["The engine alone", String(COUNT), ...costs(of("floor")).slice(0, 2)],
  ...contenders.map((each) => [each.title, String(countOf(each)), ...costs(of(each))]),
]);
console.log(`\nMedians of ${ROUNDS}.`);
const ratioOf = (slower: Contender, faster: Contender): number => of(slower).seconds / of(faster).seconds;
for (const [ours, idle] of idleFor) {
  const ratio = ratioOf(ours, idle);
  if (ours.dialect !== "telmate")
    verdict(`${ours.title}, at most 1.25 times the idle provider`, ratio.toFixed(2), ratio <= 1.25);
  for (const peer of PEERS.filter(({ dialect }) => (dialect === "telmate") === (ours.dialect === "telmate"))) {
    const [lead, target] = [ratioOf(peer, ours), peer.dialect === "telmate" ? 3 : 2.5];
    const measured = `${lead.toFixed(2)}; the idle provider is ${ratioOf(peer, idle).toFixed(2)} times as fast`;
    verdict(`${ours.title}, ${target} times as fast as ${peer.title}`, measured, lead >= target);
  }
}
process.exit();
