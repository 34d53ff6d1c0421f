import { isIPv4 } from "node:net";

/** An address as a number. IPv6 ones lie above all IPv4 ones, so that no range holds both. */
export function numberOf(address: string): bigint {
  if (isIPv4(address)) return address.split(".").reduce((sum, part) => sum * 256n + BigInt(part), 0n);
  const plain = new URL(`http://[${address}]`).hostname.slice(1, -1);
  const [head = [], tail = []] = plain.split("::").map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  return groups.reduce((sum, group) => sum * 65536n + BigInt(`0x${group}`), 1n);
}

export type Range = readonly [first: bigint, last: bigint];

export function rangeOf(cidr: string): Range {
  const [address = "", bits] = cidr.split("/");
  const hosts = (1n << BigInt((isIPv4(address) ? 32 : 128) - Number(bits))) - 1n;
  return [numberOf(address) & ~hosts, numberOf(address) | hosts];
}

export const overlap = (a: Range, b: Range): boolean => a[0] <= b[1] && b[0] <= a[1];

export const holds = (cidr: string, address: string): boolean =>
  overlap(rangeOf(cidr), [numberOf(address), numberOf(address)]);
