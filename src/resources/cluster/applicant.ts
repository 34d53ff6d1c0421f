/** The node that is to join, as its own endpoint shows it. Nothing here writes. */
import { inventory } from "../../guest/cluster/inventory.ts";
import type { Row } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import { identify } from "../cluster-identity.ts";
import { isRunning, memberOf, readMembership, readStatus, type Task, tasksOf } from "./membership.ts";

export interface Applicant {
  readonly name: string;
  /** The node's own API. */
  readonly own: Api;
  /** That of the cluster which it is to join. */
  readonly cluster: Api;
}

export function joinTasks(api: Api, node: string): Promise<Task[]> {
  return tasksOf(api, node, "clusterjoin");
}

export async function isListed({ cluster, name }: Applicant): Promise<boolean> {
  return memberOf(await readMembership(cluster), name) !== undefined;
}

export interface Standing {
  /** `begun` is a join that runs or has ended. `listed` is the cluster's word alone, where the node gives none. */
  readonly stage: "alone" | "begun" | "listed";
  /** The node's earlier attempts. */
  readonly ended: readonly string[];
}

/** Asks the node itself, and refuses one that is not the node which is meant, or that cannot join. */
export async function askNode(applicant: Applicant): Promise<Standing> {
  const { name, own, cluster } = applicant;
  // In this order, a join that goes on meanwhile cannot look like a node which is listed and has not joined.
  const wasListed = (await isListed(applicant)) || (await readStatus(cluster)).local === name;
  const tasks = await joinTasks(own, "localhost");
  const { local, clustered } = await readStatus(own);
  const ended = tasks.filter((task) => !isRunning(task)).map(({ upid }) => upid);
  if (local !== name) {
    const remedy = `Check endpoint, or write node = "${local}". A node keeps its host name when it joins.`;
    throw new Problem(`The endpoint leads to the node ${local}, and not to ${name}`, remedy, ["node"]);
  }
  if (tasks.some(isRunning)) return { stage: "begun", ended };
  if (!clustered && !wasListed) return { stage: "alone", ended };
  const [theirs, ours] = await Promise.all([identify(own), identify(cluster)]);
  // The provider's own node is the first member of the cluster that it is to become.
  if (!clustered && theirs === ours && !(await readMembership(cluster))) return { stage: "begun", ended };
  if (!clustered) {
    throw new Problem(
      `The cluster already has another node named ${name}`,
      `The one at endpoint is in no cluster. Give it another host name. If it was installed anew, or its join broke off, run \`pvecm delnode ${name}\` on a member first.`,
      ["node"],
    );
  }
  if (theirs === ours && (await isListed(applicant))) return { stage: "begun", ended };
  throw new Problem(
    theirs === ours ? `The node ${name} was removed from this cluster` : `The node ${name} is in another cluster`,
    "A node joins only once. Check endpoint, or install the node anew.",
    ["endpoint"],
  );
}

/** A node that has joined has another certificate and other logins, so it may well not answer as it did. */
export async function standingOf(applicant: Applicant): Promise<Standing> {
  try {
    return await askNode(applicant);
  } catch (error) {
    if (error instanceof PveError && (await isListed(applicant))) return { stage: "listed", ended: [] };
    throw error;
  }
}

export async function refuseGuests({ name, own }: Applicant): Promise<void> {
  const { guests } = await inventory(own, "fresh");
  if (guests.size === 0) return;
  throw new Problem(
    `The node ${name} has guests, so it cannot join`,
    `Joining would discard the configuration of ${[...guests.keys()].join(", ")}. Back them up and remove them, and restore them once it is a member. Or make this node the cluster's first.`,
    ["node"],
  );
}

/** The keys that say where a storage's data is. */
const PLACE = "storage type path server export share vgname thinpool pool monhost portal target datastore".split(" ");

interface UserRow {
  readonly userid: string;
  readonly tokens?: readonly { readonly tokenid: string }[] | null;
}

/** The users, tokens and storages that only the node has, as lines. */
export async function lossesOf({ own, cluster }: Applicant): Promise<string[]> {
  const [users, storages, remaining] = await Promise.all([
    own.get<UserRow[]>("/access/users", { full: true }),
    own.get<Row[]>("/storage"),
    cluster.get<Row[]>("/storage"),
  ]);
  const stays = (row: Row): boolean => remaining.some((other) => PLACE.every((key) => row[key] === other[key]));
  const lost = {
    Users: users.map(({ userid }) => userid).filter((userid) => userid !== "root@pam"),
    "API tokens": users.flatMap(({ userid, tokens }) => (tokens ?? []).map(({ tokenid }) => `${userid}!${tokenid}`)),
    "Storages, whose data stays": storages.filter((row) => !stays(row)).map(({ storage }) => String(storage)),
  };
  return Object.entries(lost).flatMap(([kind, names]) =>
    names.length > 0 ? `${kind}: ${names.sort().join(", ")}` : [],
  );
}

export function announceLosses(name: string, lines: readonly string[], report: Pick<Reporter, "warn">): void {
  const whole =
    "The cluster's users, tokens, permissions, storages, firewall and jobs take the place of the node's own, and it gets a new certificate.";
  report.warn(`Joining discards the configuration of ${name}`, [whole, ...lines].join("\n"), ["node"]);
}
