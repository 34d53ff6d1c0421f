import type { RawParams } from "../core/params.ts";
import type { Behaviour, GuestSelector } from "../guests/behaviour.ts";
import { guestLock } from "../guests/guest.ts";
import type { Cluster, ClusterNode } from "../model/cluster.ts";
import { clusterLock, type LockName } from "../model/locks.ts";
import { storageOf } from "../model/storage.ts";
import type { TaskFault } from "../model/tasks.ts";

/** Each kind of fault, with whether the request still takes effect unless `performed` says otherwise. */
export const FAULT_KINDS = {
  /** The proxy could not connect. */
  "595": false,
  /** The proxy gave up waiting. */
  "596": true,
  "599": false,
  /** The connection breaks before the reply. */
  "lost-reply": true,
  /** The connection breaks halfway through the reply's body. */
  truncated: true,
  /** The reply comes `ms` late. */
  "slow-reply": true,
  /** A refusal with `status` (500) and `message`. */
  error: false,
  /** Any `status` (200) and `body`, such as a gateway's error page. */
  reply: false,
  /** `got no worker upid`: the handler runs, its task does not. */
  "no-worker": false,
  /** The task fails with `message` at its first step, and cleans up. */
  "task-error": true,
  "task-warning": true,
  /** The task takes `ms` longer. */
  "slow-task": true,
  /** Someone else takes `lock` just before the request, and keeps it for `ms` (15,000). */
  "held-lock": true,
};

export interface Fault {
  readonly kind: keyof typeof FAULT_KINDS;
  readonly method?: string;
  /** The path below `/api2/json`. In a text, `*` stands for anything; a pattern may match any part. */
  readonly path?: string | RegExp;
  /** Parameters that the request must have. */
  readonly params?: Readonly<Record<string, string | number>>;
  /** Matching requests to let pass first. */
  readonly skip?: number;
  /** How often it strikes; once unless given. */
  readonly times?: number;
  readonly performed?: boolean;
  readonly message?: string;
  readonly status?: number;
  readonly body?: string;
  readonly ms?: number;
  /** With `held-lock`. Unless given, the lock of the guest or storage that the request names. */
  readonly lock?: LockTarget;
}

export interface ArmedFault {
  /** How often it has struck. */
  readonly hits: number;
  remove(): void;
}

/** A guest's configuration lock, a storage's lock, or a cluster lock by name, such as `file-user_cfg`. */
export type LockTarget =
  { readonly guest: number } | { readonly storage: string; readonly node?: string } | { readonly name: string };

interface Seen {
  readonly method: string;
  readonly path: string;
  readonly params: RawParams;
}

export function taskFaultOf(fault: Fault | undefined): TaskFault | undefined {
  const kind = fault?.kind;
  return kind === "no-worker" || kind === "task-error" || kind === "task-warning" || kind === "slow-task"
    ? { ...fault, kind }
    : undefined;
}

/** Whether the request reaches its handler. */
export function isPerformed(fault: Fault): boolean {
  return taskFaultOf(fault) !== undefined || (fault.performed ?? FAULT_KINDS[fault.kind]);
}

function matches({ method, path = "*", params = {} }: Fault, request: Seen): boolean {
  const pattern =
    path instanceof RegExp ? path : new RegExp(`^${path.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`);
  return (
    (method === undefined || method.toUpperCase() === request.method) &&
    request.path.search(pattern) >= 0 &&
    Object.entries(params).every(([key, value]) => String(request.params[key]) === String(value))
  );
}

/** Longer than the 10 s for which Proxmox waits for a lock. */
const HELD_MS = 15_000;

function lockOf({ path, params }: Seen): LockTarget | undefined {
  const [, node, storage] = /^\/nodes\/([^/]+)\/storage\/([^/]+)/.exec(path) ?? [];
  const guest = Number(/^\/nodes\/[^/]+\/(?:qemu|lxc)\/(\d+)/.exec(path)?.[1] ?? params.vmid);
  if (storage) return { storage, node };
  return guest ? { guest } : undefined;
}

/** Makes things go wrong on purpose. Faults strike requests over HTTPS, never `Simulator.call`. */
export class Faults {
  readonly #clusterNow: () => Cluster;
  readonly #armed = new Map<{ seen: number; hits: number }, Fault>();
  readonly #releases = new Set<() => void>();

