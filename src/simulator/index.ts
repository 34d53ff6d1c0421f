/** A Proxmox VE cluster behind its HTTPS API. */

import { randomBytes, randomUUID } from "node:crypto";
import { areas } from "./api/index.ts";
import type { ClusterDescription, Settings } from "./control/description.ts";
import { Faults } from "./control/faults.ts";
import { furnish } from "./control/furnish.ts";
import { type LocalCall, localCall } from "./control/local-call.ts";
import { unjoinedNodes } from "./control/unjoined.ts";
import { Clock } from "./core/clock.ts";
import { Router } from "./core/router.ts";
import { authorityIdFor, type Identity, identityFor, nodeIdentity } from "./http/certificate.ts";
import { Endpoints } from "./http/endpoints.ts";
import type { LoggedRequest } from "./http/exchange.ts";
import { Workers } from "./http/workers.ts";
import { newUser, ROOT } from "./model/access.ts";
import { Cluster, type ClusterNode } from "./model/cluster.ts";
import { locate } from "./model/volumes.ts";
import { World } from "./model/world.ts";

export type { ClusterDescription } from "./control/description.ts";
export type { Fault, Faults } from "./control/faults.ts";
export { SimulatorError } from "./control/local-call.ts";
export type { Behaviour } from "./guests/behaviour.ts";
export type { LoggedRequest } from "./http/exchange.ts";

export interface SimulatorOptions extends Settings {
  /** `lab` (the default), `bare`, the path of a cluster file, or what such a file would hold. */
  readonly cluster?: string | ClusterDescription;
  /** Is told of each request once it is answered. `requests` then stays empty, so a long run does not grow. */
  readonly onRequest?: (request: LoggedRequest) => void;
  /** A free one unless given. */
  readonly port?: number;
  /** 127.0.0.1 unless given. */
  readonly host?: string;
}

/** A node that starts outside the first node's cluster. Its token and certificate end when it joins. */
export type UnjoinedNode = Pick<Simulator, "endpoint" | "token" | "fingerprint" | "certificate" | "call">;

export interface Simulator {
  /** Of the first node, such as `https://127.0.0.1:41234/`. */
  readonly endpoint: string;
  /** `root@pam!test=<secret>`, without privilege separation. */
  readonly token: string;
  /** Of root@pam. */
  readonly password: string;
  /** The certificate's SHA-256, in upper case with colons. */
  readonly fingerprint: string;
  /** PEM, to trust as an authority. */
  readonly certificate: string;
  /** Every request over HTTPS, in order of arrival. Set its length to 0 to start afresh. */
  readonly requests: LoggedRequest[];
  /** Not logged, and untouched by faults. */
  readonly call: LocalCall;
  readonly faults: Faults;
  /** By name. They have the same `password`, and share `requests` and scripted faults. */
  readonly unjoined: Readonly<Record<string, UnjoinedNode>>;
  /** The model itself, for what no call tells, such as stored secrets. */
  readonly cluster: Cluster;
  /** The bytes of a file of up to 16 MiB, or of a disk that was imported from one, as `node` (the first unless given) holds it. */
  file(volid: string, node?: string): Buffer | undefined;
  /** Puts a file on a storage behind the API's back, as someone with a shell on `node` could. */
  putFile(volid: string, data: Buffer, node?: string): void;
  /** Replaces a container's raw `lxc.*` lines, which the API shows and only a shell can write. */
  putLxcLines(vmid: number, lines: readonly (readonly [key: string, value: string])[]): void;
  /** Opens a further endpoint, on which `node` is the one contacted. */
  endpointOf(node: string): Promise<string>;
  /** Waits until no task runs, then brings the lagging cluster-wide lists up to date. */
  settle(): Promise<void>;
  close(): Promise<void>;
}

const router = new Router(areas.flatMap((area) => area.routes));

/** Returns the token. */
function addRoot(cluster: Cluster, password: string): string {
  const secret = randomUUID();
  cluster.access.users.set(ROOT, {
    ...newUser(),
    password,
    tokens: new Map([["test", { secret, privsep: false, expire: 0 }]]),
  });
  return `${ROOT}!test=${secret}`;
}

