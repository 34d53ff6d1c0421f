import type { Clock } from "../core/clock.ts";
import { fail, withPrefix } from "../core/errors.ts";
import type { Major } from "../core/params.ts";
import { Behaviours } from "../guests/behaviour.ts";
import type { Guest } from "../guests/guest.ts";
import { Statistics } from "../guests/statistics.ts";
import { Access } from "./access.ts";
import type { Archive } from "./archive.ts";
import type { Caller } from "./caller.ts";
import { clusterLock, Locks } from "./locks.ts";
import type { Storage } from "./storage.ts";
import { type Job, Tasks } from "./tasks.ts";
import { Tickets } from "./tickets.ts";
import type { World } from "./world.ts";

export interface ClusterNode {
  readonly name: string;
  readonly address: string;
  readonly cpus: number;
  /** Bytes. */
  readonly memory: number;
  /** Its network cards. */
  readonly nics: readonly string[];
  /** The bridges that are up, on which a guest can start. */
  readonly bridges: Set<string>;
  /** Bridges that are up but that the API does not list, such as those of `interfaces.d`. */
  readonly unlistedBridges: Set<string>;
  /** Of the bridges whose MTU is not 1500. */
  bridgeMtus?: ReadonlyMap<string, number>;
  /** `search` and `dns1` to `dns3`. */
  readonly dns: Record<string, string>;
  online: boolean;
  /** The HA manager keeps its guests off it. */
  maintenance: boolean;
  /** The one that it got as it joined. Other nodes present their cluster's. */
  certificate?: { readonly cert: string; readonly fingerprint: string };
  /** When `online` last changed, on the simulated clock. */
  since: number;
}

export function hasBridge(node: ClusterNode, name: string): boolean {
  return node.bridges.has(name) || node.unlistedBridges.has(name);
}

/** How an API area keeps its own state in step with the rest. */
export interface Hooks {
  readonly guestDestroyed?: (job: Job, guest: Guest, purge: boolean) => void;
  readonly guestCloned?: (job: Job, source: Guest, clone: Guest) => void;
  readonly guestBackedUp?: (job: Job, guest: Guest, archive: Archive) => void;
  readonly guestRestored?: (job: Job, guest: Guest, archive: Archive) => void;
  /** `former` is the cluster that the node was by itself. */
  readonly nodeJoined?: (cluster: Cluster, node: ClusterNode, former: Cluster) => void;
  readonly nodeChanged?: (cluster: Cluster, node: ClusterNode) => void;
  readonly haResourceRemoved?: (cluster: Cluster, sid: string, purge: boolean) => void;
  /** Further rows of `/cluster/resources`. */
  readonly resources?: (cluster: Cluster, caller: Caller) => Record<string, unknown>[];
}

export class Cluster {
  readonly pve: Major;
  readonly world: World;
  readonly clock: Clock;
  readonly hooks: readonly Hooks[];
  readonly access: Access;
  readonly tickets: Tickets;
  readonly locks: Locks;
  readonly statistics: Statistics;
  readonly tasks = new Tasks();
  readonly behaviours = new Behaviours();
  readonly nodes = new Map<string, ClusterNode>();
  readonly storages = new Map<string, Storage>();
  /** Guests of both kinds, on all nodes. */
  readonly guests = new Map<number, Guest>();
  /** The keys of `datacenter.cfg`, as text. */
  readonly options: Record<string, string> = {};
  /** The zone of each SDN network, which decides the path of its permissions. */
  readonly vnetZones = new Map<string, string>();
  /** Undefined for a single node that has joined no cluster. */
  name: string | undefined;
  /** What every node presents, as PEM. */
  certificate = "";
  /** Of that certificate. */
  fingerprint = "";
  /** The UUID in the subject of the cluster's certificate authority. */
  authorityId = "";
  /** How long the HA manager takes to act on a change. */
  haRoundMs = 10_000;
  /** The nodes answer, but corosync has no majority. */
  quorumLost = false;
  /** The cluster file system is restarting, so nobody can be authenticated. */
  restarting = false;
  #pid = 1000;

  constructor(world: World, pve: Major, clock: Clock, hooks: readonly Hooks[]) {
    this.world = world;
    this.pve = pve;
    this.clock = clock;
    this.hooks = hooks;
    this.access = new Access(pve);
    this.tickets = new Tickets(clock);
    this.locks = new Locks(clock);
    this.statistics = new Statistics(this);
  }

  nextPid(): number {
    return ++this.#pid;
  }

  node(name: string): ClusterNode {
    return this.nodes.get(name) ?? fail(`no such cluster node '${name}'`);
  }

  /** While its description is carried out, a cluster has every directory, server and LUN that this names. */
  get isBeingFurnished(): boolean {
    return this.clock.instant;
  }

  get quorate(): boolean {
    if (this.quorumLost) return false;
    return [...this.nodes.values()].filter((node) => node.online).length > this.nodes.size / 2;
  }

  assertQuorum(): void {
    if (!this.quorate) fail("cluster not ready - no quorum?");
  }

  /** Runs `work` under a cluster lock such as `file-user_cfg`. With `failure`, any error reads `<failure>: <cause>`. */
  locked<T>(name: string, work: () => T | Promise<T>, failure?: string): Promise<T> {
    const run = async (): Promise<T> => {
      if (!this.quorate) fail(`cfs-lock '${name}' error: no quorum!`);
      return this.locks.hold(clusterLock(name), work);
    };
    return failure === undefined ? run() : withPrefix(`${failure}: `, run);
  }
}

/** Declares an API area's own state. The result gives each cluster's copy, made on first use. */
export function slice<T>(initial: (cluster: Cluster) => T): (cluster: Cluster) => T {
  const states = new WeakMap<Cluster, T>();
  return (cluster) => {
    const state = states.get(cluster) ?? initial(cluster);
    states.set(cluster, state);
    return state;
  };
}
