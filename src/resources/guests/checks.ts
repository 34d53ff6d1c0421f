import { isIP } from "node:net";
import { splitList } from "../../schema/codecs.ts";
import { sshKeyLines } from "./codecs.ts";

/* Each says what is wrong with a value and what would be right, or nothing. */

const quote = JSON.stringify;

export function nameFault(name: string): string | undefined {
  const part = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";
  if (new RegExp(`^${part}(?:\\.${part})*$`, "i").test(name.trim())) return undefined;
  const mended = name.replace(/[^a-z0-9.-]+/gi, "-").replace(/^[.-]+|[.-]+$/g, "") || "web-1";
  return `${quote(name)} is not a DNS name. Use letters, digits, hyphens and dots, such as ${quote(mended)}.`;
}

export function tagsFault(tags: readonly string[]): string | undefined {
  const bad = tags.flatMap(splitList).find((tag) => !/^[a-z0-9_][a-z0-9_+.-]*$/i.test(tag));
  return bad && `${quote(bad)} is not a tag. Use letters, digits and _ + . -, and start with a letter, a digit or _.`;
}

export function storageFault(id: string): string | undefined {
  return /^[a-z][\w.-]*$/i.test(id.trim()) ? undefined : `${quote(id)} is not a storage's name, such as "local".`;
}

export function macFault(mac: string): string | undefined {
  if (!/^[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}$/i.test(mac.trim()))
    return `${quote(mac)} is not a MAC address, such as "BC:24:11:00:00:01".`;
  return Number.parseInt(mac.trim().slice(0, 2), 16) & 1
    ? `${mac} is a multicast address. Make its first byte even.`
    : undefined;
}

/** An address with its prefix length, or one of the words. */
export function cidrFault(family: 4 | 6, words: readonly string[]): (text: string) => string | undefined {
  const [example, usual, longest] = family === 4 ? ["192.0.2.10", 24, 32] : ["2001:db8::10", 64, 128];
  return (text) => {
    const [address = "", length, ...rest] = text.trim().toLowerCase().split("/");
    if (words.includes(address) && length === undefined) return undefined;
    if (isIP(address) === family && length === undefined) {
      return `${quote(text)} has no prefix length. Add one, such as ${quote(`${address}/${usual}`)}.`;
    }
    if (isIP(address) === family && /^\d+$/.test(length ?? "") && Number(length) <= longest && rest.length === 0)
      return undefined;
    return `${quote(text)} is not an IPv${family} address with a prefix length, such as "${example}/${usual}", nor ${words.map((word) => quote(word)).join(" or ")}.`;
  };
}

export function addressFault(family: 4 | 6): (text: string) => string | undefined {
  const example = family === 4 ? "192.0.2.1" : "2001:db8::1";
  return (text) =>
    isIP(text.trim()) === family
      ? undefined
      : `${quote(text)} is not an IPv${family} address. Write one with no prefix length, such as "${example}".`;
}

export function nameserversFault(servers: readonly string[]): string | undefined {
  const bad = servers.flatMap(splitList).find((server) => !isIP(server));
  return bad && `${quote(bad)} is not an IP address, such as "192.0.2.53".`;
}

export function sshKeysFault(keys: readonly (string | null)[]): string | undefined {
  if (keys.some((key) => key?.includes("PRIVATE KEY")))
    return "This is a private key. Give the public one, from the .pub file.";
  const isKey = (line: string): boolean => /(?:^|\s)(?:ssh|ecdsa|sk)-\S+\s+AAAA[A-Za-z0-9+/]+=*(?:\s|$)/.test(line);
  const bad = sshKeyLines(keys).find((line) => !isKey(line));
  return (
    bad &&
    `${quote(bad.slice(0, 40))} is not an OpenSSH public key, such as "ssh-ed25519 AAAA… comment". To read one from a file, use file().`
  );
}

/** A volume ID, an absolute path on the host, or one of the words. */
export function volumeFault(example: string, words: readonly string[] = []): (text: string) => string | undefined {
  return (text) => {
    if (/^[a-z][\w.-]*:[\d.]+$/i.test(text.trim()))
      return `${quote(text)} would allocate a new volume. Use storage and size for that.`;
    if (/^(?:[a-z][\w.-]*:\S|\/)/i.test(text.trim()) || words.includes(text)) return undefined;
    return `${quote(text)} is not a volume ID. Write the storage, a colon and the name, such as ${quote(example)}.`;
  };
}
