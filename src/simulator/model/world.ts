/** Every node that one simulator serves. Each belongs to one cluster, which for an unjoined node is itself alone. */
import type { Cluster, ClusterNode } from "./cluster.ts";

export class World {
  readonly clusters: Cluster[] = [];
  /** Gives a node a certificate of its cluster's authority, and restarts its API. */
  renewCertificate: (node: ClusterNode) => Promise<void> = async () => {};

  get nodes(): ClusterNode[] {
    return this.clusters.flatMap((cluster) => [...cluster.nodes.values()]);
  }

  /** Undefined for a node that has been removed from its cluster. */
  clusterOf(node: ClusterNode): Cluster | undefined {
    return this.clusters.find((cluster) => cluster.nodes.get(node.name) === node);
  }
}
