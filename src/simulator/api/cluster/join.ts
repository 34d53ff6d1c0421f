/** The task by which a node gives up its own configuration and joins a cluster. */
import { ApiError, errorText, fail } from "../../core/errors.ts";
import { ROOT } from "../../model/access.ts";
import type { Cluster, ClusterNode } from "../../model/cluster.ts";
import type { Job } from "../../model/tasks.ts";
import { networkOf } from "../network/interfaces.ts";
import { addMember } from "./corosync.ts";

const CONNECT_MS = 500;
/** How long the cluster file system takes to restart, and the certificate to be made. */
export const RESTART_MS = 2000;

export interface Join {
  readonly hostname: string;
  readonly password: string;
  readonly fingerprint: string;
  /** By the link's number. */
  readonly addresses: ReadonlyMap<string, string>;
  readonly nodeid?: number;
  readonly votes?: number;
  readonly force?: boolean;
}

function isReachedBy(node: ClusterNode, host: string): boolean {
  const { current, active } = networkOf(node);
  const cidrs = [...current].filter(([name]) => active.has(name)).flatMap(([, { cidr, cidr6 }]) => [cidr, cidr6]);
  const addresses = [node.address, ...cidrs.map((cidr) => cidr?.split("/")[0])];
  return [node.name, `${node.name}.${node.dns.search}`, ...addresses].includes(host);
}

function assertJoinable(job: Job, { addresses, force }: Join): void {
  const { cluster, node } = job;
  const isMember = cluster.name !== undefined;
  const foreign = [...addresses].filter(([, address]) => !isReachedBy(node, address));
  const problems = [
    isMember && "authentication key '/etc/corosync/authkey' already exists",
    isMember && "cluster config '/etc/pve/corosync.conf' already exists",
    cluster.guests.size > 0 && "this host already contains virtual guests",
    isMember && "corosync is already running, is this node already in a cluster?!",
    ...foreign.map(([number, address]) => `link${number}: cannot use IP '${address}', not found on local node!\n`),
  ].filter(Boolean);
  if (problems.length === 0) return;
  job.log(`detected the following error(s):\n${problems.map((problem) => `* ${problem}\n`).join("")}`);
  if (!force) fail("Check if node may join a cluster failed!");
  job.log("WARNING : detected error but forced to continue!");
}

async function logIn(job: Job, { hostname, fingerprint, password }: Join): Promise<Cluster> {
  const { world } = job.cluster;
  job.log(`Establishing API connection with host '${hostname}'`);
  await job.sleep(CONNECT_MS);
  const peer = world.nodes.find((node) => node.online && isReachedBy(node, hostname));
  const cluster = peer && world.clusterOf(peer);
  if (!peer || !cluster) fail(`500 Can't connect to ${hostname}:8006 (No route to host)`);
  const presented = (peer.certificate ?? cluster).fingerprint;
  if (presented !== fingerprint.toUpperCase()) fail(`fingerprint '${presented}' not verified, abort!`);
  if (cluster.access.users.get(ROOT)?.password !== password) throw new ApiError(401, "authentication failure\n");
  job.log("Login succeeded.\ncheck cluster join API version");
  return cluster;
}

/** From here on the node answers with the cluster's users, tokens, tickets and storages. Its tasks stay with it. */
function changeSides({ cluster: former, node }: Job, cluster: Cluster): void {
  for (const { vmid } of [...former.guests.values()].filter((guest) => guest.node === node.name))
    former.guests.delete(vmid);
  former.nodes.delete(node.name);
  cluster.nodes.set(node.name, node);
  for (const task of former.tasks.byUpid.values()) if (task.node === node) cluster.tasks.adopt(task);
  for (const hooks of cluster.hooks) hooks.nodeJoined?.(cluster, node, former);
}

export async function joinCluster(job: Job, join: Join): Promise<void> {
  const { cluster: former, node } = job;
  assertJoinable(job, join);
  const cluster = await logIn(job, join);
  job.log("Request addition of this node");
  try {
    addMember(cluster, { ...join, name: node.name, address: node.address });
  } catch (error) {
    job.log(`An error occurred on the cluster node: ${errorText(error)}`);
    fail("Cluster join aborted!");
  }
  job.log("Join request OK, finishing setup locally\nstopping pve-cluster service");
  // A cluster of one now expects two votes, and has no quorum until the new node's corosync runs.
  const waitsForVote = cluster.nodes.size === 1;
  if (waitsForVote) cluster.quorumLost = true;
  former.restarting = true;
  await former.clock.sleep(RESTART_MS);
  former.restarting = false;
  if (waitsForVote) cluster.quorumLost = false;
  changeSides(job, cluster);
  job.log("waiting for quorum...OK\n(re)generate node files\ngenerate new node certificate");
  await former.clock.sleep(RESTART_MS);
  job.log("generated new node certificate, restart pveproxy and pvedaemon services");
  await former.world.renewCertificate(node);
  job.log(`successfully added node '${node.name}' to cluster.`);
}
