/** What must hold for the fabrics file as a whole, whenever it is written. */
import { fail } from "../../core/errors.ts";
import { holds, numberOf, overlap, rangeOf } from "./addresses.ts";
import type { Config, Section } from "./state.ts";

const FAMILIES = [
  { ip: "ip", prefix: "ip_prefix", subject: "IP", object: "IPv4" },
  { ip: "ip6", prefix: "ip6_prefix", subject: "IPv6", object: "IPv6" },
] as const;

function checkMembers(id: string, fabric: Section, members: readonly Section[]): void {
  for (const family of FAMILIES) {
    const prefix = fabric[family.prefix];
    for (const { node_id, [family.ip]: ip } of members) {
      if (ip && !prefix) fail(`fabric '${id}' does not have an IP prefix configured for the node IP ${ip}`);
      if (prefix && !ip)
        fail(`node '${id}_${node_id}' does not have an IP configured for this fabric prefix ${prefix}`);
      if (ip && prefix && !holds(prefix, ip)) fail(`node IP ${ip} is outside the IP prefix ${prefix} of the fabric`);
    }
    const ips = members.flatMap((member) => member[family.ip] ?? []).map(numberOf);
    if (new Set(ips).size < ips.length) fail(`fabric ${id} contains nodes with duplicated IPs`);
  }
  if (!fabric.ip_prefix && (fabric.protocol === "ospf" || !fabric.ip6_prefix))
    fail(`fabric '${id}' does not have an IP prefix configured`);
  if (fabric.protocol === "ospf" && fabric.ip6_prefix) fail("IPv6 is currently not supported for protocol ospf");
}

function checkPair(one: Section, other: Section): void {
  for (const { prefix, subject, object } of FAMILIES) {
    const [a, b] = [one[prefix], other[prefix]];
    if (a && b && overlap(rangeOf(a), rangeOf(b)))
      fail(`${subject} prefix ${b} in fabric '${other.id}' overlaps with ${object} prefix ${a} in fabric '${one.id}'`);
  }
  const [a, b] = [one, other].map(({ area }) => area && (area.includes(".") ? numberOf(area) : BigInt(area)));
  if (a !== undefined && a === b) fail("duplicate OSPF area");
}

export function checkFabrics({ fabrics, fabricNodes }: Config): void {
  const [all, nodes] = [[...fabrics.values()], [...fabricNodes.values()]];
  for (const [index, one] of all.entries()) for (const other of all.slice(index + 1)) checkPair(one, other);
  const used = nodes.flatMap(({ node_id, interfaces = "" }) =>
    [...interfaces.matchAll(/name=([^,\n]+)/g)].map(([, name]) => `${node_id} ${name}`),
  );
  if (new Set(used).size < used.length) fail("interface is already in use by another fabric");
  for (const [id, fabric] of fabrics)
    checkMembers(
      id,
      fabric,
      nodes.filter(({ fabric_id }) => fabric_id === id),
    );
}
