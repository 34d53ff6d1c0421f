import { createHash } from "node:crypto";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;
const UNITS = ["", "K", "M", "G", "T"];

/** Splits a `*-list` parameter. */
export function splitList(text: string | undefined): string[] {
  return (text ?? "").split(/[\s,;\0]+/).filter(Boolean);
}

/** Bytes in a size such as `1.5G`; undefined if it is no size. */
export function parseSize(text: string | undefined): number | undefined {
  const match = /^(\d+(?:\.\d+)?)(?:([KMGT])(?:iB)?)?$/.exec(text ?? "");
  return match ? Math.floor(Number(match[1]) * KiB ** UNITS.indexOf(match[2] ?? "")) : undefined;
}

/** Prints bytes in the largest unit that divides them. */
export function formatSize(bytes: number): string {
  const power = UNITS.findLastIndex((_, index) => bytes % KiB ** index === 0);
  return `${bytes / KiB ** power}${UNITS[power]}`;
}

export function sha1(text: string): string {
  return createHash("sha1").update(text).digest("hex");
}

/** Proxmox's booleans are the numbers 0 and 1. */
export function bit(value: unknown): 0 | 1 {
  return value ? 1 : 0;
}

/** Perl's idea of a true text: present, not empty and not `0`. */
export function truthy(value: string | undefined): value is string {
  return value !== undefined && value !== "" && value !== "0";
}

/** Undoes percent-encoding, and leaves a stray `%` as it is. */
export function percentDecode(text: string): string {
  return text.replace(/(?:%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

/** The entries of `record` in the order of their keys. */
export function sortedEntries<T>(record: Readonly<Record<string, T>>): [string, T][] {
  return Object.entries(record).sort(([a], [b]) => (a < b ? -1 : 1));
}
