/** The ports on which the nodes answer, and the certificates that they present there. */
import type { Cluster, ClusterNode } from "../model/cluster.ts";
import type { World } from "../model/world.ts";
import { type Identity, nodeIdentity } from "./certificate.ts";
import { type Answer, exchange, type Site } from "./exchange.ts";
import { type Listener, listen } from "./server.ts";

const NO_ANSWER: Answer = { status: 0, reason: "", body: "", cut: "before" };

export class Endpoints {
  readonly #world: World;
  readonly #site: Omit<Site, "cluster">;
  readonly #host: string;
  readonly #identities: ReadonlyMap<Cluster, Identity>;
  readonly #renewed = new Map<ClusterNode, Identity>();
  readonly #listeners = new Map<Listener, ClusterNode>();
  #restart = Promise.resolve();

  constructor(world: World, site: Omit<Site, "cluster">, host: string, identities: ReadonlyMap<Cluster, Identity>) {
    this.#world = world;
    this.#site = site;
    this.#host = host;
    this.#identities = identities;
  }

  /** Resolves to the URL. */
  async open(node: ClusterNode, port = 0): Promise<string> {
    const identity = this.#renewed.get(node) ?? this.#authorityOf(node);
    const listener = await listen(identity, this.#host, port, async (request) => {
      const cluster = this.#world.clusterOf(node);
      return cluster && node.online ? exchange({ ...this.#site, cluster }, node, request) : NO_ANSWER;
    });
    this.#listeners.set(listener, node);
    return listener.endpoint;
  }

  /** Open connections break, as when pveproxy restarts. */
  renewCertificate(node: ClusterNode): Promise<void> {
    this.#restart = this.#restart.then(async () => {
      const identity = await nodeIdentity(this.#host, node.name, this.#authorityOf(node));
      this.#renewed.set(node, identity);
      node.certificate = identity;
      for (const [listener] of [...this.#listeners].filter(([, served]) => served === node)) {
        this.#listeners.delete(listener);
        await listener.close();
        await this.open(node, Number(new URL(listener.endpoint).port));
      }
    });
    return this.#restart;
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.#restart]);
    const listeners = [...this.#listeners.keys()];
    this.#listeners.clear();
    await Promise.all(listeners.map((listener) => listener.close()));
  }

  #authorityOf(node: ClusterNode): Identity {
    const cluster = this.#world.clusterOf(node);
    const identity = cluster && this.#identities.get(cluster);
    if (!identity) throw new Error(`The node ${node.name} is in no cluster.`);
    return identity;
  }
}
