/** The SDN configuration: the files that edits go to, and the copy that an apply makes of them. */
import { fail } from "../../core/errors.ts";
import { sha1, splitList } from "../../core/text.ts";
import { type Cluster, type ClusterNode, slice } from "../../model/cluster.ts";

/** One object's options as text. The items of an array are lines. */
export type Section = Record<string, string | undefined>;
export type Sections = Map<string, Section>;

export type Kind = "zones" | "vnets" | "subnets" | "controllers" | "fabrics" | "fabricNodes";
export type Config = Record<Kind, Sections>;

const empty = (): Config => ({
  zones: new Map(),
  vnets: new Map(),
  subnets: new Map(),
  controllers: new Map(),
  fabrics: new Map(),
  fabricNodes: new Map(),
});

export const sdnOf = slice((): { staged: Config; running: Config; lock?: string } => ({
  staged: empty(),
  running: empty(),
}));

export const isOn = (zone: Section, node: ClusterNode): boolean =>
  !zone.nodes || splitList(zone.nodes).includes(node.name);

/** The applied VNets whose zone has the node. */
export function localVnets(cluster: Cluster, node: ClusterNode): { name: string; vnet: Section; zone: Section }[] {
  const { vnets, zones } = sdnOf(cluster).running;
  return [...vnets]
    .map(([name, vnet]) => ({ name, vnet, zone: zones.get(vnet.zone ?? "") ?? {} }))
    .filter(({ zone }) => isOn(zone, node));
}

export const digestOf = (...files: Sections[]): string => sha1(JSON.stringify(files.map((file) => [...file])));

/** Fails as Perl's `die` does without a final newline. */
export function die(message: string, file: string, line: number): never {
  return fail(`${message} at /usr/share/perl5/PVE/${file}.pm line ${line}.`);
}

/** Runs `work` on a copy of the staged files, which replaces them unless it throws. */
export function edit<T>(
  cluster: Cluster,
  failure: string,
  token: string | undefined,
  work: (config: Config) => T,
): Promise<T> {
  const sdn = sdnOf(cluster);
  const run = (): T => {
    if (sdn.lock !== undefined && sdn.lock !== token) die("invalid lock token provided!", "Network/SDN", 291);
    const config = structuredClone(sdn.staged);
    const result = work(config);
    sdn.staged = config;
    return result;
  };
  return cluster.locked("domain-sdn", run, failure);
}
