import { errorText, fail } from "../core/errors.ts";
import { ROOT } from "./access.ts";
import { Caller } from "./caller.ts";
import type { Cluster, ClusterNode } from "./cluster.ts";

/** Someone's work on a node: a request or a task. Code that serves both takes this. */
export interface Job {
  readonly cluster: Cluster;
  readonly node: ClusterNode;
  readonly caller: Caller;
  log(line: string): void;
  /** Logs a `WARN:` line, which turns a task's `OK` into `WARNINGS`. */
  warn(line: string): void;
  /** Spends simulated milliseconds. A task is interrupted, or fails by a scripted fault, only here. */
  sleep(ms: number): Promise<void>;
}

/** Work that a node's daemons do by themselves, outside any request or task. */
export function daemonJob(cluster: Cluster, node: ClusterNode): Job {
  const caller = new Caller(cluster.access, ROOT);
  return { cluster, node, caller, log: () => {}, warn: () => {}, sleep: (ms) => cluster.clock.sleep(ms) };
}

export type TaskBody = (task: Task) => unknown;

/** A scripted mishap for the task that a request starts. */
export interface TaskFault {
  readonly kind: "no-worker" | "task-error" | "task-warning" | "slow-task";
  readonly message?: string;
  /** With `no-worker`: the task runs all the same. */
  readonly performed?: boolean;
  /** With `slow-task`: the milliseconds added to its first step. */
  readonly ms?: number;
}

const FORK_MS = 10;
const KEPT_TASKS = 20_000;

const hex = (value: number): string => value.toString(16).toUpperCase().padStart(8, "0");

export class Task implements Job {
  readonly cluster: Cluster;
  readonly node: ClusterNode;
  readonly caller: Caller;
  readonly type: string;
  readonly id: string;
  readonly pid: number;
  readonly pstart: number;
  readonly starttime: number;
  readonly upid: string;
  readonly lines: string[] = [];
  /** Resolves to the exit status. */
  readonly done: Promise<string>;
  exitstatus: string | undefined;
  endtime: number | undefined;
  #warnings = 0;
  #doom: string | undefined;
  #delay = 0;
  #wake: (() => void) | undefined;

  constructor(
    parent: Pick<Job, "cluster" | "node" | "caller">,
    type: string,
    id: string,
    body: TaskBody,
    fault?: TaskFault,
  ) {
    this.cluster = parent.cluster;
    this.node = parent.node;
    this.caller = parent.caller;
    this.type = type;
    this.id = id;
    this.pid = this.cluster.nextPid();
    this.pstart = 100_000 + (Math.floor(this.cluster.clock.now() / 10) % 2 ** 31);
    this.starttime = this.cluster.clock.epoch();
    this.upid = `UPID:${this.node.name}:${hex(this.pid)}:${hex(this.pstart)}:${hex(this.starttime)}:${type}:${id}:${this.caller.id}:`;
    if (fault?.kind === "task-error") this.#doom = fault.message ?? "scripted failure";
    if (fault?.kind === "task-warning") this.warn(fault.message ?? "scripted warning");
    if (fault?.kind === "slow-task") this.#delay = fault.ms ?? 0;
    this.done = this.#run(body);
  }

  log(line: string): void {
    this.lines.push(...line.replace(/\n$/, "").split("\n"));
  }

  warn(line: string): void {
    this.#warnings++;
    this.log(`WARN: ${line}`);
  }

  async sleep(ms: number): Promise<void> {
    const { clock } = this.cluster;
    if (!clock.instant && this.#doom === undefined) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        clock.after(ms + this.#delay, resolve);
        this.#delay = 0;
      });
    }
    this.#meetDoom();
  }

  /** Makes the task fail at its current or next sleep. */
  interrupt(): void {
    this.#doom = "received interrupt";
    this.#wake?.();
  }

  #meetDoom(): void {
    const doom = this.#doom;
    this.#doom = undefined;
    if (doom !== undefined) fail(doom);
  }

  async #run(body: TaskBody): Promise<string> {
    try {
      await this.cluster.clock.sleep(FORK_MS);
      await body(this);
      if (this.#delay > 0) await this.sleep(0);
      this.#meetDoom();
      this.exitstatus = this.#warnings > 0 ? `WARNINGS: ${this.#warnings}` : "OK";
      this.log(`TASK ${this.exitstatus}`);
    } catch (error) {
      this.exitstatus = errorText(error).replace(/\n$/, "").replaceAll("\n", " ");
      this.log(`TASK ERROR: ${this.exitstatus}`);
    }
    this.endtime = this.cluster.clock.epoch();
    return this.exitstatus;
  }
}

export function succeeded(exitstatus: string): boolean {
  return exitstatus === "OK" || /^WARNINGS: \d+$/.test(exitstatus);
}

/** The cluster's tasks, oldest first. */
export class Tasks {
  readonly byUpid = new Map<string, Task>();
  readonly running = new Set<Task>();

  start(
    parent: Pick<Job, "cluster" | "node" | "caller">,
    type: string,
    id: string | number,
    body: TaskBody,
    fault?: TaskFault,
  ): Task {
    const noWorker = "got no worker upid - start worker failed";
    if (fault?.kind === "no-worker" && !fault.performed) fail(noWorker);
    const task = new Task(parent, type, String(id), body, fault);
    this.adopt(task);
    if (this.byUpid.size > KEPT_TASKS) this.byUpid.delete(this.byUpid.keys().next().value ?? "");
    if (fault?.kind === "no-worker") fail(noWorker);
    return task;
  }

  /** Lists a task, which may have been started elsewhere. */
  adopt(task: Task): void {
    this.byUpid.set(task.upid, task);
    this.running.add(task);
    void task.done.then(() => this.running.delete(task));
  }

  /** Resolves once no task runs, those that others spawn included. */
  async idle(): Promise<void> {
    for (const task of this.running) await task.done;
  }
}
