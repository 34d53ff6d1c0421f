/** `corosync.conf`: the members of a cluster, and the links between them. */
import { fail } from "../../core/errors.ts";
import { checked } from "../../core/formats.ts";
import { integer, numbered, required } from "../../core/params.ts";
import { type Options, properties } from "../../core/properties.ts";
import type { Cluster } from "../../model/cluster.ts";

export interface Member {
  readonly nodeid: number;
  readonly votes: number;
  /** By the link's number. */
  readonly addresses: ReadonlyMap<string, string>;
}

export interface Corosync {
  readonly members: Map<string, Member>;
  /** Each link's priority, where it has one. */
  readonly links: ReadonlyMap<string, string | undefined>;
  readonly tokenCoefficient: number;
  version: number;
}

export const TOKEN_COEFFICIENT = 125;

const address = checked(/^([\w.-]+|[\da-f:]+)$/i, "value does not look like a valid address");
const link = properties({ address: required(address), priority: integer(0, 255) }, { defaultKey: "address" });

export const linkParams = numbered("link", 8, link);

/** The links of a request, by number. */
export function linksIn(raw: Readonly<Record<string, string>>): Map<string, Options> {
  const given = Object.keys(linkParams).filter((key) => raw[key] !== undefined);
  return new Map(given.map((key) => [key.slice("link".length), link.parse(raw[key])]));
}

export function addressesOf(links: ReadonlyMap<string, Options>): Map<string, string> {
  return new Map([...links].map(([number, options]) => [number, options.address ?? ""]));
}

export const corosyncFiles = new WeakMap<Cluster, Corosync>();

/** Undefined for a node that is in no cluster. One that was described as a cluster has a single link. */
export function corosyncOf(cluster: Cluster): Corosync | undefined {
  if (cluster.name !== undefined && !corosyncFiles.has(cluster)) {
    const members = [...cluster.nodes.values()].map(({ name, address }, index): [string, Member] => [
      name,
      { nodeid: index + 1, votes: 1, addresses: new Map([["0", address]]) },
    ]);
    const links = new Map([["0", undefined]]);
    corosyncFiles.set(cluster, {
      members: new Map(members),
      links,
      tokenCoefficient: TOKEN_COEFFICIENT,
      version: members.length,
    });
  }
  return corosyncFiles.get(cluster);
}

export interface Applicant {
  readonly name: string;
  /** For the cluster's one link, if no links are given. */
  readonly address: string;
  readonly addresses: ReadonlyMap<string, string>;
  readonly nodeid?: number;
  readonly votes?: number;
}

function addressesFor(
  { links, members }: Corosync,
  { name, address, addresses }: Applicant,
): ReadonlyMap<string, string> {
  for (const [other, member] of members) {
    for (const [number, used] of other === name ? [] : member.addresses) {
      if ([...addresses.values()].includes(used))
        fail(`corosync: address '${used}' already used on link ring${number}_addr by node '${other}'`);
    }
  }
  if (addresses.size === 0 && links.size > 1)
    fail("no links given but multiple links found on other nodes, fallback only supported on single-link clusters");
  if (addresses.size === 0) return new Map([...links.keys()].map((number) => [number, address]));
  for (const number of [...links.keys(), ...addresses.keys()].sort()) {
    if (!addresses.has(number))
      fail(`corosync: link ${number} exists in cluster config but wasn't specified for new node`);
    if (!links.has(number)) fail(`corosync: link ${number} specified for new node doesn't exist in cluster config`);
  }
  return addresses;
}

/** What a member of the cluster does when a node asks to join. */
export function addMember(cluster: Cluster, applicant: Applicant): void {
  cluster.assertQuorum();
  const corosync = corosyncOf(cluster) ?? fail("invalid corosync.conf");
  const addresses = addressesFor(corosync, applicant);
  if (corosync.members.has(applicant.name)) fail(`can't add existing node '${applicant.name}'`);
  const taken = [...corosync.members.values()].map(({ nodeid }) => nodeid);
  let free = 1;
  while (taken.includes(free)) free++;
  corosync.members.set(applicant.name, { nodeid: applicant.nodeid ?? free, votes: applicant.votes ?? 1, addresses });
  corosync.version++;
}
