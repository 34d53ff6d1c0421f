import { fail } from "../core/errors.ts";
import { GiB, splitList } from "../core/text.ts";
import type { Archive } from "./archive.ts";
import type { Cluster } from "./cluster.ts";
import { clusterLock, fileLock, type LockName } from "./locks.ts";
import {
  backupTime,
  LVM_WITH_CHAINS,
  parseVolumeName,
  STORAGE_TYPES,
  type StorageType,
  type VolumeName,
} from "./storage-types.ts";

/** What is known of the data on a disk. It is replaced and never changed, so copies share it. */
export interface DiskContents {
  /** The bytes of the small raw file that it was imported from. */
  readonly image?: Buffer;
  /** What the guest's system has written, by path. */
  readonly files?: ReadonlyMap<string, Buffer>;
}

export type VolumeData = Pick<
  Volume,
  "size" | "virtualSize" | "data" | "contents" | "snapshots" | "archive" | "notes" | "protected"
>;

export interface Volume extends VolumeName {
  /** The part of the volume ID after the colon. */
  readonly name: string;
  readonly volid: string;
  readonly ctime: number;
  /** Bytes: what a guest sees of a disk image, the length of any other file. */
  size: number;
  /** The size of the disk inside a file of `import` content. */
  virtualSize?: number;
  /** The contents of a small file. */
  data?: Buffer;
  contents?: DiskContents;
  /** By the snapshot's name. */
  snapshots?: Map<string, Pick<Volume, "size" | "contents">>;
  /** Of a backup that the simulator has made. */
  archive?: Archive;
  notes?: string;
  protected?: boolean;
}

/** In bytes, the same on every node. */
export const ROOT_FILE_SYSTEM = { total: 96 * GiB, used: 4 * GiB };

const DIRECTORIES: Readonly<Record<string, string>> = { iso: "template/iso", vztmpl: "template/cache", backup: "dump" };

/** One entry of `storage.cfg`, with its volumes on every node. */
export class Storage {
  readonly id: string;
  readonly type: string;
  readonly #traits: StorageType;
  /** The other keys of the entry, as text: `content`, `nodes`, `path`, `shared`, `disable` and so on. */
  readonly options: Record<string, string>;
  /** Its `password` and `keyring`, which no call gives back. */
  readonly secrets: Record<string, string> = {};
  /** Bytes, on each node. */
  capacity: number;
  /** The nodes that cannot reach its directory, server or disks. */
  readonly awayOn = new Set<string>();
  /** A directory storage whose path nobody has made. */
  lacksDirectory = false;
  /** Nothing is mounted on its path, so the nodes find a bare directory of their root file system there. */
  unmounted = false;
  readonly #volumes = new Map<string, Map<string, Volume>>();
  readonly #owned = new Map<string, Set<Volume>>();

  constructor(id: string, type: string, options: Record<string, string>, capacity = 2 ** 42) {
    this.id = id;
    this.type = type;
    this.#traits = STORAGE_TYPES[type] ?? fail(`unknown storage type '${type}'`);
    this.options = options;
    // An iSCSI target reports no figures.
    this.capacity = this.#traits.noun === "iscsi" ? 0 : capacity;
  }

  get traits(): StorageType {
    return this.type === "lvm" && this.hasVolumeChains ? LVM_WITH_CHAINS : this.#traits;
  }

  /** Whether each snapshot of a qcow2 image is a volume of its own. */
  get hasVolumeChains(): boolean {
    return this.options["snapshot-as-volume-chain"] === "1";
  }

  get shared(): boolean {
    return this.traits.shared || this.options.shared === "1";
  }

  get content(): string[] {
    return splitList(this.options.content);
  }

  /** Whether the `nodes` option admits this node. */
  isOn(node: string): boolean {
    return !this.options.nodes || splitList(this.options.nodes).includes(node);
  }

  isEnabledOn(node: string): boolean {
    return this.options.disable !== "1" && this.isOn(node);
  }

  lockName(node: string): LockName {
    return this.shared
      ? clusterLock(`storage-${this.id}`)
      : fileLock(node, `/var/lock/pve-manager/pve-storage-${this.id}`);
  }

  parse(name: string): VolumeName {
    return parseVolumeName(this.traits, name);
  }

