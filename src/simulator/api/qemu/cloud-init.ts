/** The data that Proxmox puts on a cloud-init drive. */
import { fail } from "../../core/errors.ts";
import type { Options } from "../../core/properties.ts";
import { percentDecode, sha1, splitList, truthy } from "../../core/text.ts";
import type { GuestConfig, Settings } from "../../guests/config.ts";
import type { Guest } from "../../guests/guest.ts";
import type { Job } from "../../model/tasks.ts";
import { existingVolume, locate } from "../../model/volumes.ts";
import { cloudInitKey } from "./drives.ts";
import { card, cardKeys, cicustom, cloudInitKeys, ipconfig, isCard, isWindows, MASK } from "./keys.ts";

/** The files of a NoCloud source. */
export interface Seed {
  readonly user?: string;
  readonly network?: string;
  readonly meta?: string;
  readonly vendor?: string;
}

const images = new WeakMap<Guest, Seed>();

const lines = (...parts: (string | false | undefined | readonly string[])[]): string =>
  parts
    .flat()
    .filter(Boolean)
    .map((line) => `${line}\n`)
    .join("");

function userData({ vmid, config: { values } }: Guest, masked = false): string {
  const { name = `VM${vmid}`, searchdomain, ciuser, cipassword, sshkeys, ciupgrade = "1" } = values;
  const keys = percentDecode(sshkeys ?? "")
    .split("\n")
    .filter((key) => key.trim());
  return lines(
    "#cloud-config",
    `hostname: ${name.split(".")[0]}`,
    "manage_etc_hosts: true",
    `fqdn: ${name.includes(".") || !searchdomain ? name : `${name}.${searchdomain}`}`,
    ciuser && `user: ${ciuser}`,
    ciuser === "root" && "disable_root: False",
    cipassword && `password: ${masked ? MASK : cipassword}`,
    sshkeys && ["ssh_authorized_keys:", ...keys.map((key) => `  - ${key}`)],
    ["chpasswd:", "  expire: False"],
    ciuser !== "root" && ["users:", "  - default"],
    truthy(ciupgrade) && "package_upgrade: true",
  );
}

function dnsOf({ node: { dns } }: Job, { nameserver, searchdomain = dns.search }: Readonly<Settings>) {
  const words = (value = ""): string[] => value.split(/\s+/).filter(Boolean);
  return { servers: words(nameserver ?? [dns.dns1, dns.dns2, dns.dns3].join(" ")), domains: words(searchdomain) };
}

/** Proxmox drops a setting with a gateway that does not fit, and reads one without addresses as DHCP. */
function addressing(value: string): Options {
  const options = ipconfig.parse(value);
  const { ip, ip6, gw, gw6 } = options;
  if ((gw && ip === "dhcp") || (gw6 && !ip6?.includes("/"))) return {};
  return ip || ip6 ? options : { ip: "dhcp", ip6: "dhcp" };
}

function configuredCards(values: Readonly<Settings>): Options[] {
  return cardKeys(values)
    .sort()
    .flatMap((key) => {
      const setting = values[`ipconfig${key.slice(3)}`];
      const mac = card.parse(values[key]).macaddr?.toLowerCase() ?? "";
      return setting ? [{ name: `eth${key.slice(3)}`, mac, ...addressing(setting) }] : [];
    });
}

function splitCidr(cidr: string): [address: string, netmask: string] {
  const [address = "", bits] = cidr.split("/");
  const mask = 2 ** 32 - 2 ** (32 - Number(bits));
  return [address, [24, 16, 8, 0].map((shift) => (mask >>> shift) & 255).join(".")];
}

function subnets({ ip, gw, ip6, gw6 }: Options): string[] {
  const [address, netmask] = splitCidr(ip ?? "");
  const gateway = (value: string | undefined): string[] => (value ? [`  gateway: '${value}'`] : []);
  const dynamic6 = { dhcp: "- type: dhcp6", auto: "- type: ipv6_slaac" }[ip6 ?? ""];
  const static4 = ["- type: static", `  address: '${address}'`, `  netmask: '${netmask}'`, ...gateway(gw)];
  const static6 = ["- type: static6", `  address: '${ip6}'`, ...gateway(gw6)];
  return [
    ...(ip ? (ip === "dhcp" ? ["- type: dhcp4"] : static4) : []),
    ...(ip6 ? (dynamic6 ? [dynamic6] : static6) : []),
  ];
}

function noCloudNetwork(job: Job, values: Readonly<Settings>): string {
  const { servers, domains } = dnsOf(job, values);
  const list = (name: string, items: string[]): string[] =>
    items.length > 0 ? [`      ${name}:`, ...items.map((item) => `      - '${item}'`)] : [];
  const cards = configuredCards(values).flatMap((each) => [
    "    - type: physical",
    `      name: ${each.name}`,
    `      mac_address: '${each.mac}'`,
    "      subnets:",
    ...subnets(each).map((line) => `      ${line}`),
  ]);
  return lines(
    "version: 1",
    "config:",
    cards,
    "    - type: nameserver",
    list("address", servers),
    list("search", domains),
  );
}

