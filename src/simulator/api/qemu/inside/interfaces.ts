/** The network interfaces of the system inside a VM. */
import { truthy } from "../../../core/text.ts";
import { cardAddresses } from "../../../guests/addresses.ts";
import { matchesGlob } from "../../../guests/behaviour.ts";
import type { Guest } from "../../../guests/guest.ts";
import type { Job } from "../../../model/tasks.ts";
import { card, cardKeys } from "../keys.ts";
import { type Link, linksIn } from "./seed.ts";
import type { System } from "./system.ts";

const STATISTICS = Object.fromEntries(
  ["rx", "tx"].flatMap((way) => ["bytes", "dropped", "errs", "packets"].map((what) => [`${way}-${what}`, 0])),
);

function interfaceRow(name: string, mac: string, cidrs: readonly string[]): Record<string, unknown> {
  const addresses = cidrs.map((cidr) => {
    const [address, prefix] = cidr.split("/");
    return { "ip-address": address, "ip-address-type": cidr.includes(":") ? "ipv6" : "ipv4", prefix: Number(prefix) };
  });
  const details = addresses.length > 0 ? { "ip-addresses": addresses, statistics: STATISTICS } : {};
  return { name, "hardware-address": mac, ...details };
}

/** A card that the seed does not mention asks DHCP for what the guest's behaviour offers. */
function addressesOf(job: Job, guest: Guest, { run }: System, mac: string, link: Link | undefined): string[] {
  const offers6 = /^(ipv6|both)$/.test(run.behaviour.dhcp);
  const { addresses = [], dhcp4 = true, dhcp6 = false } = link ?? {};
  const ip6 = dhcp6 || (dhcp4 && offers6) ? "dhcp" : "manual";
  const all = [...addresses, ...cardAddresses(job.cluster, guest, mac, { ip: dhcp4 ? "dhcp" : "manual", ip6 })];
  return all.sort((a, b) => Number(a.includes(":")) - Number(b.includes(":")));
}

/** The answer to `network-get-interfaces`. */
export function interfacesOf(job: Job, guest: Guest, system: System): unknown[] {
  const { values } = guest.config;
  const links = system.seed ? linksIn(system.seed) : [];
  const cards = cardKeys(values).map((key, position) => {
    const { macaddr = "", link_down } = card.parse(values[key]);
    const mac = macaddr.toLowerCase();
    const names = [`eth${position}`, `ens${18 + Number(key.slice(3))}`];
    const nameIn = ({ pattern }: Link): string | undefined => names.find((name) => matchesGlob(pattern, name));
    const link = links.find((each) => (each.mac ? each.mac.toLowerCase() === mac : nameIn(each)));
    const name = link?.name ?? (link && nameIn(link)) ?? `eth${position}`;
    return interfaceRow(name, mac, truthy(link_down) ? [] : addressesOf(job, guest, system, mac, link));
  });
  const extra = Object.entries(system.run.behaviour.interfaces).map(([name, cidr]) =>
    interfaceRow(name, "02:42:00:00:00:01", [cidr]),
  );
  return [interfaceRow("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]), ...extra, ...cards];
}