  /** The volumes that `node` sees. */
  volumes(node: string): Volume[] {
    return [...this.#shelf(node).values()];
  }

  ownedBy(node: string, vmid: number): Volume[] {
    return [...(this.#owned.get(`${this.#place(node)}/${vmid}`) ?? [])];
  }

  /** A linked clone is found with or without its base in the name. */
  find(node: string, name: string): Volume | undefined {
    return this.#shelf(node).get(shelfKey(this.parse(name)));
  }

  /** Stores a volume, in place of any of that name. */
  put(node: string, name: string, details: VolumeData): Volume {
    this.remove(node, name);
    const { size, virtualSize, data, contents, snapshots, archive, notes } = details;
    const ctime = backupTime(name) ?? Math.floor(Date.now() / 1000);
    const identity = { ...this.parse(name), name, volid: `${this.id}:${name}`, ctime };
    const volume = {
      ...identity,
      size,
      virtualSize,
      data,
      contents,
      snapshots,
      archive,
      notes,
      protected: details.protected,
    };
    this.#shelf(node).set(shelfKey(volume), volume);
    const owner = `${this.#place(node)}/${volume.owner}`;
    this.#owned.set(owner, (this.#owned.get(owner) ?? new Set<Volume>()).add(volume));
    return volume;
  }

  remove(node: string, name: string): boolean {
    const volume = this.find(node, name);
    if (!volume) return false;
    this.#owned.get(`${this.#place(node)}/${volume.owner}`)?.delete(volume);
    return this.#shelf(node).delete(shelfKey(volume));
  }

  /** Bytes in use. Only thick LVM spends a disk's whole size; elsewhere a tenth counts as written. */
  used(node: string): number {
    const share = (volume: Volume): number => (volume.content === "images" && this.type !== "lvm" ? 0.1 : 1);
    const total = this.volumes(node).reduce((sum, volume) => sum + volume.size * share(volume), 0);
    return Math.min(this.capacity, Math.ceil(total));
  }

  /** What `df` says of the file system that holds it. */
  usage(node: string): { total: number; used: number } {
    return this.unmounted ? ROOT_FILE_SYSTEM : { total: this.capacity, used: this.used(node) };
  }

  /** Where the node keeps a volume. */
  path(name: string): string {
    const { content, file, owner, format } = this.parse(name);
    const { path = `/mnt/pve/${this.id}`, vgname, pool = "rbd" } = this.options;
    if (this.type === "btrfs" && content === "images" && format === "raw")
      return `${path}/images/${owner}/${file.replace(/\.raw$/, "")}/disk.raw`;
    if (this.traits.noun === "iscsi") return `/dev/disk/by-id/${file}`;
    if (this.traits.files)
      return `${path}/${content === "images" ? `images/${owner}` : (DIRECTORIES[content] ?? content)}/${file}`;
    if (this.type === "pbs") {
      const { username = "root@pam", server, datastore, namespace } = this.options;
      return `pbs://${username}@${server}:${datastore}/${file}${namespace ? `?ns=${namespace.replaceAll("/", "%2f")}` : ""}`;
    }
    if (this.type === "rbd") return `rbd:${pool}/${file}`;
    if (this.traits.noun === "zfs") return format === "subvol" ? `/${pool}/${file}` : `/dev/zvol/${pool}/${file}`;
    return `/dev/${vgname}/${file}`;
  }

  #place(node: string): string {
    if (this.unmounted) return `root of ${node}`;
    return this.shared ? "" : node;
  }

  #shelf(node: string): Map<string, Volume> {
    const shelf = this.#volumes.get(this.#place(node)) ?? new Map<string, Volume>();
    this.#volumes.set(this.#place(node), shelf);
    return shelf;
  }
}

function shelfKey({ content, owner, file }: VolumeName): string {
  return `${content}/${owner}/${file}`;
}

export function storageOf(cluster: Cluster, id: string): Storage {
  return cluster.storages.get(id) ?? fail(`storage '${id}' does not exist`);
}

/** The storage, provided that `node` can use it. */
export function enabledStorage(cluster: Cluster, id: string, node: string): Storage {
  const storage = storageOf(cluster, id);
  if (storage.options.disable === "1") fail(`storage '${id}' is disabled`);
  if (!storage.isOn(node)) fail(`storage '${id}' is not available on node '${node}'`);
  return storage;
}
