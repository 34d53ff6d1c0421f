import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { splitList } from "../../schema/codecs.ts";

/** A row of `/cluster/resources`. Only existence, node, tags, lock and pool are live; the rest lags by seconds. */
export interface Row {
  readonly type: string;
  readonly node: string;
  readonly vmid?: number;
  readonly name?: string;
  readonly status?: string;
  readonly template?: number;
  readonly tags?: string;
  readonly pool?: string;
  readonly hastate?: string;
  readonly lock?: string;
  readonly storage?: string;
  readonly plugintype?: string;
  readonly maxcpu?: number;
  readonly mem?: number;
  readonly maxmem?: number;
  readonly disk?: number;
  readonly maxdisk?: number;
}

export interface Inventory {
  readonly guests: ReadonlyMap<number, Row>;
  readonly nodes: ReadonlyMap<string, Row>;
  /** By `node/storage`. */
  readonly storages: ReadonlyMap<string, Row>;
}

/** A row of a node's guest list, all of which is live. */
export interface LiveRow {
  readonly vmid: number | string;
  readonly name?: string;
  readonly status: string;
  readonly template?: number | string;
  readonly tags?: string;
}

export interface Storage {
  readonly id: string;
  readonly type: string;
  readonly content: readonly string[];
  readonly shared: boolean;
  readonly disabled: boolean;
  /** The nodes that it is limited to. */
  readonly nodes?: readonly string[];
  /** Its snapshots are chains of volumes. */
  readonly volumeChains: boolean;
  /** How many backups of one VMID it protects, if it sets a limit. */
  readonly maxProtected?: number;
}

/** Builds an index once for each reply, however many guests ask. */
function indexed<T, I>(build: (rows: readonly T[]) => I): (rows: readonly T[]) => I {
  const built = new WeakMap<readonly T[], I>();
  return (rows) => {
    const index = built.get(rows) ?? build(rows);
    built.set(rows, index);
    return index;
  };
}

const indexResources = indexed<Row, Inventory>((rows) => {
  const of = (...types: string[]): Row[] => rows.filter(({ type }) => types.includes(type));
  return {
    guests: new Map(of("qemu", "lxc").map((row) => [Number(row.vmid), row])),
    nodes: new Map(of("node").map((row) => [row.node, row])),
    storages: new Map(of("storage").map((row) => [`${row.node}/${row.storage}`, row])),
  };
});

const indexLive = indexed((rows: readonly LiveRow[]) => new Map(rows.map((row) => [Number(row.vmid), row])));

/** Lists grow with the fleet, so what is asked for each new guest makes do with an `earlier` one where it can. */
export type Age = "earlier" | "shared";

/** The cluster as far as the caller may see it. */
export async function inventory(api: Api, age: Age | "fresh" = "shared"): Promise<Inventory> {
  const path = "/cluster/resources";
  return indexResources(await (age === "fresh" ? api.get<Row[]>(path) : api[age]<Row[]>(path)));
}

export function isOffline({ nodes }: Inventory, node: string): boolean {
  return nodes.get(node)?.status === "offline";
}

export async function liveGuests(
  api: Api,
  node: string,
  kind: GuestKind,
  age: Age = "shared",
): Promise<ReadonlyMap<number, LiveRow>> {
  const path = apiPath`/nodes/${node}/${kind}`;
  // A guest that is destroyed while the node makes the list fails it with that guest's "does not exist".
  return indexLive((await unless(api[age]<LiveRow[]>(path), "absent")) ?? (await api.get<LiveRow[]>(path)));
}

export interface Listed {
  readonly vmId: number;
  readonly node: string;
  readonly name?: string;
  readonly template: boolean;
  /** `unknown` on a node that does not answer. */
  readonly status: string;
  readonly tags: readonly string[];
  readonly pool?: string;
}

/** Every visible guest of a kind, by VMID, with live names. Those of an unreachable node are as last reported. */
export async function listGuests(api: Api, kind: GuestKind, age: Age = "shared"): Promise<Listed[]> {
  const cluster = await inventory(api, age);
  const rows = [...cluster.guests.values()].filter(({ type }) => type === kind);
  const perNode = [...new Set(rows.map(({ node }) => node))].map(async (node) => {
    const live = isOffline(cluster, node) ? undefined : await unless(liveGuests(api, node, kind, age), "unreachable");
    return rows
      .filter((row) => row.node === node)
      .map((row): Listed => {
        const vmId = Number(row.vmid);
        const { name, template, tags } = live?.get(vmId) ?? row;
        return {
          vmId,
          node,
          name: name === `VM ${vmId}` ? undefined : name,
          template: Number(template) === 1,
          status: live?.get(vmId)?.status ?? "unknown",
          tags: splitList(tags ?? ""),
          pool: row.pool,
        };
      });
  });
  return (await Promise.all(perNode)).flat().sort((a, b) => a.vmId - b.vmId);
}

interface StorageRow {
  readonly storage: string;
  readonly type: string;
  readonly content?: string;
  readonly nodes?: string;
  readonly shared?: number | string;
  readonly disable?: number | string;
  readonly "snapshot-as-volume-chain"?: number | string;
  readonly "max-protected-backups"?: number | string;
}

const ALWAYS_SHARED = ["nfs", "cifs", "rbd", "cephfs", "glusterfs", "iscsi", "iscsidirect", "zfs", "pbs"];

/** The storages that the caller may use or audit. */
export async function allStorages(api: Api): Promise<Storage[]> {
  const rows = await api.shared<StorageRow[]>("/storage");
  return rows
    .map((row) => ({
      id: row.storage,
      type: row.type,
      content: splitList(row.content ?? ""),
      shared: Number(row.shared) === 1 || ALWAYS_SHARED.includes(row.type),
      disabled: Number(row.disable) === 1,
      nodes: row.nodes ? splitList(row.nodes) : undefined,
      volumeChains: Number(row["snapshot-as-volume-chain"]) === 1,
      maxProtected: Number(row["max-protected-backups"]) >= 0 ? Number(row["max-protected-backups"]) : undefined,
    }))
    .sort((a, b) => a.id.localeCompare(b.id));
}

/** Those of them that are enabled on a node. */
export async function storagesOn(api: Api, node: string): Promise<Storage[]> {
  return (await allStorages(api)).filter(({ disabled, nodes }) => !disabled && (nodes?.includes(node) ?? true));
}

/** Whether its volumes are files, and so can be in another format than raw. */
export function holdsFiles({ type }: Storage): boolean {
  return ["dir", "nfs", "cifs", "glusterfs", "cephfs"].includes(type);
}

export function isShared(storages: readonly Storage[], id: string | undefined): boolean {
  return storages.some((storage) => storage.id === id && storage.shared);
}

export function diskContent(kind: GuestKind): string {
  return kind === "qemu" ? "images" : "rootdir";
}

/** The bridges and VNets of a node that the caller may see. */
export async function bridgesOn(api: Api, node: string): Promise<string[]> {
  const rows = await api.shared<{ iface: string }[]>(apiPath`/nodes/${node}/network`, { type: "any_bridge" });
  return rows.map(({ iface }) => iface).sort();
}
