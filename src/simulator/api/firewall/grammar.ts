/** The firewall's notations for addresses, ports, protocols and macros. */
import { isIP } from "node:net";
import { fail } from "../../core/errors.ts";
import { NAME } from "./model.ts";

const words = (all: string): string[] => all.trim().split(/\s+/);

export const MACROS = words(`Amanda Auth BGP BitTorrent BitTorrent32 Ceph CVS Citrix DAAP DCC DHCPfwd DHCPv6 DNS Distcc
  FTP Finger GNUnet GRE Git HKP HTTP HTTPS ICPV2 ICQ IMAP IMAPS IPIP IPsec IPsecah IPsecnat IRC Jetdirect L2TP LDAP LDAPS
  MSNP MSSQL Mail MDNS Munin MySQL NeighborDiscovery NNTP NNTPS NTP OSPF OpenVPN PCA PMG POP3 POP3S PPtP Ping PostgreSQL
  Printer RDP RIP RNDC Razor Rdate Rsync SANE SMB SMBswat SMTP SMTPS SNMP SPAMD SSH SVN SixXS SPICEproxy Squid Submission
  Syslog TFTP Telnet Telnets Time Trcrt VNC VNCL Web Webcache Webmin Whois`);

// Proxmox reads these two from /etc/protocols and /etc/services. The commoner names stand in for the files.
const PROTOCOLS = words(`ip icmp igmp ggp ipencap tcp egp igp udp dccp ipv6 ipv6-route ipv6-frag rsvp gre esp ah icmpv6
  ipv6-icmp eigrp ospf ipip etherip pim ipcomp vrrp l2tp isis sctp udplite`);
const SERVICES = words(`echo ftp-data ftp ssh telnet smtp whois domain bootps bootpc tftp http www kerberos pop3 sunrpc
  auth nntp ntp netbios-ns netbios-dgm netbios-ssn imap imap2 snmp snmp-trap bgp ldap https microsoft-ds submissions isakmp
  syslog submission ipp ldaps rsync ftps imaps pop3s socks openvpn ms-sql-s radius nfs iscsi-target mysql ms-wbt-server
  ipsec-nat-t sip mdns postgresql amqp redis http-alt puppet git zabbix-agent zabbix-trapper`);
const ICMP_TYPES = words(`any echo-reply destination-unreachable network-unreachable host-unreachable
  protocol-unreachable port-unreachable fragmentation-needed source-quench redirect echo-request router-advertisement
  router-solicitation time-exceeded parameter-problem timestamp-request timestamp-reply no-route packet-too-big
  neighbor-solicitation neighbour-solicitation neighbor-advertisement neighbour-advertisement`);

export const ALIAS = new RegExp(`^(dc/|guest/)?(${NAME.source})$`);
export const hasPorts = (proto: string): boolean => /^(udp|17|udplite|136|tcp|6|dccp|33|sctp|132)$/.test(proto);
export const isIcmp = (proto: string): boolean => /^(icmp|1|icmpv6|ipv6-icmp|58)$/.test(proto);

export function checkProtocol(proto: string): void {
  const known = PROTOCOLS.includes(proto) || (/^\d+$/.test(proto) && Number(proto) < 256);
  if (proto && !known) fail(`unknown protocol '${proto}'`);
}

export function checkIcmpType(type: string): void {
  if (type && !ICMP_TYPES.includes(type)) fail(`invalid icmp-type value '${type}'`);
}

function items(list: string): string[] {
  if (list.endsWith(",")) fail("extraneous commas in list");
  return list === "" ? [] : list.split(",");
}

export function checkPorts(list: string, icmp: boolean): void {
  let count = 0;
  for (const item of items(list)) {
    const ports = /^\d+(:\d+)?$/.test(item) ? item.split(":").map(Number) : [];
    const [first = 0, last = first] = ports;
    const named = SERVICES.includes(item) || (icmp && ICMP_TYPES.includes(item));
    if (ports.length === 0 && !named) fail(`invalid port '${item}'`);
    for (const port of ports) if (port > 65_535) fail(`invalid port '${port}'`);
    if (first > last) fail(`backwards range '${first}:${last}' not allowed, did you mean '${last}:${first}'?`);
    count += ports.length;
  }
  if (count > 15) fail("too many entries in port list (> 15 numbers)");
}

const compressed = (ipv6: string): string => new URL(`http://[${ipv6}]`).hostname.slice(1, -1);

/** The address with the bits beyond the prefix cleared. */
function masked(address: string, prefix: number): string {
  const keep = (width: number) => (part: number, index: number) =>
    part & ~(2 ** Math.min(width, Math.max(0, (index + 1) * width - prefix)) - 1);
  if (isIP(address) === 4) return address.split(".").map(Number).map(keep(8)).join(".");
  const [head = [], tail = []] = compressed(address)
    .split("::")
    .map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  const kept = groups.map((group) => Number.parseInt(group, 16)).map(keep(16));
  return compressed(kept.map((group) => group.toString(16)).join(":"));
}

export interface Network {
  readonly version: number;
  /** As written, less a prefix that covers the whole address. */
  readonly short: string;
  /** The same, with the host bits cleared. */
  readonly clean: string;
  readonly hasHostBits: boolean;
}

export function parseNetwork(cidr: string): Network {
  const [, address = "", prefix] = /^([\da-f.:]+)(?:\/(\d+))?$/i.exec(cidr) ?? [];
  const version = isIP(address) || fail("value does not look like a valid IP address or CIDR network");
  const width = version === 4 ? 32 : 128;
  if (Number(prefix) > width) fail(`Invalid prefix length /${prefix}`);
  const suffix = Number(prefix ?? width) === width ? "" : `/${prefix}`;
  const network = prefix === undefined ? address : masked(address, Number(prefix));
  const hasHostBits = prefix !== undefined && network !== masked(address, width);
  return { version, short: address + suffix, clean: network + suffix, hasHostBits };
}

/** Checks a rule's source or destination, and gives its IP version unless it is a name. */
export function addressVersion(list: string): number | undefined {
  if (/^\+\S+$/.test(list) || ALIAS.test(list)) return undefined;
  const versions = items(list).map((item) => {
    const [first = "", last] = item.split("-");
    const [address = ""] = first.split("/");
    if (!isIP(address) || (last !== undefined && !isIP(last))) fail(`invalid IP address: Invalid IP address ${item}`);
    const { version, hasHostBits } = parseNetwork(first);
    return hasHostBits ? fail(`invalid IP address: Invalid prefix ${item}`) : version;
  });
  if (new Set(versions).size > 1) fail(`detected mixed ipv4/ipv6 addresses in address list '${list}'`);
  if (versions.length > 1 && list.includes("-")) fail("you can't use a range in a list");
  return versions[0];
}
