/** The addresses that a running guest's card has. */
import { type Cluster, slice } from "../model/cluster.ts";
import type { Guest } from "./guest.ts";
import { hasBooted } from "./power.ts";

/** A hardware address keeps its lease, numbered in the order of asking. */
const leases = slice(() => new Map<string, number>());

function leaseOf(cluster: Cluster, mac: string): number {
  const known = leases(cluster);
  const lease = known.get(mac) ?? known.size;
  known.set(mac, lease);
  return lease;
}

function linkLocal(mac: string): string {
  const [a = 0, b = 0, c = 0, d = 0, e = 0, f = 0] = mac.split(":").map((byte) => Number.parseInt(byte, 16));
  const groups = [((a ^ 2) << 8) | b, (c << 8) | 0xff, 0xfe00 | d, (e << 8) | f];
  return `fe80::${groups.map((group) => group.toString(16)).join(":")}/64`;
}

/** In CIDR form: IPv4, then IPv6, then the link-local one. `ip` and `ip6` are addresses, `dhcp`, `auto` or `manual`. */
export function cardAddresses(
  cluster: Cluster,
  { run }: Guest,
  mac: string,
  { ip, ip6 }: { ip: string; ip6: string },
): string[] {
  if (!run) return [];
  const served = hasBooted({ cluster }, run, run.behaviour.dhcpMs);
  const lease = leaseOf(cluster, mac.toLowerCase());
  const { dhcp } = run.behaviour;
  const dynamic4 = served && ip === "dhcp" && (dhcp === "ipv4" || dhcp === "both");
  const dynamic6 = served && (ip6 === "dhcp" || ip6 === "auto") && dhcp !== "none";
  return [
    dynamic4 ? `198.18.${Math.floor(lease / 200) % 256}.${10 + (lease % 200)}/16` : ip,
    dynamic6 ? `2001:db8::${(0x100 + (lease % 0xff00)).toString(16)}/64` : ip6,
    linkLocal(mac),
  ].filter((address) => address.includes("/"));
}
