// The simulator in its `real` profile, with the meters that `cluster.ts` reads over the IPC channel.
import { type ClusterDescription, type Fault, startSimulator } from "../../src/simulator/index.ts";

export interface Meters {
  requests: number;
  bytes: number;
  /** The sum of the tasks' durations. */
  taskSeconds: number;
  /** How long the busiest exclusive lock was held. */
  lockSeconds: number;
  lockErrors: number;
  /** The simulator's own, which it takes from the same cores. */
  serverCpu: number;
}

export interface Order {
  /** Names of guests whose agents die, or come back. */
  readonly agents?: { readonly names: readonly string[]; readonly are: "dead" | "ready" };
  /** How guests act from now on, by name. */
  readonly behave?: ClusterDescription["behaviours"];
  readonly fault?: Fault;
}

const blank = (): Meters => ({ requests: 0, bytes: 0, taskSeconds: 0, lockSeconds: 0, lockErrors: 0, serverCpu: 0 });
const since = (began: number): number => (performance.now() - began) / 1000;
const held = new Map<string, number>();
let meters = blank();
let cpuBefore = process.cpuUsage();

const guests: ClusterDescription["guests"] = JSON.parse(process.argv[2] ?? "[]");
const sim = await startSimulator({
  cluster: { extends: "lab", guests },
  profile: "real",
  onRequest: ({ bytes }) => {
    meters.requests++;
    meters.bytes += bytes;
  },
});

const { tasks, locks } = sim.cluster;
const [start, acquire] = [tasks.start.bind(tasks), locks.acquire.bind(locks)];
tasks.start = (...args) => {
  const [began, task] = [performance.now(), start(...args)];
  void task.done.then(() => {
    meters.taskSeconds += since(began);
  });
  return task;
};
locks.acquire = async (name, options) => {
  const release = await acquire(name, options).catch((error: unknown) => {
    meters.lockErrors++;
    throw error;
  });
  const began = sim.cluster.clock.now();
  return () => {
    if (!options?.shared) held.set(name.key, (held.get(name.key) ?? 0) + (sim.cluster.clock.now() - began) / 1000);
    release();
  };
};

process.on("message", async ({ agents, behave = {}, fault }: Order) => {
  for (const name of agents?.names ?? []) sim.faults.behave(name, { agent: agents?.are });
  for (const [name, behaviour] of Object.entries(behave)) sim.faults.behave(name, behaviour);
  if (fault) sim.faults.add(fault);
  await sim.settle();
  const { user, system } = process.cpuUsage(cpuBefore);
  process.send?.({ ...meters, lockSeconds: Math.max(0, ...held.values()), serverCpu: (user + system) / 1e6 });
  cpuBefore = process.cpuUsage();
  meters = blank();
  held.clear();
});
process.on("disconnect", () => process.exit());
process.send?.({ endpoint: sim.endpoint, token: sim.token });
