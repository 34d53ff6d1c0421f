/** Joins a node, or sees a join to its end that an earlier run began. */
import { inventory } from "../../guest/cluster/inventory.ts";
import type { Api } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import {
  type Applicant,
  announceLosses,
  askNode,
  isListed,
  joinTasks,
  lossesOf,
  refuseGuests,
  standingOf,
} from "./applicant.ts";
import { ifAnswered, isRunning, linkParams, type Membership, readMembership, readStatus } from "./membership.ts";

export interface Join extends Applicant {
  readonly links: readonly string[] | null;
  /** That of root on the cluster. It throws if the provider does not have it. */
  clusterPassword(): string;
  /** The API at the node's endpoint, if that presents this certificate. */
  pinnedTo(fingerprint: string): Api;
  /** Milliseconds to wait for members that are not online. */
  readonly patience: number;
}

interface JoinInfo {
  readonly preferred_node: string;
  readonly nodelist: readonly { readonly name: string; readonly pve_addr?: string; readonly pve_fp?: string }[];
}

export function checkLinks({ linkNumbers }: Membership, links: readonly string[] | null): void {
  if ((links?.length ?? 1) === linkNumbers.length) return;
  throw new Problem(
    "Invalid links",
    `A member needs one address for each of the cluster's links, in their order, and the cluster has ${linkNumbers.length}.`,
    ["links"],
  );
}

/** A join raises the votes that a quorum takes before the new node casts its own, and another join may be under way. */
async function awaitAllMembers({ cluster, name, patience }: Join): Promise<Membership> {
  const api = cluster.within(patience);
  let away: string[] = [];
  const waiting = api.until("the cluster's members", async () => {
    const [membership, { quorate, online }] = await Promise.all([readMembership(api), readStatus(api)]);
    away = membership?.members.map((member) => member.name).filter((member) => !online.includes(member)) ?? [];
    return quorate && away.length === 0 ? membership : undefined;
  });
  const whole = await unless(waiting, "timeout");
  if (whole) return whole;
  throw new Problem(
    `${name} cannot join while ${away.length > 0 ? `${away.join(", ")} is not online` : "the cluster has no quorum"}`,
    "A join could cost the cluster its quorum. Bring every member back, or remove one that is gone for good with `pvecm delnode`. Nothing was changed.",
  );
}

async function begin(join: Join, ended: readonly string[]): Promise<void> {
  const { name, own, cluster, links } = join;
  const password = join.clusterPassword();
  const membership = await awaitAllMembers(join);
  checkLinks(membership, links);
  await refuseGuests(join);
  const [losses, { nodelist, preferred_node }] = await Promise.all([
    lossesOf(join),
    cluster.get<JoinInfo>("/cluster/config/join"),
  ]);
  if (losses.length > 0) announceLosses(name, losses, cluster.caller);
  const peer = nodelist.find((member) => member.name === preferred_node);
  const params = { hostname: peer?.pve_addr, fingerprint: peer?.pve_fp, password };
  const happened = async (): Promise<boolean> => {
    const tasks = await ifAnswered(joinTasks(own, "localhost"));
    return tasks?.some(({ upid }) => !ended.includes(upid)) || isListed(join);
  };
  cluster.caller.progress(`Joining ${name} to the cluster ${membership.name}`);
  const numbered = linkParams(links, membership.linkNumbers);
  await own.write("POST", "/cluster/config/join", { ...params, ...numbered }, { happened });
}

async function isOnline({ cluster, name }: Join): Promise<boolean> {
  return (await ifAnswered(readStatus(cluster)))?.online.includes(name) ?? false;
}

/** Throws the failure of the node's task. The node can tell of one only while it has its own certificate. */
async function reportFailure(join: Join, ended: readonly string[]): Promise<void> {
  const tasks = await ifAnswered(joinTasks(join.own, "localhost"));
  const attempt = tasks?.findLast(({ upid }) => !ended.includes(upid));
  if (!attempt || tasks?.some(isRunning) || (await isOnline(join))) return;
  await join.own.waitForTask(attempt.upid).catch((error: unknown) => {
    if (!(error instanceof PveError) || error.facts.ambiguous) return;
    const refused = /authentication fail|two-factor/i.test(error.message)
      ? "\nThe node logs in to the cluster as root@pam with the provider's password, and cannot give a second factor."
      : "";
    throw new Problem(`The node ${join.name} could not join`, error.message + refused);
  });
}

/** The node answers through the cluster, has ended its task, and has reported the figures by which guests are placed. */
async function isReady({ cluster, name }: Join): Promise<boolean> {
  const tasks = await ifAnswered(joinTasks(cluster, name));
  if (!tasks || tasks.some(isRunning)) return false;
  return (await ifAnswered(inventory(cluster, "fresh")))?.nodes.get(name)?.status === "online";
}

/** Watches from the cluster's side, since the node's tickets and certificate end on the way. */
async function follow(join: Join, ended: readonly string[] | undefined): Promise<void> {
  const waiting = join.cluster.until(`${join.name} to be an online member`, async () => {
    if (await isOnline(join)) return (await isReady(join)) || undefined;
    if (ended) await reportFailure(join, ended);
    return undefined;
  });
  await waiting.catch((error: unknown) => {
    if (!hasCode(error, "timeout")) throw error;
    throw new Problem(
      error.message,
      "The join may still be running, and another apply goes on waiting for it. Check that the node is on, and that the members reach each other on UDP ports 5405 to 5412. `journalctl -u corosync` on the node says more.",
    );
  });
}

/** Makes sure that the member of this name is the node at the endpoint. The certificate that the cluster gave it proves that. */
async function confirm(join: Join): Promise<void> {
  const { nodelist } = await join.cluster.get<JoinInfo>("/cluster/config/join");
  const fingerprint = nodelist.find(({ name }) => name === join.name)?.pve_fp;
  try {
    if (fingerprint) return void (await askNode({ ...join, own: join.pinnedTo(fingerprint) }));
  } catch (error) {
    // Only a server that passed the check of its certificate gets to refuse a login.
    if (hasCode(error, "forbidden")) return;
    if (!(error instanceof PveError)) throw error;
  }
  join.own.forget();
  await askNode(join);
}

export async function joinCluster(join: Join): Promise<void> {
  const { stage, ended } = await standingOf(join);
  if (stage === "alone") await begin(join, ended);
  await follow(join, stage === "listed" ? undefined : ended);
  join.cluster.forget();
  if (stage === "listed") await confirm(join);
}
