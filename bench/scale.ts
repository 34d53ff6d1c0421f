// A plan that changes nothing, of 200 native VMs and of 2,000. Both fleets are imported, which is quicker than making them.
import { startCluster } from "./support/cluster.ts";
import { fleet, imports, onServer } from "./support/configurations.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, costs, DROVER, Project, type Sample, sampled, verdict } from "./support/project.ts";

const [SMALL, LARGE] = [200, 2000];

const samplers = new Map<number, () => Promise<Sample>>();
for (const count of [SMALL, LARGE]) {
  const project = new Project(fleet("native", count, "stopped"), DROVER.native, await startCluster([onServer(count)]));
  await project.import(imports(count));
  samplers.set(count, () => project.plan());
}
const of = await sampled(1, samplers);

printTable([["", ...COSTS], ...[SMALL, LARGE].map((count) => [`${count} VMs`, ...costs(of(count))])]);
const [ratio, { megabytes }] = [of(LARGE).providerCpu / of(SMALL).providerCpu, of(LARGE)];
console.log();
verdict("The provider's CPU at most 11 times", ratio.toFixed(1), ratio <= 11);
verdict("Under 300 MB", megabytes.toFixed(0), megabytes < 300);
process.exit();
