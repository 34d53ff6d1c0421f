/** How cloud-init, inside a guest, reads a NoCloud source: from an ISO image, and its network configuration. */

import type { Seed } from "../cloud-init.ts";
import { document, list, type Mapping, mapping, word } from "./user-data.ts";

const SECTOR = 2048;
const FIRST_DESCRIPTOR = 16;

/** The files in the root directory of the volume that a descriptor names. Rock Ridge names win over plain ones. */
function rootFiles(image: Buffer, descriptor: Buffer): [name: string, text: string][] {
  const extent = (record: Buffer): Buffer =>
    image.subarray(record.readUInt32LE(2) * SECTOR).subarray(0, record.readUInt32LE(10));
  const directory = extent(descriptor.subarray(156));
  const files: [string, string][] = [];
  for (let at = 0; at < directory.length; ) {
    const record = directory.subarray(at, at + directory.readUInt8(at));
    at += record.length || SECTOR - (at % SECTOR);
    if (record.length === 0 || record.readUInt8(25) & 2) continue;
    const id = Buffer.from(record.subarray(33, 33 + record.readUInt8(32)));
    const mark = record.indexOf("NM", 33 + id.length);
    const plain = descriptor[0] === 2 ? id.swap16().toString("utf16le") : id.toString().toLowerCase();
    const name = mark < 0 ? plain : record.toString("utf8", mark + 5, mark + record.readUInt8(mark + 2));
    files.push([name.replace(/\.?(;1)?$/, ""), extent(record).toString()]);
  }
  return files;
}

/** The seed on an ISO 9660 image, if its label is `cidata` and it has the two files that cloud-init insists on. */
export function seedOnImage(image: Buffer): Seed | undefined {
  const files = new Map<string, string>();
  try {
    for (let sector = FIRST_DESCRIPTOR; ; sector++) {
      const descriptor = image.subarray(sector * SECTOR, (sector + 1) * SECTOR);
      const [type] = descriptor;
      if (descriptor.toString("latin1", 1, 6) !== "CD001" || type === 255) break;
      if (type === 1 && !/^(cidata|CIDATA)[ \0]*$/.test(descriptor.toString("latin1", 40, 72))) return undefined;
      if (type === 1 || type === 2) for (const [name, text] of rootFiles(image, descriptor)) files.set(name, text);
    }
  } catch {
    return undefined;
  }
  if (!files.has("user-data") || !files.has("meta-data")) return undefined;
  return {
    user: files.get("user-data"),
    meta: files.get("meta-data"),
    network: files.get("network-config"),
    vendor: files.get("vendor-data"),
  };
}

/** What a network configuration says of one interface. */
export interface Link {
  /** The card is found by this if it is given, and else by `pattern`. */
  readonly mac?: string;
  readonly pattern: string;
  readonly name?: string;
  /** Static ones, in CIDR form. */
  readonly addresses: readonly string[];
  readonly dhcp4: boolean;
  readonly dhcp6: boolean;
}

function cidrOf({ address, netmask = "255.255.255.0", prefix }: Mapping): string {
  if (String(address).includes("/")) return String(address);
  const bits = String(netmask)
    .split(".")
    .map((byte) => Number(byte).toString(2).replaceAll("0", "").length)
    .reduce((sum, count) => sum + count);
  return `${address}/${prefix ?? (String(netmask).includes(".") ? bits : netmask)}`;
}

function version1(entry: Mapping): Link {
  const subnets = list(entry.subnets).map(mapping);
  const has = (type: RegExp): boolean => subnets.some((subnet) => type.test(String(subnet.type)));
  return {
    mac: word(entry.mac_address),
    pattern: String(entry.name),
    name: word(entry.name),
    addresses: subnets.filter(({ type }) => /^static6?$/.test(String(type))).map(cidrOf),
    dhcp4: has(/^dhcp4?$/),
    dhcp6: has(/^(dhcp6|ipv6_.*)$/),
  };
}

function version2(id: string, entry: Mapping): Link {
  const match = mapping(entry.match);
  return {
    mac: word(match.macaddress),
    pattern: word(match.name) ?? (entry.match ? "*" : id),
    name: word(entry["set-name"]),
    addresses: list(entry.addresses).filter((address) => typeof address === "string"),
    dhcp4: entry.dhcp4 === true,
    dhcp6: entry.dhcp6 === true || entry["accept-ra"] === true,
  };
}

export function linksIn({ network }: Seed): Link[] {
  const top = document(network);
  const { config, ethernets } = top.network ? mapping(top.network) : top;
  const physical = list(config)
    .map(mapping)
    .filter(({ type }) => type === "physical");
  return [
    ...physical.map(version1),
    ...Object.entries(mapping(ethernets)).map(([id, entry]) => version2(id, mapping(entry))),
  ];
}
