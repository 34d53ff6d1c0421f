/** What the cluster and its members have in common: who belongs, by which links, and who may change that. */
import { isIP } from "node:net";
import type { Connection } from "../../objects/connection.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { type Field, textList } from "../../schema/attributes.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { equal, isKnown } from "../../schema/values.ts";

export interface Member {
  readonly name: string;
  readonly nodeId: number;
  /** Its addresses, in the order of the cluster's links. */
  readonly links: readonly string[];
}

export interface Membership {
  readonly name: string;
  readonly members: readonly Member[];
  /** Corosync's numbers for the links, which may have gaps. */
  readonly linkNumbers: readonly number[];
}

const LINK_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7];

/** The key of the queue in which the membership changes. */
export const ONE_AT_A_TIME = "the cluster's membership";

/** What corosync's configuration says. Undefined for a node that is in no cluster. */
export async function readMembership(api: Api): Promise<Membership | undefined> {
  const totem = await api.get<{ cluster_name?: string } | null>("/cluster/config/totem");
  if (!totem?.cluster_name) return undefined;
  const rows = await api.get<Record<string, string | undefined>[]>("/cluster/config/nodes");
  const linkNumbers = LINK_NUMBERS.filter((number) => rows.some((row) => row[`ring${number}_addr`]));
  const members = rows.map((row) => ({
    name: row.name ?? row.node ?? "",
    nodeId: Number(row.nodeid),
    links: linkNumbers.flatMap((number) => row[`ring${number}_addr`] ?? []),
  }));
  return { name: totem.cluster_name, members, linkNumbers };
}

export function memberOf(membership: Membership | undefined, node: string): Member | undefined {
  return membership?.members.find(({ name }) => name === node);
}

export interface Status {
  readonly clustered: boolean;
  readonly quorate: boolean;
  /** The node that answered. */
  readonly local: string;
  readonly online: readonly string[];
  /** The address that each node's name resolves to. */
  readonly addresses: ReadonlyMap<string, string | undefined>;
}

interface StatusRow {
  readonly type: string;
  readonly name: string;
  readonly ip?: string;
  readonly quorate?: number;
  readonly local?: number;
  readonly online?: number;
}

export async function readStatus(api: Api): Promise<Status> {
  const rows = await api.get<StatusRow[]>("/cluster/status");
  const [cluster, nodes] = [rows.find(({ type }) => type === "cluster"), rows.filter(({ type }) => type === "node")];
  return {
    clustered: cluster !== undefined,
    quorate: Number(cluster?.quorate) === 1,
    local: nodes.find(({ local }) => Number(local) === 1)?.name ?? "",
    online: nodes.filter(({ online }) => Number(online) === 1).map(({ name }) => name),
    addresses: new Map(nodes.map(({ name, ip }) => [name, ip])),
  };
}

export interface Task {
  readonly upid: string;
  readonly endtime?: number;
}

/** A node's tasks of one type, the newest first. */
export function tasksOf(api: Api, node: string, type: string): Promise<Task[]> {
  return api.get(apiPath`/nodes/${node}/tasks`, { typefilter: type, source: "all" });
}

export const isRunning = ({ endtime }: Task): boolean => !endtime;

/** For polling a node that restarts its services, during which a request can fail in any way. */
export async function ifAnswered<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof PveError) return undefined;
    throw error;
  }
}

/** The provider's password, if it is root's. `doing` begins a sentence. */
export function requireRoot(api: Api, { password }: Connection, doing: string): string {
  if (api.user === "root@pam" && password !== undefined) return password;
  throw new Problem(
    `${doing} needs root@pam with its password`,
    `The provider logs in as ${api.user}${api.user === "root@pam" ? " with a ticket" : ""}, and Proxmox lets no API token do this, not even root's. ` +
      'Give the provider username = "root@pam" and password, and no api_token. Later plans can use a token again.',
  );
}

const spelled = (links: readonly string[]): string[] => links.map((address) => address.trim().toLowerCase());

export const sameLinks = (a: readonly string[], b: readonly string[]): boolean => equal(spelled(a), spelled(b));

function linksFault(links: readonly string[]): string | undefined {
  const addresses = spelled(links);
  const bad = addresses.find((address) => !isIP(address) && !/^(?![\d.]+$)[a-z\d]([a-z\d.-]*[a-z\d])?$/.test(address));
  if (bad !== undefined) return `${JSON.stringify(bad)} is no address or host name. Write one such as "192.0.2.10".`;
  return new Set(addresses).size < addresses.length ? "Each link needs an address of its own." : undefined;
}

export function linksAttribute(description: string): Field<readonly string[] | null> {
  const limits = { minItems: 1, maxItems: LINK_NUMBERS.length };
  return textList(description, { computed: true, ...limits, check: linksFault, same: sameLinks });
}

export function linkParams(
  links: readonly string[] | null,
  numbers: readonly number[] = LINK_NUMBERS,
): Record<string, string> {
  return Object.fromEntries(spelled(links ?? []).map((address, index) => [`link${numbers[index]}`, address]));
}

/** The refusal of a value other than the one that the cluster has. */
export function cannotChange(name: string, held: unknown): Problem {
  return new Problem(
    `The cluster has another value for ${name}`,
    `Proxmox's API cannot change it. Write ${name} = ${JSON.stringify(held)}, or edit /etc/pve/corosync.conf on a node first.`,
    [name],
  );
}

/** Refuses an edit of these attributes. One that is still unknown comes here again at apply. */
export function refuseEdits({ prior, planned }: Change, names: readonly string[], report: Reporter): void {
  for (const name of names) {
    if (!prior || prior[name] === null || !isKnown(planned[name]) || equal(prior[name], planned[name])) continue;
    const { summary, detail, path } = cannotChange(name, prior[name]);
    report.error(summary, detail, path);
  }
}
