import { isIP } from "node:net";

interface Network {
  readonly width: number;
  readonly bits: bigint;
  readonly prefix: number;
}

function bitsOf(address: string): bigint {
  const join = (parts: readonly number[], size: bigint): bigint =>
    parts.reduce((all, part) => (all << size) | BigInt(part), 0n);
  if (isIP(address) === 4) return join(address.split(".").map(Number), 8n);
  const halves = new URL(`http://[${address}]`).hostname.slice(1, -1).split("::");
  const [head = [], tail = []] = halves.map((half) =>
    half
      .split(":")
      .filter(Boolean)
      .map((group) => Number.parseInt(group, 16)),
  );
  return (join(head, 16n) << BigInt(128 - 16 * head.length)) | join(tail, 16n);
}

export function parseNetwork(cidr: string): Network | undefined {
  const [, address = "", prefix] = /^([\da-f.:]+)(?:\/(\d+))?$/i.exec(cidr.trim()) ?? [];
  const width = isIP(address) === 4 ? 32 : 128;
  if (!isIP(address) || Number(prefix) > width) return undefined;
  return { width, bits: bitsOf(address), prefix: Number(prefix ?? width) };
}

/** One text for all spellings of an address or network. An IP set clears the host bits; an alias keeps them. */
export function networkKey(cidr: string, hostBits: "kept" | "cleared"): string {
  const network = parseNetwork(cidr);
  if (!network) return cidr.trim().toLowerCase();
  const { width, bits, prefix } = network;
  return `${width}:${hostBits === "kept" ? bits : bits >> BigInt(width - prefix)}/${prefix}`;
}
