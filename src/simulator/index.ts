/** A Proxmox VE cluster behind its HTTPS API. */
import { randomBytes, randomUUID } from "node:crypto";
import { areas } from "./api/index.ts";
import type { ClusterDescription, Settings } from "./control/description.ts";
import { Faults } from "./control/faults.ts";
import { furnish } from "./control/furnish.ts";
import { type LocalCall, localCall } from "./control/local-call.ts";
import { Clock } from "./core/clock.ts";
import { Router } from "./core/router.ts";
import { authorityIdFor, identityFor } from "./http/certificate.ts";
import { type Answer, exchange, type LoggedRequest, type Site } from "./http/exchange.ts";
import { type Listener, listen } from "./http/server.ts";
import { Workers } from "./http/workers.ts";
import { newUser, ROOT } from "./model/access.ts";
import { Cluster } from "./model/cluster.ts";
import { locate } from "./model/volumes.ts";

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
  /** The model itself, for what no call tells, such as stored secrets. */
  readonly cluster: Cluster;
  /** The bytes of a file of up to 16 MiB, as `node` (the first unless given) holds it. */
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
const NO_ANSWER: Answer = { status: 0, reason: "", body: "", cut: "before" };

function addRoot(cluster: Cluster): Pick<Simulator, "token" | "password"> {
  const password = randomBytes(12).toString("hex");
  const secret = randomUUID();
  cluster.access.users.set(ROOT, {
    ...newUser(),
    password,
    tokens: new Map([["test", { secret, privsep: false, expire: 0 }]]),
  });
  return { token: `${ROOT}!test=${secret}`, password };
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
  const identity = await identityFor(host);
  const cluster = new Cluster(pve, new Clock(Math.max(timeScale, 1e-6)), areas);
  cluster.certificate = identity.cert;
  cluster.fingerprint = identity.fingerprint;
  cluster.haRoundMs = options.haRoundMs ?? described.haRoundMs ?? cluster.haRoundMs;
  const credentials = addRoot(cluster);
  const faults = new Faults(cluster);
  const call = localCall(cluster, router);
  const site: Site = {
    cluster,
    router,
    faults,
    latency,
    requests: [],
    onRequest: options.onRequest,
    workers: profile === "real" ? new Workers() : undefined,
  };
  const listeners: Listener[] = [];

  const open = async (name: string, onPort: number): Promise<string> => {
    const node = cluster.node(name);
    const listener = await listen(identity, host, onPort, async (request) =>
      node.online ? exchange(site, node, request) : NO_ANSWER,
    );
    listeners.push(listener);
    return listener.endpoint;
  };
  const close = async (): Promise<void> => {
    cluster.clock.stop();
    await Promise.all(listeners.splice(0).map((listener) => listener.close()));
  };
  const settle = async (): Promise<void> => {
    await cluster.tasks.idle();
    cluster.statistics.refresh();
  };

  try {
    await furnish(cluster, call, faults, described);
    const endpoint = await open([...cluster.nodes.keys()][0] ?? "", port);
    cluster.authorityId = authorityIdFor(endpoint, cluster.name);
    const { fingerprint, cert: certificate } = identity;
    const endpointOf = (node: string): Promise<string> => open(node, 0);
    return {
      endpoint,
      ...credentials,
      cluster,
      fingerprint,
      certificate,
      requests: site.requests,
      call,
      faults,
      file: (volid, node = [...cluster.nodes.keys()][0] ?? "") =>
        locate({ cluster, node: cluster.node(node) }, volid).volume?.data,
      putLxcLines(vmid, lines) {
        const guest = cluster.guests.get(vmid);
        if (!guest) throw new Error(`There is no container ${vmid}.`);
        if (lines.length > 0) guest.config.values.lxc = JSON.stringify(lines);
        else delete guest.config.values.lxc;
      },
      putFile(volid, data, node = [...cluster.nodes.keys()][0] ?? "") {
        const { storage, name } = locate({ cluster, node: cluster.node(node) }, volid);
        storage.put(node, name, { size: data.length, data });
      },
      endpointOf,
      settle,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
