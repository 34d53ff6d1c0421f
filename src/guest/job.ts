import type { Api, Client } from "../pve/api.ts";
import type { Shell } from "../pve/ssh/shell.ts";
import { Problem, type Reporter } from "../schema/diagnostics.ts";
import type { Path, Value } from "../schema/values.ts";
import type { Identity } from "./identity.ts";
import type { Debt, PrivateData } from "./private-data.ts";

/** What the guests of one run must know of each other. */
export interface Run {
  /** VMIDs that are being claimed, were lost to someone else, or were freed by this run. */
  readonly vmIds: Set<number>;
  /** VMIDs that own a `proxmox_volume`, which a guest with that VMID would take with it when destroyed. */
  readonly owners: Set<number>;
  /** The names and IDs of the objects that this run plans to make. */
  readonly planned: Set<string>;
  /** Nodes that this run plans to join to the cluster, and that are not in it yet. */
  readonly joining: Set<string>;
  /** Guests that this run read or made, which are therefore in some state. */
  readonly managed: Set<number>;
  /** Guests that this run plans to update in place, without knowing yet on which node they will be. */
  readonly roaming: Set<number>;
  /** Guests that an interrupted run left, and that this one took over to finish. */
  readonly finished: Set<number>;
  /** The tasks that made them. */
  readonly tasks: Set<string>;
  /** Bytes promised to new guests: memory by node, and space by `node/storage`. */
  readonly promised: Map<string, number>;
  /** Milliseconds lost to silent agents, by node. */
  readonly agentLoss: Map<string, number>;
  /** Warnings that are given once. */
  readonly warned: Set<string>;
}

const runs = new WeakMap<Client, Run>();

export function newRun(): Run {
  return {
    vmIds: new Set(),
    owners: new Set(),
    planned: new Set(),
    joining: new Set(),
    managed: new Set(),
    roaming: new Set(),
    finished: new Set(),
    tasks: new Set(),
    promised: new Map(),
    agentLoss: new Map(),
    warned: new Set(),
  };
}

export function runOf(client: Client): Run {
  const run = runs.get(client) ?? newRun();
  runs.set(client, run);
  return run;
}

/** Tells the guests that are planned later that this run makes an object which they may name. */
export function notePlanned(run: Run, ...ids: readonly (Value | undefined)[]): void {
  for (const id of ids) if (typeof id === "string" || typeof id === "number") run.planned.add(String(id).toLowerCase());
}

export function isPlanned(run: Run, id: string): boolean {
  return run.planned.has(id.toLowerCase());
}

/** One operation on one guest. */
export interface Job {
  readonly api: Api;
  readonly shell: Shell;
  readonly run: Run;
  readonly report: Reporter;
  readonly randomVmIds?: { readonly start: number; readonly end: number };
  /** Which guest the resource means, as the state is to say. Undefined until it has been read once. */
  readonly identity: { current?: Identity };
  /** The effects that the plan announced, for an update. */
  readonly announced?: readonly string[];
  /** Each device that it adds is noted on the guest, for the run after a killed one. */
  readonly notesDevices?: boolean;
  privateData(): PrivateData;
  /** Changes the private data, which is saved even if the operation then fails. */
  remember(change: PrivateData): void;
}

/** The job of a command or an action, for which no resource keeps private data. */
export function jobWithoutState(api: Api, { client, shell }: { readonly client: Client; readonly shell: Shell }): Job {
  const error = (summary: string, detail?: string, path?: Path): never => {
    throw new Problem(summary, detail, path);
  };
  const report = { warn: (summary: string, detail?: string) => api.caller.warn(summary, detail), error };
  return { api, shell, run: runOf(client), report, identity: {}, privateData: () => ({}), remember: () => {} };
}

export function warnOnce(job: Job, summary: string, detail: string): void {
  if (job.run.warned.has(summary)) return;
  job.run.warned.add(summary);
  job.report.warn(summary, detail);
}

export function owe(job: Job, ...debts: Debt[]): void {
  job.remember({ owed: [...new Set([...(job.privateData().owed ?? []), ...debts])] });
}

export function settleDebts(job: Job, ...debts: Debt[]): void {
  const { owed } = job.privateData();
  const left = owed?.filter((debt) => !debts.includes(debt));
  if (owed) job.remember({ owed: left?.length ? left : undefined });
}
