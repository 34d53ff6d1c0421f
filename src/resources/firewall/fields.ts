import { isIP } from "node:net";
import { matching } from "../../objects/matching.ts";
import { type Codec, type Field, text } from "../../schema/attributes.ts";

export const LOG_LEVELS = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog"];
export const POLICIES = ["ACCEPT", "DROP", "REJECT"];

/** A codec that sends, and compares, one spelling of a text. */
export function spelled(spell: (text: string) => string): Codec<string> {
  return { encode: spell, decode: (stored) => stored, normalize: spell };
}

/** Proxmox folds the names of groups and IP sets as it stores them, and then finds them only in lower case. */
export const foldedCodec = spelled((name) => name.trim().toLowerCase());

export function nameCheck(longest: number): (name: string) => string | undefined {
  return matching(
    new RegExp(`^[A-Za-z][\\w-]{1,${longest - 1}}$`),
    `2 to ${longest} letters, digits, hyphens and underscores, starting with a letter`,
  );
}

export function commentField(description: string): Field<string> {
  return text(description, {
    default: "",
    // The server drops a comment of "0".
    codec: spelled((comment) => comment.trim().replace(/^0$/, "")),
    check: (comment) =>
      /[\r\n]/.test(comment.trim()) ? "It has several lines. The firewall's file holds only one." : undefined,
  });
}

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

export function networkCodec(hostBits: "kept" | "cleared"): Codec<string> {
  return { ...spelled((cidr) => cidr.trim()), normalize: (cidr) => networkKey(cidr, hostBits) };
}
