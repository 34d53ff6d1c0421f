/** The APT sources of a fresh node, and the standard repositories that each version offers. */
import type { Major } from "../../core/params.ts";
import type { Cluster, ClusterNode } from "../../model/cluster.ts";

export interface Repository {
  readonly Types: readonly string[];
  readonly URIs: readonly string[];
  readonly Suites: readonly string[];
  readonly Components: readonly string[];
  readonly Comment?: string;
  readonly FileType: string;
  Enabled: 0 | 1;
}

export interface StandardRepository {
  readonly handle: string;
  readonly name: string;
  readonly description: string;
  /** The file that it is added to. */
  readonly path: string;
  readonly repository: Repository;
}

const RELEASES = {
  8: { suite: "bookworm", type: "list", ceph: ["Quincy", "Reef", "Squid"], installedCeph: "quincy" },
  9: { suite: "trixie", type: "sources", ceph: ["Squid", "Tentacle"], installedCeph: "squid" },
};
const CHANNELS = ["Enterprise", "No-Subscription", "Test"];
const FOLDER = "/etc/apt/sources.list.d";

function repository(pve: Major, uri: string, components: string[], suffix = ""): Repository {
  const { suite, type } = RELEASES[pve];
  return { Types: ["deb"], URIs: [uri], Suites: [suite + suffix], Components: components, FileType: type, Enabled: 1 };
}

export function standardRepositories(pve: Major): StandardRepository[] {
  const { type, ceph } = RELEASES[pve];
  const main = pve === 8 ? "/etc/apt/sources.list" : `${FOLDER}/proxmox.sources`;
  return [undefined, ...ceph].flatMap((release) =>
    CHANNELS.map((title) => {
      const channel = title.toLowerCase();
      const name = release ? `Ceph ${release} ${title}` : title;
      const product = release ? `ceph-${release.toLowerCase()}` : "pve";
      const host = channel === "enterprise" ? "https://enterprise.proxmox.com" : "http://download.proxmox.com";
      const ownComponent = pve === 8 && channel === "test" ? "pvetest" : `pve-${channel}`;
      const ownPath = channel === "enterprise" ? `${FOLDER}/pve-enterprise.${type}` : main;
      return {
        handle: release ? `${product}-${channel}` : channel,
        name,
        description: `The ${name} repository.`,
        path: release ? `${FOLDER}/ceph.${type}` : ownPath,
        repository: repository(pve, `${host}/debian/${product}`, [release ? channel : ownComponent]),
      };
    }),
  );
}

function installed(pve: Major): Map<string, Repository[]> {
  const debian = [
    repository(pve, "http://deb.debian.org/debian", ["main", "contrib"]),
    {
      ...repository(pve, "http://security.debian.org", ["main", "contrib"], "-security"),
      Comment: " security updates\n",
    },
  ];
  const handles = ["enterprise", `ceph-${RELEASES[pve].installedCeph}-enterprise`];
  const proxmox = standardRepositories(pve).filter(({ handle }) => handles.includes(handle));
  return new Map([
    [pve === 8 ? "/etc/apt/sources.list" : `${FOLDER}/debian.sources`, debian],
    ...proxmox.map((each): [string, Repository[]] => [each.path, [each.repository]]),
  ]);
}

const nodes = new WeakMap<ClusterNode, Map<string, Repository[]>>();

/** A node's repositories, by file. */
export function sourcesOf(cluster: Cluster, node: string): Map<string, Repository[]> {
  const files = nodes.get(cluster.node(node)) ?? installed(cluster.pve);
  nodes.set(cluster.node(node), files);
  return files;
}
