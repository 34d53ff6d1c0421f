// A plan that changes nothing, of 200 stopped VMs, in each dialect. Each provider has made its own fleet, on its own server.
import { startCluster } from "./support/cluster.ts";
import { fleet, nothing } from "./support/configurations.ts";
import { printTable } from "./support/measure.ts";
import {
  COSTS,
  type Contender,
  costs,
  DROVER,
  PEERS,
  Project,
  type Sample,
  sampled,
  verdict,
} from "./support/project.ts";

const COUNT = 200;
const ROUNDS = 3;
/** The engine spends so long on each VM of Telmate's schema that all 200 are planned only beside Telmate itself. */
const TELMATE_COUNT = PEERS.some(({ dialect }) => dialect === "telmate") ? COUNT : 20;
const countOf = ({ dialect }: Contender): number => (dialect === "telmate" ? TELMATE_COUNT : COUNT);

const contenders = [...Object.values(DROVER), ...PEERS];
const samplers = new Map<Contender | "floor", () => Promise<Sample>>();
const floor = new Project(nothing(COUNT));
await floor.apply();
samplers.set("floor", () => floor.plan());
for (const contender of contenders) {
  const project = new Project(fleet(contender.dialect, countOf(contender), "stopped"), contender, await startCluster());
  await project.apply("-parallelism=30");
  samplers.set(contender, () => project.plan());
}
const of = await sampled(ROUNDS, samplers);

printTable([
  ["", "VMs", ...COSTS],
  ["The engine alone", String(COUNT), ...costs(of("floor")).slice(0, 2)],
  ...contenders.map((each) => [each.title, String(countOf(each)), ...costs(of(each))]),
]);
console.log(`\nMedians of ${ROUNDS}.`);
const share = of(DROVER.native).providerCpu / of(DROVER.native).engineCpu;
verdict("Native, the provider's CPU at most half the engine's", share.toFixed(2), share <= 0.5);
for (const peer of PEERS) {
  for (const ours of [DROVER[peer.dialect], DROVER.native]) {
    const [ratio, target] = [of(peer).seconds / of(ours).seconds, ours === DROVER.native ? 5 : 3];
    verdict(`${ours.title}, ${target} times as fast as ${peer.title}`, ratio.toFixed(1), ratio >= target);
  }
}
process.exit();