function configDriveNetwork(job: Job, values: Readonly<Settings>): string {
  const { servers, domains } = dnsOf(job, values);
  const indent = " ".repeat(8);
  const stanza = (head: string, method: string, [address, netmask]: string[], gateway: string | undefined): string[] =>
    /^(dhcp|auto)$/.test(method)
      ? [`${head} ${method}`]
      : [
          `${head} static`,
          `${indent}address ${address}`,
          `${indent}netmask ${netmask}`,
          gateway ? `${indent}gateway ${gateway}` : "",
        ];
  const cards = configuredCards(values).flatMap(({ name, ip, gw, ip6, gw6 }) => [
    `auto ${name}`,
    ...(ip ? stanza(`iface ${name} inet`, ip, splitCidr(ip), gw) : []),
    ...(ip6 ? stanza(`iface ${name} inet6`, ip6, ip6.split("/"), gw6) : []),
  ]);
  return lines(
    "auto lo\niface lo inet loopback\n",
    servers.length > 0 && `${indent}dns_nameservers ${servers.join(" ")}`,
    domains.length > 0 && `${indent}dns_search ${domains.join(" ")}`,
    cards,
  );
}

/** What `cloudinit/dump` shows, which leaves `cicustom` aside. */
export function dump(job: Job, guest: Guest, type: string): string {
  const { values } = guest.config;
  const masked = job.cluster.pve === 9 && !job.caller.can(`/vms/${guest.vmid}`, "VM.Config.Cloudinit");
  if (type === "user") return userData(guest, masked);
  const noCloud = (values.citype ?? (isWindows(values.ostype) ? "configdrive2" : "nocloud")) === "nocloud";
  const network = (noCloud ? noCloudNetwork : configDriveNetwork)(job, values);
  if (type === "network") return network;
  const id = sha1(userData(guest) + network);
  if (noCloud) return `instance-id: ${id}\n`;
  return lines("{", `     "uuid": "${id}",`, '     "network_config": { "content_path": "/content/0000" }', "}");
}

function snippet(job: Job, volid: string): string {
  if (locate(job, volid).content !== "snippets") fail(`${volid} is not in the snippets directory`);
  return existingVolume(job, volid).data?.toString() ?? "";
}

/** Writes the cloud-init drive's image, if the VM has such a drive. */
export function buildImage(job: Job, guest: Guest): void {
  const { config } = guest;
  if (!cloudInitKey(config.values)) return;
  job.log("generating cloud-init ISO");
  const custom = Object.entries(cicustom.parse(config.values.cicustom)).map(([part, id]) => [part, snippet(job, id)]);
  const generated = { user: userData(guest), network: noCloudNetwork(job, config.values) };
  const seed = { ...generated, ...Object.fromEntries(custom) };
  images.set(guest, { meta: `instance-id: ${sha1(seed.user + seed.network)}\n`, ...seed });
  config.cloudinit = {};
}

export function imageOf(guest: Guest): Seed | undefined {
  return cloudInitKey(guest.config.values) ? images.get(guest) : undefined;
}

/** Remembers how a key stood when the image was built. Call it before the change is stored. */
export function noteCloudInitChange(config: GuestConfig, key: string, value: string | undefined): void {
  const { values, cloudinit } = config;
  if (!(Object.hasOwn(cloudInitKeys, key) || key === "name" || isCard(key)) || !cloudInitKey(values)) return;
  const added = new Set(splitList(cloudinit.added));
  const before = values[key];
  if (cloudinit[key] !== undefined) {
    if (cloudinit[key] === value) delete cloudinit[key];
  } else if (added.has(key)) {
    if (value === undefined) added.delete(key);
  } else if (before !== undefined) cloudinit[key] = before;
  else if (value !== undefined) added.add(key);
  if (added.size > 0) cloudinit.added = [...added].sort().join(",");
  else delete cloudinit.added;
}

/** The rows of `GET cloudinit`. Like Proxmox, it overlooks a changed name, card or `ipconfigN`. */
export function cloudInitRows(config: GuestConfig, present: (key: string, value: string) => unknown): unknown[] {
  const { values } = config;
  const { added, ...built } = config.cloudinit;
  const shown = (key: string, value: string | undefined): unknown => (value === undefined ? null : present(key, value));
  const listed = Object.keys(cloudInitKeys).filter(
    (key) => !key.startsWith("ipconfig") && truthy(values[key]) && !added?.includes(key),
  );
  return [
    ...splitList(added).map((key) => ({ key, pending: shown(key, values[key]) })),
    ...listed.map((key) =>
      truthy(built[key])
        ? { key, value: shown(key, built[key]), pending: shown(key, values[key]) }
        : { key, value: shown(key, values[key]) },
    ),
    ...Object.keys(built)
      .filter((key) => !truthy(values[key]))
      .map((key) => ({ key, delete: 1 })),
  ];
}
