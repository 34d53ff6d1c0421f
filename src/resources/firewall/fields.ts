import { networkKey } from "../../guest/firewall/networks.ts";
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

export function networkCodec(hostBits: "kept" | "cleared"): Codec<string> {
  return { ...spelled((cidr) => cidr.trim()), normalize: (cidr) => networkKey(cidr, hostBits) };
}