export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const { cluster = "lab" } = options;
  if (typeof cluster !== "string") return start(cluster, options);
  if (cluster === "lab") return start({ extends: cluster }, options);
  // No HA manager ran on the recorded server.
  if (cluster === "bare") return start({ extends: cluster }, { haRoundMs: Infinity, ...options });
  const { withClusterFile } = await import("./control/cluster-file.ts");
  return withClusterFile(cluster, (described) => start(described, options));
}

async function start(described: ClusterDescription, options: SimulatorOptions): Promise<Simulator> {
  const { pve = described.pve ?? 9, profile = described.profile, port = 0, host = "127.0.0.1" } = options;
  const { timeScale = described.timeScale ?? 1, latency = described.latency ?? 0 } = options;
  const world = new World();
  const clock = new Clock(Math.max(timeScale, 1e-6));
  const password = randomBytes(12).toString("hex");
  const identities = new Map<Cluster, Identity>();

  /** A fresh installation. `current` follows its first node into any cluster that it joins. */
  const install = (identity: Identity) => {
    const own = new Cluster(world, pve, clock, areas);
    own.certificate = identity.cert;
    own.fingerprint = identity.fingerprint;
    own.haRoundMs = options.haRoundMs ?? described.haRoundMs ?? own.haRoundMs;
    world.clusters.push(own);
    identities.set(own, identity);
    let first: ClusterNode | undefined;
    const current = (): Cluster => (first && world.clusterOf(first)) ?? own;
    const call: LocalCall = (...request) => localCall(current(), router)(...request);
    const open = async (onPort: number): Promise<string> => {
      first = own.node([...own.nodes.keys()][0] ?? "");
      const endpoint = await endpoints.open(first, onPort);
      own.authorityId = authorityIdFor(endpoint, own.name);
      return endpoint;
    };
    const login = {
      token: addRoot(own, password),
      fingerprint: identity.fingerprint,
      certificate: identity.cert,
      call,
    };
    return { current, open, login };
  };

  const main = install(await identityFor(host));
  const faults = new Faults(main.current);
  const requests: LoggedRequest[] = [];
  const workers = profile === "real" ? new Workers() : undefined;
  const site = { router, faults, latency, requests, onRequest: options.onRequest, workers };
  const endpoints = new Endpoints(world, site, host, identities);
  world.renewCertificate = (node) => endpoints.renewCertificate(node);
  const close = (): Promise<void> => {
    clock.stop();
    return endpoints.close();
  };

  try {
    const unjoined: Record<string, UnjoinedNode> = {};
    for (const [name, description] of unjoinedNodes(described)) {
      const { current, open, login } = install(await nodeIdentity(host, name));
      await furnish(current(), login.call, new Faults(current), description);
      unjoined[name] = { ...login, endpoint: await open(0) };
    }
    await furnish(main.current(), main.login.call, faults, described);
    return {
      ...main.login,
      ...shellOf(main.current),
      endpoint: await main.open(port),
      password,
      requests,
      faults,
      unjoined,
      get cluster() {
        return main.current();
      },
      endpointOf: async (name) =>
        endpoints.open(world.nodes.find((node) => node.name === name) ?? main.current().node(name)),
      async settle() {
        for (const cluster of world.clusters) await cluster.tasks.idle();
        for (const cluster of world.clusters) cluster.statistics.refresh();
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

/** What only someone with a shell on a node could do. */
function shellOf(current: () => Cluster): Pick<Simulator, "file" | "putFile" | "putLxcLines"> {
  const find = (volid: string, name: string | undefined) => {
    const cluster = current();
    const node = cluster.node(name ?? [...cluster.nodes.keys()][0] ?? "");
    return { node, ...locate({ cluster, node }, volid) };
  };
  return {
    file(volid, node) {
      const { volume } = find(volid, node);
      return volume?.data ?? volume?.contents?.image;
    },
    putFile(volid, data, onNode) {
      const { storage, node, name } = find(volid, onNode);
      storage.put(node.name, name, { size: data.length, data });
    },
    putLxcLines(vmid, lines) {
      const guest = current().guests.get(vmid);
      if (!guest) throw new Error(`There is no container ${vmid}.`);
      if (lines.length > 0) guest.config.values.lxc = JSON.stringify(lines);
      else delete guest.config.values.lxc;
    },
  };
}