  /** A function gives the cluster, since the first node may join another. */
  constructor(cluster: () => Cluster) {
    this.#clusterNow = cluster;
  }

  get #cluster(): Cluster {
    return this.#clusterNow();
  }

  add(fault: Fault): ArmedFault {
    const armed = { seen: 0, hits: 0, remove: (): void => void this.#armed.delete(armed) };
    this.#armed.set(armed, fault);
    return armed;
  }

  /** Disarms every fault and releases every held lock. */
  clear(): void {
    this.#armed.clear();
    for (const release of this.#releases) release();
    this.#releases.clear();
  }

  /** Takes a lock as soon as it is free, for `ms` simulated milliseconds or until the returned function is called. */
  holdLock(target: LockTarget, ms?: number): () => void {
    const held = this.#cluster.locks.acquire(this.#lockName(target), { timeout: Infinity });
    const release = (): void => void held.then((letGo) => letGo());
    if (ms !== undefined) void held.then(() => this.#cluster.clock.after(ms, release));
    this.#releases.add(release);
    return release;
  }

  /** Cuts a node off, or brings it back. Calls for an offline node get 595, and its own endpoint drops connections. */
  setOnline(name: string, online: boolean): void {
    const node = this.#cluster.node(name);
    if (node.online === online) return;
    node.online = online;
    node.since = this.#cluster.clock.now();
    this.#announce(node);
  }

  /** What `ha-manager crm-command node-maintenance` does in a shell: the node's HA guests leave it, and later return. */
  setMaintenance(name: string, maintenance: boolean): void {
    const node = this.#cluster.node(name);
    node.maintenance = maintenance;
    this.#announce(node);
  }

  /** Takes the quorum away while every node still answers, or gives it back. */
  setQuorum(quorum: boolean): void {
    this.#cluster.quorumLost = !quorum;
    for (const node of this.#cluster.nodes.values()) this.#announce(node);
  }

  /** Takes a storage's directory, server or disks from some nodes (all unless given), or gives them back with all their data. */
  setStorageAway(id: string, away: boolean, nodes: Iterable<string> = this.#cluster.nodes.keys()): void {
    const { awayOn } = storageOf(this.#cluster, id);
    for (const node of nodes) awayOn[away ? "add" : "delete"](this.#cluster.node(node).name);
  }

  /** Takes the file system off a directory storage's path on every node, or puts it back with all its data. */
  setMounted(id: string, mounted: boolean): void {
    storageOf(this.#cluster, id).unmounted = !mounted;
  }

  expireTickets(): void {
    this.#cluster.tickets.expireAll();
  }

  /** Changes how guests act, those that already run included. */
  behave(selector: GuestSelector, behaviour: Partial<Behaviour>): void {
    const { behaviours, guests } = this.#cluster;
    behaviours.add(selector, behaviour);
    for (const { vmid, run } of guests.values()) {
      if (run) Object.assign(run.behaviour, behaviours.of(vmid, run.settings.name ?? run.settings.hostname));
      run?.onBehaviour?.();
    }
  }

  /** The fault, if any, that strikes this request. */
  take(request: Seen): Fault | undefined {
    for (const [armed, fault] of this.#armed) {
      if (!matches(fault, request) || armed.seen++ < (fault.skip ?? 0)) continue;
      if (++armed.hits >= (fault.times ?? 1)) this.#armed.delete(armed);
      const lock = fault.kind === "held-lock" && (fault.lock ?? lockOf(request));
      if (lock) this.holdLock(lock, fault.ms ?? HELD_MS);
      return fault;
    }
    return undefined;
  }

  #announce(node: ClusterNode): void {
    for (const hooks of this.#cluster.hooks) hooks.nodeChanged?.(this.#cluster, node);
  }

  #lockName(target: LockTarget): LockName {
    const [firstNode = ""] = this.#cluster.nodes.keys();
    if ("name" in target) return clusterLock(target.name);
    if ("storage" in target) return storageOf(this.#cluster, target.storage).lockName(target.node ?? firstNode);
    const guest = this.#cluster.guests.get(target.guest);
    return guestLock(guest?.kind.type ?? "qemu", guest?.node ?? firstNode, target.guest);
  }
}
