// An apply that clones, grows, configures and starts one VM, beside the server's tasks and the engine's own floor.
import { startCluster } from "./support/cluster.ts";
import { clones, nothing } from "./support/configurations.ts";
import { BPG, DROVER, idleTwinOf, installIdleProvider } from "./support/contenders.ts";
import { printTable } from "./support/measure.ts";
import { COSTS, type Contender, costs, Project, type Sample, sampled, seconds, verdict } from "./support/project.ts";

const ROUNDS = 5;
const TARGET = 0.5;

const anew = (project: Project) => (): Promise<Sample> => {
  project.forget();
  return project.apply();
};

const contenders = [...Object.values(DROVER), ...BPG];
const samplers = new Map<Contender | "floor", () => Promise<Sample>>([["floor", anew(new Project(nothing(1)))]]);
for (const each of contenders)
  samplers.set(each, anew(new Project(clones(each.dialect, 1), each, await startCluster())));
const idleInstallation = await installIdleProvider();
const idle = [DROVER.native, DROVER.telmate].map((each) => idleTwinOf(each, idleInstallation));
for (const each of idle) samplers.set(each, anew(new Project(clones(each.dialect, 1), each)));
const of = await sampled(ROUNDS, samplers);

const overhead = (each: Contender): number => of(each).seconds - of(each).taskSeconds - of("floor").seconds;
printTable([
  ["", "Overhead", "Tasks", ...COSTS],
  ["The engine alone", "", "", ...costs(of("floor")).slice(0, 2)],
  ...[...idle, ...contenders].map((each) => [
    each.title,
    seconds(overhead(each)),
    seconds(of(each).taskSeconds),
    ...costs(of(each)),
  ]),
]);
console.log(`\nMedians of ${ROUNDS}.`);
for (const each of Object.values(DROVER)) {
  verdict(`${each.title}, at most ${TARGET} s of overhead`, seconds(overhead(each)), overhead(each) <= TARGET);
}
process.exit();
