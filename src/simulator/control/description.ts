import type { Behaviour } from "../guests/behaviour.ts";
import type { DirectoryDescription, UrlDescription } from "../model/outside.ts";
import type { Fault } from "./faults.ts";

type Scalar = string | number | boolean;
/** Bytes, or a text such as `64G`. */
type Size = number | string;

export interface NodeDescription {
  readonly name: string;
  readonly cpus?: number;
  readonly memory?: Size;
  readonly address?: string;
  /** Network cards, of which the first bridge has the first. By default `eth0` alone. */
  readonly nics?: readonly string[];
  readonly bridges?: readonly string[];
  /** Guests can use these bridges, but the API does not list them. */
  readonly unlistedBridges?: readonly string[];
  readonly online?: boolean;
  /** In the HA manager's maintenance mode. */
  readonly maintenance?: boolean;
  /** With `false` it is a host by itself, with its own endpoint, users, certificate and copy of the storages. */
  readonly joined?: boolean;
}

export interface FileDescription {
  /** Such as `iso/tools.iso`. */
  readonly name: string;
  readonly text?: string;
  readonly size?: Size;
  /** The size of the disk inside an image of `import` content. */
  readonly diskSize?: Size;
}

export interface StorageDescription {
  readonly id: string;
  readonly type: string;
  /** Comma-separated, as in Proxmox. */
  readonly content: string;
  readonly shared?: boolean;
  readonly nodes?: readonly string[];
  readonly size?: Size;
  /** Other keys of the storage's definition, such as `path`, `vgname` or `pool`. */
  readonly options?: Readonly<Record<string, Scalar>>;
  /** Present on every node that has the storage. */
  readonly files?: readonly FileDescription[];
  /** Out of reach once the guests are made: on every node, or on those listed. */
  readonly away?: boolean | readonly string[];
}

export interface GuestDescription {
  readonly vmid: number;
  readonly type?: "qemu" | "lxc";
  readonly node?: string;
  /** The parameters of the call that creates it. */
  readonly config?: Readonly<Record<string, Scalar>>;
  readonly template?: boolean;
  readonly running?: boolean;
  /** Makes it an HA resource. */
  readonly ha?: boolean;
  /** Makes this many, with consecutive VMIDs. `{vmid}` in a value of `config` stands for each one's. */
  readonly count?: number;
}

export interface CallDescription {
  readonly method: string;
  readonly path: string;
  readonly params?: Readonly<Record<string, Scalar | readonly Scalar[]>>;
}

/** How a simulator acts. Given when it is started, they beat those of the cluster's description. */
export interface Settings {
  /** The major version; 9 unless given. */
  readonly pve?: 8 | 9;
  /** Real milliseconds for each simulated one; 1 unless given. At 0.01 a task takes about a millisecond. */
  readonly timeScale?: number;
  /** Real milliseconds added to every request. */
  readonly latency?: number;
  /** `real` has the daemon's three workers, its time for each call, and its closing of connections. */
  readonly profile?: "fast" | "real";
  /** The simulated milliseconds after which the HA manager acts on a change: 10,000 unless given, and never on `bare`. */
  readonly haRoundMs?: number;
}

export interface ClusterDescription extends Settings {
  /** A built-in cluster to add to. A node, storage or guest with the same name or ID replaces the built-in one. */
  readonly extends?: "lab" | "bare";
  readonly name?: string;
  readonly nodes?: readonly NodeDescription[];
  readonly storages?: readonly StorageDescription[];
  /** Calls made as root@pam before the guests are created: pools, users, ACLs and anything else. */
  readonly setup?: readonly CallDescription[];
  readonly guests?: readonly GuestDescription[];
  /** Calls made once the guests exist: HA rules, replication jobs, snapshots, backups. */
  readonly finish?: readonly CallDescription[];
  /** With `false` the nodes answer, but the cluster has no quorum. */
  readonly quorum?: boolean;
  /** By VMID, or by a name in which `*` stands for anything. */
  readonly behaviours?: Readonly<Record<string, Partial<Behaviour>>>;
  /** Pretended files on the web, for downloads. */
  readonly urls?: readonly UrlDescription[];
  /** Pretended servers, for LDAP and AD realms. */
  readonly directories?: readonly DirectoryDescription[];
  /** The names of custom CPU models, which a VM gives as `custom-<name>`. */
  readonly cpuModels?: readonly string[];
  readonly faults?: readonly Fault[];
}

export type Keys = readonly (string | number)[];

/** A fault in a description, with the keys that lead to it. */
export class DescriptionError extends Error {
  readonly keys: Keys;
  readonly problem: string;

  constructor(keys: Keys, problem: string) {
    const path = keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
    super(path ? `${path.replace(/^\./, "")}: ${problem}` : problem);
    this.keys = keys;
    this.problem = problem;
  }
}
